/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changing the saved index. Each call is one durable batch that keeps the saved
 * free list equal to what the index references, and adds the blocks that lost
 * their reference to @freed. Calls block, on any one thread at a time.
 */
#ifndef STORE_FOLD_H
#define STORE_FOLD_H

#include "store/index.h"
#include "store/state.h"

/* The highest cost of changes that one batch can save, in a store of @blocks.
 */
u64 fold_cost_limit(struct kv *kv, u64 blocks);

/* Saves @changes, whose data must be durable, as the checkpoint @position. */
int fold_changes(struct kv *kv, const struct changes *changes, u64 cost_limit,
		 struct log_position position, struct runs *freed);

/* A dropped layer, and how far its keys have been deleted. */
struct dropped {
	u64 layer;
	struct page_key next;
};

/*
 * Deletes a bounded number of the pages of @layers, in order. All changes to
 * them must be saved. Returns how many layers are now wholly gone, or an error.
 */
int fold_dropped(struct kv *kv, struct dropped *layers, size_t count,
		 struct runs *freed);

#endif
