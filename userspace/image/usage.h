/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How much each snapshot of an image, and its head, adds to the one before.
 * Only the I/O thread may call, and callbacks never run from within the call
 * that was given them.
 */
#ifndef IMAGE_USAGE_H
#define IMAGE_USAGE_H

#include "image/diff.h"

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct usage {
	const struct image_info
		*last; /* the head, or the last snapshot to do */
	const struct image_info *from; /* after which to begin, or NULL */
	bool exact; /* in blocks, and not in whole objects */
	bool settled; /* as in struct diff */
	void (*row)(struct usage *usage, const struct image_info *info,
		    u64 bytes);
	bool (*proceed)(struct usage *usage); /* as in struct diff */
	void (*done)(struct usage *usage, int err);
	struct error *error;

	/* Private. */
	struct opener end;
	struct opener point; /* the one at hand */
	u64 bytes;
	struct diff diff;
};

void usage_start(struct usage *usage);

#endif
