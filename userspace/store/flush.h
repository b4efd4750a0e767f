/* SPDX-License-Identifier: GPL-2.0 */
/* Barriers: one at a time, each shared by all the flushes that it covers. */
#ifndef STORE_FLUSH_H
#define STORE_FLUSH_H

#include "device/dev.h"
#include "store/waiter.h"

struct store;

/* Positions are the log's. */
struct flush {
	u64 dirty; /* the end of the last completed write */
	u64 durable;
	u64 unflushed; /* data blocks since the last barrier began */

	u32 batches; /* completed since the last flush was asked for */
	u32 habit; /* flushes in a row that each followed a single batch */

	struct dev_io barrier;
	struct dev_io log_barrier; /* if the log has a device of its own */
	u32 running; /* of those two, which count as one */
	int err;
	u64 started, took; /* times of the last one */
	u64 covers;
	struct list covered; /* by the running barrier */
	struct list waiting; /* for the next */
	struct task start;
	struct timer watermark;
};

void flush_init(struct store *store);
/* Cancels what has not begun. Gives whether no barrier is in flight. */
bool flush_stop(struct store *store);

/* A batch with @blocks of data has completed. */
void flush_note_write(struct store *store, u64 blocks);

/* Gives true if all completed writes are durable; else wakes @waiter then. */
bool flush_wait(struct store *store, struct waiter *waiter);

#endif
