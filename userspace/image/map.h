/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Object maps as rbd shows them. The layers' maps are kept whatever an image's
 * features say, but these need the object-map feature, as rbd's commands do.
 * Only the I/O thread may call, and callbacks never run from within the call
 * that was given them.
 */
#ifndef IMAGE_MAP_H
#define IMAGE_MAP_H

#include "image/catalog.h"
#include "image/map_format.h"

/* The caller fills it, and keeps it and what it points to until done(). */
struct map_read {
	struct opener *opener;
	u64 first; /* a multiple of MAP_STATES_PER_BYTE */
	u64 end; /* up to the number of objects */
	u8 *states; /* zeroed; @first's is the first */
	void (*done)(struct map_read *read, int err);
	struct error *error;
};

void map_read_start(struct map_read *read);

/* The same goes for this one, which starts zeroed. */
struct map_audit {
	struct opener *opener;
	bool mend;
	/* Asked between steps. Giving false ends it with -ECANCELED. */
	bool (*proceed)(struct map_audit *audit, u32 percent);
	void (*done)(struct map_audit *audit, int err);
	struct error *error;

	/* The objects with blocks that a layer's map lacks, or lacked. */
	u64 faults;
	u64 first_fault; /* an offset in the image */
};

/* Compares the map of every layer that the opener reads with its index. */
void map_audit_start(struct map_audit *audit);

#endif
