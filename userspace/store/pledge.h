/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Room that is kept for layers. The store owes a layer its pledge less the
 * blocks that it holds in the saved index. Those are counted by a walk, a step
 * in each checkpoint, and what the walk has passed is kept up to date by every
 * edit. Until it ends, the store owes too much, and never too little.
 *
 * Each block that such a layer takes either replaces one or lessens what is
 * owed, at the next checkpoint. So it counts as borrowed until then.
 */
#ifndef STORE_PLEDGE_H
#define STORE_PLEDGE_H

#include "store/saved.h"

struct store;

struct pledge {
	struct page_walk walk;
	u64 held; /* in the pages that the walk has passed */
	u64 blocks;
	bool afresh; /* all of it is owed, whatever it holds */
};

/* In the order of their layers. */
struct pledge_list {
	struct pledge *items;
	size_t count;
};

struct pledges {
	struct pledge_list all;
	struct pledge_list step; /* a copy, which is the checkpoint's job's */
	u64 owed;
	size_t uncounted;
};

/* What is owed, and room for the index that it will need. */
static inline u64 pledged_blocks(const struct pledges *pledges)
{
	return pledges->owed + pledges->owed / 64;
}

bool is_pledged(const struct pledges *pledges, u64 layer);

/* As a checkpoint begins, and once it has succeeded. */
void pledges_freeze(struct pledges *pledges);
void pledges_thaw(struct pledges *pledges);

/* On the checkpoint's thread. The saved index gains or loses all of @page. */
void pledges_gain(struct pledge_list *step, const struct page *page);
void pledges_lose(struct pledge_list *step, const struct page *page);
/* Likewise, after its edits. Blocks. */
int pledges_count(struct pledge_list *step, struct kv *kv);

void pledges_destroy(struct pledges *pledges);

#endif
