/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Making one layer of two, in edits (store/edit.h) of bounded size. The stack
 * of the two reads the same after every edit, so nothing about a merge is
 * saved: after a crash it starts again, in either direction.
 */
#ifndef STORE_MERGE_H
#define STORE_MERGE_H

#include "store/edit.h"
#include "store/store.h"

/*
 * A cold read asks only the layers whose maps name its object, so the target's
 * map is marked before any block moves and the source's is deleted after all
 * have. No edit spans two passes.
 */
enum merge_pass {
	MERGE_WEIGH,
	MERGE_MARK,
	MERGE_BLOCKS,
	MERGE_MAP,
	MERGE_DONE,
};

struct merge {
	struct layer_pair pair;
	enum merge_pass pass;
	bool downward; /* the upper layer's keys move */
	struct page_walk walk; /* over the source; when weighing, the lower */
	struct page_walk upper_walk;
};

void merge_start(struct merge *merge, const struct layer_pair *pair);

/* Takes one step. Returns how many pages it handled, or an error. */
int merge_step(struct kv *kv, struct merge *merge, struct runs *freed,
	       struct pledge_list *pledges);

static inline u64 merge_target(const struct merge *merge)
{
	return merge->downward ? merge->pair.lower : merge->pair.upper;
}

#endif
