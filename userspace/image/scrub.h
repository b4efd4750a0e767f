/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Scrubbing: reading all that images hold, so that the store verifies it. It
 * changes nothing and holds up nothing. Only the I/O thread may call.
 */
#ifndef IMAGE_SCRUB_H
#define IMAGE_SCRUB_H

#include "image/catalog.h"

struct scrub_fault {
	const char *spec;
	u64 offset; /* in the image */
	/* 0 if the index is out of reach, which ends this image's scrub. */
	u64 length;
	/*
	 * It is so because a store is missing or, with no path, was given up.
	 */
	bool lacks_store;
	const char *store_path;
};

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct scrub {
	u64 rate; /* bytes a second, for all scrubs together */
	void (*fault)(struct scrub *scrub, const struct scrub_fault *fault);
	/* Asked between steps. Giving false ends the scrub with -ECANCELED. */
	bool (*proceed)(struct scrub *scrub);
	void (*done)(struct scrub *scrub, int err);

	/* How far it has come. */
	u64 images;
	u64 bytes;
	u32 percent;

	/* Private. */
	struct catalog *catalog;
	bool all;
	bool only; /* one snapshot */
	char *spec; /* of the image at hand, or NULL at the end */
	u8 uuid[16];
	u64 snap_id; /* of the snapshot at hand, or 0 for the head */
	u64 block;
	u64 suspect_end; /* a read failed: go block by block up to here */
	struct layer_scan *scan;
	u64 *layers; /* while it scans */
	struct timer timer;
	struct opener opener;
	struct opener bookmark; /* on the snapshot at hand, between steps too */
	struct image_io io;
	void *buffer;
};

/* Scrubs a snapshot, an image with its snapshots or, with NULL, every image.
 * After an error nothing is called. */
int scrub_start(struct scrub *scrub, struct catalog *catalog, const char *spec,
		struct error *error);

#endif
