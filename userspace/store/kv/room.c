// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps RocksDB within its chunks, and its WAL short.
 *
 * A flush or a compaction needs room for a second copy of its input, so the
 * contents are held below a ceiling of somewhat less than half the region. The
 * database is full when what is live passes a lower line. Between the two there
 * is room for the batch that crossed the line, one that was on its way, and one
 * of overwrites.
 *
 * RocksDB's estimate of what is live misses recent changes. So when the
 * contents pass the line, a squeeze compacts everything, which makes it exact.
 */
#include <string.h>

#include "store/kv/db.h"

#define MIN_BATCH (2 * MiB)
#define MAX_BATCH (4 * MiB) /* replaying the WAL delays a restart */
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
	kv->batch_limit = largest_batch(fs_usage(kv->fs).total);
	kv->wal_limit =
		CLAMP(kv->config.memory / 16, MIN_WAL, kv->batch_limit / 2);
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

static u64 contents(struct kv *kv)
{
	return sum_property(kv, "rocksdb.live-sst-files-size") + kv->flushing +
	       kv->unflushed;
}

static void estimate(struct kv *kv)
{
	pthread_mutex_lock(&kv->estimate_lock);
	kv->live = sum_property(kv, "rocksdb.estimate-live-data-size");
	kv->crowded = fs_table_crowded(kv->fs);
	pthread_mutex_unlock(&kv->estimate_lock);
}

struct kv_space kv_space(struct kv *kv)
{
	const struct fs_usage usage = fs_usage(kv->fs);
	const u64 line = full_line(usage.total);
	const u64 live = kv->live;

	return (struct kv_space){
		.total = usage.total,
		.used = usage.used,
		.batch_limit = kv->batch_limit,
		.wants_chunk = live > line / 4 * 3 && !kv->crowded,
		.full = live > line || kv->crowded,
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

void room_flush(struct kv *kv)
{
	start_flush(kv);
	finish_flush(kv);
}

/* On the compaction queue, which keeps other compactions out of its way. */
static void squeeze(void *arg)
{
	struct kv *const kv = arg;
	char *problem = NULL;

	for (int i = 0; i < KV_TABLES && !problem; i++)
		env_compact(kv->db, kv->families[i], &problem);
	db_stop_writes(kv, problem);
	estimate(kv);
	kv->squeezes--;
}

static void start_squeeze(struct kv *kv)
{
	room_flush(kv);
	kv->churn = 0;
	kv->squeezes++;
	work_add(kv->compactions, (struct work){ .run = squeeze, .arg = kv });
}

static void settle(struct kv *kv)
{
	db_settle(kv);
	kv->flushing = 0;
	estimate(kv);
}

void room_squeeze(struct kv *kv)
{
	start_squeeze(kv);
	settle(kv);
}

static void squeeze_if_due(struct kv *kv)
{
	const u64 total = fs_usage(kv->fs).total;

	if (kv->config.single_threaded)
		settle(kv);
	else
		estimate(kv);
	if ((contents(kv) <= full_line(total) && !kv->crowded) ||
	    kv->churn < stride(total) || kv->squeezes > 1 || kv->config.mending)
		return;
	start_squeeze(kv);
	if (kv->config.single_threaded)
		settle(kv);
}

/* Waits until the contents are at most @limit, or else hold nothing dead. */
static void squeeze_below(struct kv *kv, u64 limit)
{
	if (contents(kv) <= limit)
		return;
	settle(kv);
	if (contents(kv) > limit && kv->churn && !kv->config.mending)
		room_squeeze(kv);
}

static void count_wal(void *arg, const char *name, u64 size)
{
	if (strstr(name, ".log"))
		((struct kv *)arg)->unflushed += size;
}

/* What was replayed is flushed in the background, so as not to delay I/O. */
void room_start(struct kv *kv)
{
	kv->churn = KV_CHURN_UNKNOWN;
	estimate(kv);
	if (kv->config.read_only)
		return;
	fs_list(kv->fs, count_wal, kv);
	start_flush(kv);
	squeeze_if_due(kv);
}

int room_before_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	const u64 most = ceiling(fs_usage(kv->fs).total);

	if (kv->flushing + kv->unflushed + bytes >
	    kv->wal_limit + kv->batch_limit)
		finish_flush(kv);
	squeeze_below(kv, most - MIN(bytes, most));
	return batch->adds && contents(kv) + bytes > most ? -ENOSPC : 0;
}

void room_after_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	const u64 total = fs_usage(kv->fs).total;

	kv->churn = MIN(kv->churn + batch->churn, KV_CHURN_UNKNOWN);
	kv->unflushed += bytes;
	if (kv->unflushed > kv->wal_limit)
		start_flush(kv);
	squeeze_if_due(kv);
	/* The caller must learn in time that it is full. */
	if (!kv_space(kv).full)
		squeeze_below(kv, full_line(total) + stride(total));
}
