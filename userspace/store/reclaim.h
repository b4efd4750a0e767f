/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Giving back the space of layers that are dropped or merged. Each checkpoint
 * takes one step, after it has saved all changes to those layers.
 */
#ifndef STORE_RECLAIM_H
#define STORE_RECLAIM_H

#include "store/merge.h"

#define RECLAIM_LAYERS 256

/* A dropped layer, and how far its pages have been deleted. */
struct dropped {
	u64 layer;
	struct page_walk walks[2]; /* by plane */
};

struct reclaim {
	struct dropped *dropped; /* a stack */
	size_t nr_dropped, room;

	struct merge merge;
	store_merged_fn *merged; /* NULL if there is no merge */
	void *merged_arg;
	u64 merges; /* how many were started */

	/* The step under way, which is the job's until it ends. */
	struct {
		struct dropped dropped[RECLAIM_LAYERS];
		size_t nr_dropped, nr_gone;
		struct merge merge;
		u64 merge_number; /* 0 for none */
		u32 pages;
	} step;
};

/* Reclaims @layer, whose drop is durable. */
void reclaim_drop(struct store *store, u64 layer);
/* Also while pledged layers are being counted, which frees room as well. */
bool reclaim_pending(const struct store *store);

void reclaim_plan(struct reclaim *reclaim);
/* Blocks, on the checkpoint's thread. */
int reclaim_work(struct reclaim *reclaim, struct kv *kv, struct runs *freed,
		 struct pledge_list *pledges);
/* Returns how long to rest before the next step. */
u64 reclaim_finish(struct store *store);

void reclaim_destroy(struct reclaim *reclaim);

#endif
