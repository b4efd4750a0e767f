/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which blocks or objects differ between two points of an image, as bits, one
 * stretch at a time. It sees what array_settle() has covered. Only the I/O
 * thread may call, and done() never runs from within comparison_step().
 */
#ifndef IMAGE_COMPARISON_H
#define IMAGE_COMPARISON_H

#include "image/family.h"

/* The caller zeroes it and fills the first part. */
struct comparison {
	const struct image_info *to; /* the caller keeps both open */
	const struct image_info *from; /* NULL for nothing */
	bool without_parent; /* as in struct diff */
	/* The objects of to->layout, and not the blocks of to->storage. */
	bool objects;
	void (*done)(struct comparison *comparison, int err);
	struct error *error;

	/*
	 * The caller sets next and end. A step gives words, some maybe empty.
	 */
	struct layer_scan scan;

	/* Private. */
	struct image_stack stacks[2];
	u64 generation;
	bool from_nothing;
	u64 start;
	struct regrouping *regrouping;
};

/* Moves scan.next on, though not with every step. */
void comparison_step(struct comparison *comparison);
/* No step may be under way. It may then be used for other points. */
void comparison_release(struct comparison *comparison);

/* Whether the store's objects are also the image's. */
bool image_has_own_objects(const struct image_info *info);

/*
 * In Ceph a discarded object stays, empty, for as long as it has a parent to
 * hide. The first so many objects do so here too.
 */
u64 objects_hiding_parent(const struct image_info *info);

#endif
