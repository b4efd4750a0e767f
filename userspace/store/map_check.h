/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checking the object maps of a store that is in use, and mending them. Only
 * the I/O thread may call.
 */
#ifndef STORE_MAP_CHECK_H
#define STORE_MAP_CHECK_H

#include "store/store.h"

struct map_check {
	u64 layer;
	u32 order;
	bool mend;
	u64 next, end; /* in blocks; a check moves @next on */

	/* The objects that the map lacks, or has in an unknown state. */
	u64 faults; /* it only rises */
	u64 first_fault;
};

/*
 * Compares the next stretch of a layer's blocks with its map, as the last
 * checkpoint saved them. A map may show more than there is: an object stays
 * until it is wholly discarded. @check must last until @done.
 */
void store_check_map(struct store *store, struct map_check *check,
		     store_done_fn *done, void *arg);

#endif
