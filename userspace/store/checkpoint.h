/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checkpoints: when to save the index's changes, and what that sets free. Each
 * also takes one step in reclaiming layers, and one in defragmenting them. One
 * runs at a time.
 */
#ifndef STORE_CHECKPOINT_H
#define STORE_CHECKPOINT_H

#include "store/fold.h"
#include "store/waiter.h"

struct store;

struct checkpoint {
	u64 seq; /* the saved position in the log */
	u64 count;
	struct lifetime lifetime; /* as saved */
	/* The most that a generation of changes may hold. */
	u64 page_limit, cost_limit;
	/* The first failed write of the frozen and the active generation. */
	u64 frozen_failure, active_failure;

	bool wanted;
	struct task start;
	struct timer due;
	struct list waiting; /* for the next */

	/* Reads in flight, by whether they began before the last freeze. */
	u32 readers[2];
	u32 era;

	/* The running one. Its job may use these and the frozen changes. */
	enum {
		CHECKPOINT_IDLE,
		CHECKPOINT_SAVING,
		CHECKPOINT_AWAITING_READS,
	} state;
	struct job job;
	struct list covered;
	struct log_position position;
	struct runs chunks; /* for RocksDB */
	struct runs freed;
	/* Some of those, and reads since the freeze may hold them. */
	bool moved;
	int err;
};

void checkpoint_init(struct store *store, u64 page_limit);
void checkpoint_destroy(struct store *store);
/* Cancels what has not begun. Gives whether none is running. */
bool checkpoint_stop(struct store *store);

/* Saves all changes as @position, with nothing in flight. Blocks. */
void checkpoint_now(struct store *store, struct log_position position);

/* Starts one if the changes, the log or the free space call for it. */
void checkpoint_consider(struct store *store);
/* Starts one as soon as there is anything to save. */
void checkpoint_request(struct store *store);
/* Wakes @waiter once all completed writes are in a checkpoint. */
void checkpoint_wait(struct store *store, struct waiter *waiter);

/* Whether the changes may grow, given these amounts on their way in. */
bool checkpoint_has_room(const struct store *store, u64 pages, u64 cost);

/* A failed write holds the watermark back until a checkpoint passes it. */
void checkpoint_note_failure(struct store *store, u64 seq);
u64 checkpoint_first_failure(const struct store *store);

/* Keeps the blocks that the index now names from being reused (rule 5). */
u32 checkpoint_hold(struct store *store);
void checkpoint_release(struct store *store, u32 era);
bool checkpoint_held(const struct store *store);

#endif
