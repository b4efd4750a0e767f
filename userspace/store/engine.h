/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The inside of a store. The rules that keep its promises, cited by number:
 *
 * 1. Data and discards go only to free blocks, and never both at once. A log
 *    block is written only once.
 * 2. A write completes, and enters the index, when it and all earlier ones have
 *    their data and their log blocks written.
 * 3. A flush completes after a barrier that began when all writes that
 *    completed before the flush had completed.
 * 4. The watermark passes only writes that succeeded and are durable.
 * 5. A checkpoint names only durable data. A block becomes free only after a
 *    checkpoint that puts it beyond both the saved index and replay, and after
 *    every read that might have found it.
 * 6. Each open saves a checkpoint with a new epoch before it writes to the log.
 * 7. After a failed log write, barrier or RocksDB commit, nothing is written.
 * 8. The reserve serves only writes that free as much as they take.
 */
#ifndef STORE_ENGINE_H
#define STORE_ENGINE_H

#include "device/span.h"
#include "store/alloc.h"
#include "store/checkpoint.h"
#include "store/defrag.h"
#include "store/discard.h"
#include "store/flush.h"
#include "store/index.h"
#include "store/log.h"
#include "store/pledge.h"
#include "store/reclaim.h"
#include "store/space.h"
#include "store/store.h"

struct store {
	struct dev *dev;
	struct sched *sched;
	struct super super;
	struct kv *kv;

	struct alloc alloc;
	struct index index;
	struct log log;
	struct flush flush;
	struct checkpoint checkpoint;
	struct reclaim reclaim;
	struct space space;
	struct pledges pledges;
	struct defrag defrag;
	struct discard discard;
	struct spans spans;

	/* Writes that wait for a batch, a checkpoint or space. */
	struct list stalled;
	struct list spare_requests;
	struct list volumes;
	u64 last_layer;
	u64 last_view;
	u32 jobs; /* commits, scans and growth in flight */
	const struct growth *growth; /* the one under way */
	bool stopping;
	bool failed;
	struct error failure;

	u64 read_retries;
	u64 bad_reads;
};

/* Stops all writes, by rule 7. @what names the operation that failed. */
void store_fail(struct store *store, int err, const char *what);

#endif
