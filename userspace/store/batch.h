/* SPDX-License-Identifier: GPL-2.0 */
/* Writes that go to the device together, with the log blocks that name them. */
#ifndef STORE_BATCH_H
#define STORE_BATCH_H

#include "store/index.h"

/* A slot holds one data block, or one record without data. */
#define BATCH_SLOTS 288
#define BATCH_LOG_BLOCKS 4

struct batch;

struct batch_io {
	struct dev_io io;
	struct batch *batch;
	int *err; /* where a failure is noted */
	u64 end; /* the device block after its last */
};

struct batch {
	/* Called when all its I/O has ended. */
	void (*done)(struct batch *batch);
	struct store *store;
	struct list link;
	struct list waiters;

	u64 seq, end_seq; /* of its log blocks */
	u32 slots;
	u64 pages, cost; /* the most that it adds to the index's changes */
	u64 borrowed; /* see struct space */
	u32 in_flight;
	int data_err, log_err;

	u32 nr_records, nr_checksums, nr_ios, nr_iov;
	struct record records[BATCH_SLOTS];
	const struct view *views[BATCH_SLOTS]; /* for each record */
	__le64 checksums[BATCH_SLOTS * RECORD_MAX_WORDS];
	struct batch_io ios[BATCH_SLOTS + BATCH_LOG_BLOCKS];
	struct iovec iov[BATCH_SLOTS + BATCH_LOG_BLOCKS];
	u8 *log_blocks;
};

struct batch *batch_new(struct store *store, void (*done)(struct batch *));
void batch_free(struct batch *batch);
void batch_reset(struct batch *batch);

/* Adds @record, whose address is not data. */
void batch_add(struct batch *batch, const struct view *view,
	       struct record record);
/* Adds @record with its blocks. @known is NULL, or has a checksum of each. */
void batch_add_data(struct batch *batch, const struct view *view,
		    struct record record, void *data,
		    const struct block_sum *known);

/* Encodes the log blocks from @stamp on, and starts all the I/O. */
void batch_submit(struct batch *batch, struct dev *dev,
		  const struct super *super, u32 seed, struct log_stamp stamp);

#endif
