/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory for requests' data, which is bounded for all connections together.
 * Only the I/O thread may call.
 *
 * A client that stalls keeps its buffers, so three things protect the others.
 * Each connection has a small buffer of its own. The longest requests have a
 * pool to themselves. And when a pool's line is stuck, stalled borrowers go.
 */
#ifndef FRONT_NBD_BUFFERS_H
#define FRONT_NBD_BUFFERS_H

#include "base/loop.h"
#include "front/nbd/pool.h"

#define OWN_BUFFER (16 * KiB)

enum pool_kind {
	POOL_COMMON,
	POOL_LONG,
	POOL_KINDS,
};

struct buffers {
	struct loop *loop;
	struct shared_pool {
		struct pool pool;
		struct buffers *buffers;
	} pools[POOL_KINDS];
	struct list accounts;
};

/* What one connection holds. */
struct account {
	/* Private. */
	struct buffers *buffers;
	struct list link;
	void (*in_the_way)(struct account *account);
	struct borrower borrowers[POOL_KINDS];
	void *own;
	bool own_taken;
};

void buffers_init(struct buffers *buffers, struct loop *loop,
		  u64 memory_target);
void buffers_destroy(struct buffers *buffers);

/*
 * @in_the_way is called every POOL_PATIENCE while others are stuck waiting for
 * a pool of which @account holds a part.
 */
void account_open(struct account *account, struct buffers *buffers,
		  struct task *retry,
		  void (*in_the_way)(struct account *account));
void account_close(struct account *account);

/* After NULL, ask again when @retry runs and after each account_put(). */
void *account_get(struct account *account, size_t bytes);
void account_put(struct account *account, void *buffer, size_t bytes);
/* How many bytes of the pools it holds. */
size_t account_borrowed(const struct account *account);
/* After NULL, when the buffer is no longer needed. */
void account_stop_waiting(struct account *account);

#endif
