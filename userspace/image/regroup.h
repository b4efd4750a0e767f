/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the changed objects of a clone whose layout is not that of its layers,
 * from its changed blocks, a window of objects at a time. An object is present
 * unless all of it was zeroed. It does no I/O.
 */
#ifndef IMAGE_REGROUP_H
#define IMAGE_REGROUP_H

#include "image/catalog.h"

#define REGROUP_OBJECTS 32768

struct regroup {
	bool under_way;

	/* Private. */
	struct urbd_layout layout, storage;
	u64 size;
	u64 first, end; /* the window */
	/* The first object after it that is known to have changed. */
	u64 beyond;
	u64 changed[REGROUP_OBJECTS / 64];
	u32 zeroed[REGROUP_OBJECTS]; /* bytes */
};

/* Opens a window at objects->next, and aims @blocks at it. */
void regroup_begin(struct regroup *regroup, const struct image_info *info,
		   const struct layer_scan *objects, struct layer_scan *blocks);

/* Adds a stretch. The window's last one fills @objects and moves it on. */
void regroup_add(struct regroup *regroup, const struct layer_scan *blocks,
		 struct layer_scan *objects);

#endif
