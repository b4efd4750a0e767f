/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Relief for a store that is running full: a tree that is being written there
 * moves its shard to one with room. This decides; the mover does it. Only the
 * I/O thread may call.
 */
#ifndef ARRAY_RELIEF_H
#define ARRAY_RELIEF_H

#include "array/private.h"

/* The search for one tree. It starts zeroed. */
struct relief {
	u32 shard;
	u64 stores; /* where that would fit, or 0 */
	u64 room; /* the most that another store had, as it was weighed */
	u32 next; /* the shard to look at */
};

/* Whether a search is worth its while, by the figures at hand. */
bool relief_may_help(struct array *array, const struct placement *placement);
/* Looks at the next shard, and fills @relief. The caller holds @placement. */
void relief_seek(struct array *array, struct placement *placement,
		 struct relief *relief, store_done_fn *done, void *arg);
/*
 * After a move that failed: no other until more room appears, or for a while.
 */
void relief_put_off(struct array *array, struct placement *placement,
		    const struct relief *relief);
/* Whether a store that was crowded has since got room to spare. */
bool relief_is_needless(struct member *from);

#endif
