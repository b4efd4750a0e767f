/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The I/O thread's part in defragmentation. Each checkpoint takes one step: it
 * is lent free blocks, and moves scattered ones there (store/arrange.h). What
 * they leave is freed like any replaced block, once no read can find it.
 */
#ifndef STORE_DEFRAG_H
#define STORE_DEFRAG_H

#include "store/arrange.h"

struct store;

struct defrag {
	struct list steps; /* the first one's turn is next */
	u64 budget; /* blocks for a step, so that it holds up no checkpoint */
	u64 held; /* lent to the step under way */
	u64 started;
	struct arrangement arrangement; /* the job's, if it has a step */
};

void defrag_init(struct defrag *defrag);

static inline bool defrag_pending(const struct defrag *defrag)
{
	return !list_empty(&defrag->steps);
}

/* The stages of a checkpoint, in order. The second blocks, on its thread. */
void defrag_plan(struct store *store);
int defrag_work(struct store *store, struct runs *freed);
/* Has the cache follow the moves, as the index thaws. Gives whether any. */
bool defrag_publish(struct store *store);
/* After the store has failed, this ends all steps. */
void defrag_finish(struct store *store);

#endif
