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
 * It goes in bounded steps, and a commit waits only for those that it needs.
 *
 * A batch that passes the ceiling even so is written while it physically fits,
 * or the store could neither start nor delete. Then RocksDB's own compactions
 * stop, and a squeeze runs only if what is live has room for its copy.
 */
#include <string.h>

#include "store/kv/db.h"

#define MIN_BATCH (2 * MiB)
#define MAX_BATCH (4 * MiB) /* replaying the WAL delays a restart */
#define MIN_WAL (64 * KiB)
#define MAX_STEP (256 * MiB) /* of a squeeze */
/* More than a table file spends on a record, besides its key and value. */
#define RECORD_OVERHEAD 24
/* The most memory that a write buffer takes for a byte of its WAL. */
#define BUFFER_PER_WAL 2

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
	const struct fs_usage usage = fs_usage(kv->fs);

	kv->cramped = usage.used > ceiling(usage.total);
	kv->batch_limit = largest_batch(usage.total);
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
	kv->stored = sum_property(kv, "rocksdb.live-sst-files-size");
	kv->memtable_bytes = sum_property(kv, "rocksdb.size-all-mem-tables");
	kv->reader_bytes =
		sum_property(kv, "rocksdb.estimate-table-readers-mem");
	kv->crowded = fs_table_crowded(kv->fs);
	pthread_mutex_unlock(&kv->estimate_lock);
}

struct kv_space kv_space(struct kv *kv)
{
	const struct fs_usage usage = fs_usage(kv->fs);
	const u64 line = full_line(usage.total);
	const u64 stored = kv->stored;
	const bool overfull = stored > ceiling(usage.total);
	const u64 live = overfull ? stored : kv->live;

	return (struct kv_space){
		.total = usage.total,
		.used = usage.used,
		.batch_limit = kv->batch_limit,
		.chunks = usage.chunks,
		.max_chunks = file_table_max_chunks(&kv->fs->super),
		.wants_chunk = live > line / 4 * 3 && !kv->crowded,
		.full = live > line || kv->crowded,
		.overfull = overfull,
	};
}

u64 kv_total_needed(struct kv *kv)
{
	u64 total = MIN_REGION;

	while (full_line(total) < contents(kv))
		total += CHUNK_BYTES;
	return total;
}

struct kv_stats kv_stats(struct kv *kv)
{
	struct kv_stats stats = {
		.compacting = kv->squeezes,
		.stopped = kv->fs->error != 0,
		.cache_bytes = rocksdb_cache_get_usage(kv->cache),
		.memtable_bytes = kv->memtable_bytes,
		.reader_bytes = kv->reader_bytes,
		.table_bytes = kv->stored,
		.live_bytes = kv->live,
		.commits = kv->commits,
		.committed_bytes = kv->committed_bytes,
		.lookups = kv->lookups,
		.bytes_read = kv->fs->bytes_read,
		.bytes_written = kv->fs->bytes_written,
	};

	fs_places(kv->fs, stats.places);
	return stats;
}

void db_settle(struct kv *kv)
{
	work_wait(kv->flushes);
	work_wait(kv->compactions);
}

static void estimate_when_flushed(void *arg)
{
	struct kv *const kv = arg;

	work_wait(kv->flushes);
	estimate(kv);
	db_set_buffers(kv, kv->memtable_bytes);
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
	if (!kv->config.single_threaded)
		work_add(kv->compactions,
			 (struct work){ .run = estimate_when_flushed,
					.arg = kv });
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

static int count_record(void *arg, struct slice key, struct slice value)
{
	*(u64 *)arg += key.len + value.len + RECORD_OVERHEAD;
	return 0;
}

/* Past the ceiling, only reading a table tells how large its copy can be. */
static bool copy_fits(struct kv *kv, enum kv_table table)
{
	const char *const property = "rocksdb.live-sst-files-size";
	const u64 total = fs_usage(kv->fs).total;
	const u64 stored = sum_property(kv, property);
	const struct slice none = { 0 };
	uint64_t files = 0;
	u64 records = 0;

	if (stored <= ceiling(total) || kv->config.mending)
		return true;
	rocksdb_property_int_cf(kv->db, kv->families[table], property, &files);
	if (kv_scan(kv, table, none, none, count_record, &records))
		return false;
	return stored + MIN(files, records) <= 2 * ceiling(total);
}

/* Gives whether the table needs more steps. */
static bool squeeze_table(struct kv *kv, char **problem)
{
	const u64 total = fs_usage(kv->fs).total;
	const u64 step = kv->config.mending ? total : MIN(total / 8, MAX_STEP);

	return (kv->compaction.level || copy_fits(kv, kv->squeezed)) &&
	       compact_step(kv->db, kv->families[kv->squeezed], &kv->compaction,
			    step, problem);
}

/* One step, on the compaction queue: other compactions run between steps. */
static void squeeze(void *arg)
{
	struct kv *const kv = arg;
	char *problem = NULL;
	bool failed;

	if (!squeeze_table(kv, &problem)) {
		kv->compaction = (struct compaction){ 0 };
		kv->squeezed++;
	}
	failed = db_stop_writes(kv, problem);
	estimate(kv);
	if (failed || kv->squeezed == KV_TABLES) {
		kv->squeezed = 0;
		if (!--kv->squeezes)
			return;
	}
	work_add(kv->compactions, (struct work){ .run = squeeze, .arg = kv });
}

static void start_squeeze(struct kv *kv)
{
	room_flush(kv);
	kv->churn = 0;
	/* One that has yet to begin will see what was just flushed. */
	if (kv->squeezes < 2 && !kv->squeezes++)
		work_add(kv->compactions,
			 (struct work){ .run = squeeze, .arg = kv });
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

int kv_compact(struct kv *kv)
{
	pthread_mutex_lock(&kv->commit_lock);
	if (!kv->fs->error)
		start_squeeze(kv);
	if (kv->config.single_threaded)
		settle(kv);
	pthread_mutex_unlock(&kv->commit_lock);
	return kv->fs->error;
}

static void squeeze_if_due(struct kv *kv)
{
	const u64 total = fs_usage(kv->fs).total;

	if (kv->config.single_threaded)
		settle(kv);
	else
		estimate(kv);
	if ((contents(kv) <= full_line(total) && !kv->crowded) ||
	    kv->churn < stride(total) || kv->config.mending)
		return;
	start_squeeze(kv);
	if (kv->config.single_threaded)
		settle(kv);
}

/* Follows the compactions until @enough. Gives false if they end first. */
static bool await(struct kv *kv, bool (*enough)(struct kv *, u64), u64 bytes)
{
	finish_flush(kv);
	for (bool busy = true; busy;) {
		busy = work_wait_one(kv->compactions);
		estimate(kv);
		if (enough(kv, bytes))
			return true;
	}
	return false;
}

/* Waits until @enough, or else until the contents hold nothing dead. */
static void squeeze_until(struct kv *kv, bool (*enough)(struct kv *, u64),
			  u64 bytes)
{
	if (enough(kv, bytes) || await(kv, enough, bytes) || !kv->churn ||
	    kv->config.mending)
		return;
	start_squeeze(kv);
	await(kv, enough, bytes);
}

static bool below_ceiling(struct kv *kv, u64 bytes)
{
	return contents(kv) + bytes <= ceiling(fs_usage(kv->fs).total);
}

/* The caller must learn in time that it is full. */
static bool full_or_near_line(struct kv *kv, u64 bytes)
{
	const struct kv_space space = kv_space(kv);

	return space.full ||
	       contents(kv) + bytes <=
		       full_line(space.total) + stride(space.total);
}

/* A compaction that runs out of room would end all writing. */
static void set_cramped(struct kv *kv, bool cramped)
{
	const char *const name = "disable_auto_compactions";
	const char *const value = cramped ? "true" : "false";
	char *problem = NULL;

	if (cramped == kv->cramped || kv->config.mending)
		return;
	kv->cramped = cramped;
	for (int i = 0; i < KV_TABLES && !problem; i++)
		rocksdb_set_options_cf(kv->db, kv->families[i], 1, &name,
				       &value, &problem);
	db_stop_writes(kv, problem);
}

/*
 * Whether there is room for a batch in the WAL and then in a table file. The
 * last of it is for deletions, and for the small batches that start them.
 */
static bool batch_fits(struct kv *kv, u64 bytes)
{
	struct fs_usage usage;

	fs_sync(kv->fs); /* frees what was removed */
	usage = fs_usage(kv->fs);
	return usage.used + kv->unflushed + 2 * bytes +
		       usage.total / (bytes > BLOCK_BYTES ? 8 : 16) <=
	       usage.total;
}

static void count_wal(void *arg, const char *name, u64 size)
{
	if (strstr(name, ".log"))
		*(u64 *)arg += size;
}

/* What was replayed is flushed in the background, so as not to delay I/O. */
void room_start(struct kv *kv)
{
	u64 wal = 0;

	kv->churn = KV_CHURN_UNKNOWN;
	estimate(kv);
	fs_list(kv->fs, count_wal, &wal);
	db_set_buffers(kv, BUFFER_PER_WAL * wal);
	if (kv->config.read_only)
		return;
	kv->unflushed = wal;
	set_cramped(kv, !below_ceiling(kv, 0));
	start_flush(kv);
	squeeze_if_due(kv);
}

int room_before_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	if (kv->flushing + kv->unflushed + bytes >
	    kv->wal_limit + kv->batch_limit)
		finish_flush(kv);
	squeeze_until(kv, below_ceiling, bytes);
	set_cramped(kv, !below_ceiling(kv, bytes));
	db_set_buffers(kv,
		       BUFFER_PER_WAL * (kv->flushing + kv->unflushed + bytes));
	return batch->adds && kv->cramped && !batch_fits(kv, bytes) ? -ENOSPC :
								      0;
}

void room_after_write(struct kv *kv, const struct kv_batch *batch, u64 bytes)
{
	kv->churn = MIN(kv->churn + batch->churn, KV_CHURN_UNKNOWN);
	kv->unflushed += bytes;
	if (kv->unflushed > kv->wal_limit)
		start_flush(kv);
	squeeze_if_due(kv);
	squeeze_until(kv, full_or_near_line, 0);
}
