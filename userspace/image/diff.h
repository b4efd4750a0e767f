/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Diffs: where an image or snapshot differs from an earlier snapshot, or from
 * nothing. They come from the index, and read no data. Only the I/O thread may
 * call, and callbacks never run from within the call that was given them.
 */
#ifndef IMAGE_DIFF_H
#define IMAGE_DIFF_H

#include "image/image.h"

struct diff_extent {
	u64 offset; /* in the image */
	u64 length;
	bool exists; /* if not, it reads as zeros */
};

/*
 * The caller fills it, and keeps it and what it points to until done(). What
 * lies outside the extents reads the same at both points, given that all beyond
 * a point's size is zeros. Writes that race the diff may or may not be in it.
 */
struct diff {
	struct opener *to; /* stays open until done() */
	const struct image_info *from; /* from diff_origin(); NULL is nothing */
	/* With no @from, starts from a clone's parent and not from nothing. */
	bool without_parent;
	/* Counts in objects, as the object map does, and not in blocks. */
	bool whole_object;
	/* No write since an earlier diff began needs to be in this one. */
	bool settled;
	u64 offset;
	u64 end; /* may lie beyond the image's */

	/*
	 * Gets the extents in ascending order; two that touch differ in kind.
	 * Giving false ends the diff with 0.
	 */
	bool (*visit)(struct diff *diff, const struct diff_extent *extent);
	/* Optional, and asked now and then. False ends it with -ECANCELED. */
	bool (*proceed)(struct diff *diff);
	void (*done)(struct diff *diff, int err);
	struct error *error;
};

/* Holds @from open until done(). */
void diff_start(struct diff *diff);

/* Finds the snapshot @name. Gives -ENOENT, or -EINVAL if it is after @to. */
int diff_origin(const struct image_info *to, const char *name,
		const struct image_info **from, struct error *error);
/* Refuses a start that is newer than the end. */
int diff_check_order(const struct image_info *to, const struct image_info *from,
		     struct error *error);

#endif
