/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells a device that wants to know of the blocks that checkpoints free.
 *
 * The queue is a bit for each segment, so it cannot overflow. Queued blocks are
 * free like any others; those that still are when their turn comes are taken
 * from the allocator until their discard has ended (rule 1).
 */
#ifndef STORE_DISCARD_H
#define STORE_DISCARD_H

#include "base/sched.h"
#include "store/runs.h"

struct store;

struct discard {
	u64 *queued;
	size_t words;
	u64 nr_queued;
	size_t cursor; /* a word; it goes round, so each segment has its turn */
	struct timer next;
	bool warned;

	/* The running step. Its job may use these. */
	struct job job;
	struct runs runs;
	u64 held; /* blocks; 0 between steps */
	u64 started;
	int err;
};

/* @runs have just become free. */
void discard_queue(struct store *store, const struct runs *runs);

/* Starts no further step. Gives whether no step is running. */
bool discard_stop(struct store *store);
void discard_destroy(struct store *store);

#endif
