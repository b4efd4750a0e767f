/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The write path: gathers writes into batches, and completes them in order.
 * Positions in the log are block numbers, and ranges exclude their end.
 */
#ifndef STORE_LOG_H
#define STORE_LOG_H

#include "store/batch.h"
#include "store/waiter.h"

struct log {
	u32 seed;
	u64 epoch;
	u64 next; /* the first block not yet submitted */
	u64 applied; /* the end of the completed batches */
	u64 watermark; /* the highest written */

	struct batch *open;
	struct list flying; /* in log order */
	u32 nr_flying;
	struct list spare;
	u64 pages, cost; /* the sums over batches not yet applied */
	struct task seal;
};

/* Zeroes the ring on @dev. Blocks. */
int log_prewrite(struct dev *dev, const struct super *super);

void log_init(struct store *store);
void log_destroy(struct store *store);

/*
 * Gives the open batch with room for @slots slots that change up to @blocks
 * blocks of @view, and wakes @waiter when that batch has completed. Or gives
 * NULL, and wakes @waiter when it should ask again.
 */
struct batch *log_join(struct store *store, const struct view *view, u32 slots,
		       u64 blocks, struct waiter *waiter);

/* Makes sure that a batch will carry the current watermark, room allowing. */
void log_write_watermark(struct store *store);

#endif
