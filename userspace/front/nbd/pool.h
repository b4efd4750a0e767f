/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A fixed amount of block-aligned memory that connections borrow buffers from.
 *
 * A borrower that has something gets more only while it would hold no more than
 * is free, so each greedy one leaves about half of what it found. Those that
 * find no room wait in line.
 */
#ifndef FRONT_NBD_POOL_H
#define FRONT_NBD_POOL_H

#include "base/sched.h"

#define POOL_PATIENCE SEC

struct pool {
	u8 *memory;
	u32 blocks;

	/* Private. */
	void *allocation;
	struct sched *sched;
	void (*stuck)(struct pool *pool);
	u64 *used; /* a bit for each block */
	u32 free;
	bool touched; /* until then it takes no memory */
	struct list line;
	struct timer patience;
};

/* Starts zeroed but for @retry, which is deferred when its turn may be near. */
struct borrower {
	struct task *retry;
	u32 blocks;
	struct list link; /* private */
};

/* @stuck is called after each POOL_PATIENCE in which the line has not moved. */
void pool_init(struct pool *pool, struct sched *sched, size_t bytes,
	       void (*stuck)(struct pool *pool));
void pool_destroy(struct pool *pool);

/* After NULL, ask again on @borrower's retry and after its own returns. */
void *pool_borrow(struct pool *pool, struct borrower *borrower, size_t bytes);
void pool_return(struct pool *pool, struct borrower *borrower, void *buffer,
		 size_t bytes);
/* For a borrower that may be in line, and no longer needs a buffer. */
void pool_leave(struct pool *pool, struct borrower *borrower);

#endif
