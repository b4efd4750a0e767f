/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Turns what a scan finds, which comes object by object, into extents in the
 * image's order. It works in rounds, each of bounded memory: add the words of
 * at least one whole object set, then take the extents. It does no I/O.
 */
#ifndef IMAGE_UNSTRIPE_H
#define IMAGE_UNSTRIPE_H

#include "image/diff.h"
#include "store/store.h"

/* If a round has more, it ends early and the next scans the same set again. */
#define UNSTRIPE_CURSORS 32768

/* The caller zeroes it and fills the first part. */
struct unstripe {
	struct urbd_layout layout;
	u32 shift; /* log2 of the bytes for which a bit stands */
	u64 offset; /* where the round starts in the image; it moves on */
	u64 end;

	/* Private. */
	u64 limit; /* where the round ends */
	struct cursor *cursors; /* a heap */
	size_t count, room;
};

/* Starts a round, and aims @scan at what is left. */
void unstripe_begin(struct unstripe *unstripe, struct layer_scan *scan);

/* Adds a stretch. Gives whether the round's extents can now be taken. */
bool unstripe_add(struct unstripe *unstripe, const struct layer_scan *scan);

/* Gives false at the round's end. Neighbours may be of the same kind. */
bool unstripe_take(struct unstripe *unstripe, struct diff_extent *extent);

void unstripe_destroy(struct unstripe *unstripe);

/* The first bit that a scan needs for the image's bytes from @offset on. */
u64 unstripe_first_bit(const struct urbd_layout *layout, u32 shift, u64 offset);
/* The bit before which a scan has all of the image's bytes before @end. */
u64 unstripe_end_bit(const struct urbd_layout *layout, u32 shift, u64 end);
/* How much of the image a scan that has come to @bit has wholly seen. */
u64 unstripe_seen(const struct urbd_layout *layout, u32 shift, u64 bit);

#endif
