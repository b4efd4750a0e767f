/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which layers of a deep stack may hold which pages, by their saved maps. What
 * all the layers say about the objects of one map page is remembered until the
 * next checkpoint. Any thread may call.
 */
#ifndef STORE_SIEVE_H
#define STORE_SIEVE_H

#include <pthread.h>

#include "store/kv/kv.h"
#include "store/page.h"

#define SIEVE_SLOTS 256

/* A view at one instant, for a helper thread. */
struct stack {
	u64 id, version; /* the view's */
	u64 thaws; /* the index's */
	u32 order;
	size_t count;
	u64 *layers; /* the oldest first */
};

struct sieve {
	pthread_mutex_t lock; /* never held across I/O */
	u64 thaws; /* of all the surveys */
	u64 bytes;
	struct survey *surveys[SIEVE_SLOTS];
};

void sieve_init(struct sieve *sieve);
void sieve_destroy(struct sieve *sieve);

/*
 * For each layer, sets a bit in @wanted for each of the block pages from @first
 * to @end, at most 32, that it may hold. Blocks.
 */
int sieve_sift(struct sieve *sieve, struct kv *kv, const struct stack *stack,
	       u64 first, u64 end, u32 *wanted);

#endif
