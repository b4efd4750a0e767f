// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps RocksDB within its chunks, and its WAL short.
 *
 * A flush or a compaction needs room for a second copy of its input, so the
 * contents are held below a ceiling of somewhat less than half the region. They
 * include dead values, and only a squeeze, which compacts everything, tells how
 * much is live. One starts when the contents pass the full line, and the
 * database is full if they are still above it afterwards. Between the line and
 * the ceiling there is room for the batches already on their way, and for
 * enough overwrites that squeezes stay apart.
 */
#include "store/kv/db.h"

#define MIN_BATCH (2 * MiB)
#define MAX_BATCH (8 * MiB) /* replaying the WAL delays a restart */
#define MIN_WAL (64 * KiB)

static u64 largest_batch(u64 total)
{
	return CLAMP(total / 32, MIN_BATCH, MAX_BATCH);
}

/* Leaves room for the MANIFEST, and for files that do not fill their units. */
static u64 ceiling(u64 total)
{
	return total / 2 - total / 64 - 1 * MiB;
}

/* How much must have changed for a squeeze to be worth its cost. */
static u64 stride(u64 total)
{
	return total / 32;
}

static u64 full_line(u64 total)
{
	return ceiling(total) - 3 * largest_batch(total) - stride(total);
}

void room_plan(struct kv *kv)
{
	const u64 memory = kv->config.memory;

	kv->batch_limit = CLAMP(memory / 4, MIN_BATCH,
				largest_batch(fs_usage(kv->fs).total));
	kv->wal_limit = CLAMP(memory / 16, MIN_WAL, kv->batch_limit / 2);
}

static u64 sum_property(struct kv *kv, const char *name)
{
	u64 sum = 0;

	for (int i = 0; i < KV_TABLES; i++) {
		uint64_t value = 0;

		rocksdb_property_int_cf(kv->db, kv->families[i], name, &value);
		sum += value;
	}
	return sum;
}

static u64 file_bytes(struct kv *kv)
{
	return sum_property(kv, "rocksdb.live-sst-files-size");
}

static u64 contents(struct kv *kv)
{
	return file_bytes(kv) + kv->flushing + kv->unflushed;
}

static void estimate(struct kv *kv)
{
	kv->live = sum_property(kv, "rocksdb.estimate-live-data-size");
	kv->crowded = fs_table_crowded(kv->fs);
}

struct kv_space kv_space(struct kv *kv)
{
	const struct fs_usage usage = fs_usage(kv->fs);
	const u64 line = full_line(usage.total);
	const bool full = kv->squeezed > line;

	return (struct kv_space){
		.total = usage.total,
		.used = usage.used,
		.batch_limit = kv->batch_limit,
		.wants_chunk =
			!kv->crowded && (full || kv->live > line / 4 * 3),
		.full = full || kv->crowded,
	};
}

void db_settle(struct kv *kv)
{
	work_wait(kv->flushes);
	work_wait(kv->compactions);
}

static void start_flush(struct kv *kv)
{
	rocksdb_flushoptions_t *const options = rocksdb_flushoptions_create();
	char *problem = NULL;

	work_wait(kv->flushes);
	rocksdb_flushoptions_set_wait(options, false);
	for (int i = 0; i < KV_TABLES && !problem; i++)
		rocksdb_flush_cf(kv->db, options, kv->families[i], &problem);
	rocksdb_flushoptions_destroy(options);
	db_stop_writes(kv, problem);
	kv->flushing = kv->unflushed;
	kv->unflushed = 0;
}

static void finish_flush(struct kv *kv)
{
	work_wait(kv->flushes);
	kv->flushing = 0;
}

/* On the compaction queue, which keeps other compactions out of its way. */
static void squeeze(void *arg)
{
	struct kv *const kv = arg;
	char *problem = NULL;

	for (int i = 0; i < KV_TABLES && !problem; i++)
		env_compact(kv->db, kv->families[i], &problem);
	db_stop_writes(kv, problem);
	kv->squeezed = file_bytes(kv);
	estimate(kv);
	kv->squeezes--;
}

static void start_squeeze(struct kv *kv)
{
	start_flush(kv);
	finish_flush(kv);
	kv->churn = 0;
	kv->squeezes++;
	work_add(kv->compactions, (struct work){ .run = squeeze, .arg = kv });
}

static void take_stock(struct kv *kv)
{
	const u64 total = fs_usage(kv->fs).total;

	if (contents(kv) <= full_line(total) && !kv->crowded)
		kv->squeezed = 0;
	else if (kv->churn >= stride(total) && kv->squeezes < 2)
		start_squeeze(kv);
	if (kv->config.single_threaded) {
		db_settle(kv);
		kv->flushing = 0;
	}
	estimate(kv);
}

void room_start(struct kv *kv)
{
	kv->squeezed = file_bytes(kv);
	kv->churn = KV_CHURN_UNKNOWN;
	estimate(kv);
	if (!kv->config.read_only)
		take_stock(kv);
}

/* Whether the batch must wait to learn how much of the contents is live. */
static bool needs_squeeze(struct kv *kv, u64 bytes)
{
	const u64 total = fs_usage(kv->fs).total;
	const u64 now = contents(kv);

	return now + bytes > ceiling(total) ||
	       (!kv_space(kv).full &&
		now > full_line(total) + largest_batch(total));
}

int room_before_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	if (kv->flushing + kv->unflushed + bytes >
	    kv->wal_limit + kv->batch_limit)
		finish_flush(kv);
	if (!needs_squeeze(kv, bytes))
		return 0;
	finish_flush(kv);
	db_settle(kv);
	if (kv->churn && needs_squeeze(kv, bytes)) {
		start_squeeze(kv);
		db_settle(kv);
	}
	if (batch->adds &&
	    contents(kv) + bytes > ceiling(fs_usage(kv->fs).total))
		return -ENOSPC;
	return 0;
}

void room_after_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	kv->churn = MIN(kv->churn + batch->churn, KV_CHURN_UNKNOWN);
	kv->unflushed += bytes;
	if (kv->unflushed > kv->wal_limit)
		start_flush(kv);
	take_stock(kv);
}
