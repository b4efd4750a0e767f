/* SPDX-License-Identifier: GPL-2.0 */
/* Giving a store that is not open other side devices. Blocks; no threads. */
#ifndef STORE_MOVE_H
#define STORE_MOVE_H

#include "store/super.h"

/* All zeros leaves a place as it is. */
struct side_change {
	bool remove;
	struct dev *dev; /* a new one, which stays the caller's */
	const char *path; /* as in struct side */
	u64 size; /* at least super_least_side() */
};

struct store_move {
	struct side_change changes[PLACES];
	void (*progress)(void *arg, u32 percent); /* may be NULL */
	void *arg;
	/* Set once the store may need the new devices, even after an error. */
	bool committed;
};

/*
 * Moves the metadata to where it then belongs. One write of the superblock
 * brings all of it into force, and until then nothing that the store needs is
 * overwritten, so it can be interrupted at any point.
 */
int store_move(struct dev *dev, struct store_move *move, struct error *error);

#endif
