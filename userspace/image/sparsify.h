/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Blocks of zeros take no space, but their objects stay in the map until they
 * are discarded whole. Sparsifying does that, while the image is in use, and
 * changes no byte. Only the I/O thread may call.
 */
#ifndef IMAGE_SPARSIFY_H
#define IMAGE_SPARSIFY_H

#include "image/catalog.h"

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct sparsify {
	const char *spec;
	u64 sparse_size; /* only checked: every block of zeros is a hole */
	/* Asked between steps. Giving false ends it with -ECANCELED. */
	bool (*proceed)(struct sparsify *sparsify, u32 percent);
	void (*done)(struct sparsify *sparsify, int err);
	struct error *error;

	/* Private. */
	struct catalog *catalog;
	bool begun;
	u8 uuid[16];
	u64 next, end; /* objects */
};

/* done() never runs from within it. */
void sparsify_start(struct sparsify *sparsify, struct catalog *catalog);

#endif
