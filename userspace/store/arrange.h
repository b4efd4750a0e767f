/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Copying scattered blocks to adjacent ones, as one edit: see store/edit.h. A
 * block stays in its layer, so what was shared is still shared. It runs on the
 * checkpoints' thread, where nothing that the saved index names can be freed,
 * and it needs no log: until the edit is durable, the copies are free blocks.
 */
#ifndef STORE_ARRANGE_H
#define STORE_ARRANGE_H

#include "store/edit.h"
#include "store/store.h"

/* Blocks are put in order within aligned stretches of so many. */
#define STRETCH_BLOCKS 256ULL

struct block_move {
	u64 layer, block;
	u64 from, to;
};

struct arrangement {
	struct layer_defrag *step;
	struct run zone; /* the step's, if it has one */
	struct runs room; /* to copy into; what is not used stays in it */

	struct block_move *moves; /* to free(); by layer, then by block */
	size_t nr_moves;
	int err; /* it ends the step, but the store is as good as before */
};

/* Blocks. An error that it returns must stop the store's writes. */
int arrange(struct arrangement *arrangement, struct dev *dev, struct kv *kv,
	    struct runs *freed);

#endif
