// SPDX-License-Identifier: GPL-2.0
/* Reading and writing records. */
#include <stdlib.h>

#include "store/kv/db.h"
#include "store/kv/postpone.h"

#define CACHED_KEYS 16 /* at the start of a range */

/* With fewer keys left, or after so many rounds, reads are not postponed. */
#define POSTPONE_KEYS 3
#define POSTPONE_ROUNDS 4

struct answer {
	rocksdb_pinnableslice_t *value; /* NULL if the key does not exist */
	int err; /* -EAGAIN until it is asked for */
};

struct query {
	struct kv *kv;
	enum kv_table table;
	const struct slice *keys;
	struct answer *answers;
	size_t count;
	size_t open; /* how many answers are errors */
};

static void reset_answers(struct query *query)
{
	for (size_t i = 0; i < query->count; i++) {
		if (query->answers[i].value)
			rocksdb_pinnableslice_destroy(query->answers[i].value);
		query->answers[i] = (struct answer){ .err = -EAGAIN };
	}
	query->open = query->count;
}

/* Asks for the keys that have no good answer. */
static void ask(struct query *query)
{
	const size_t count = query->open;
	const char **starts = xreallocarray(NULL, count, sizeof(*starts));
	size_t *lens = xreallocarray(NULL, count, sizeof(*lens));
	char **problems = xreallocarray(NULL, count, sizeof(*problems));
	rocksdb_pinnableslice_t **values =
		xreallocarray(NULL, count, sizeof(void *));
	struct kv *kv = query->kv;

	for (size_t i = 0, n = 0; n < count; i++) {
		if (!query->answers[i].err)
			continue;
		starts[n] = query->keys[i].data;
		lens[n++] = query->keys[i].len;
	}
	rocksdb_batched_multi_get_cf(kv->db, kv->reading,
				     kv->families[query->table], count, starts,
				     lens, values, problems, false);
	for (size_t i = 0, n = 0; n < count; i++) {
		struct answer *answer = &query->answers[i];

		if (!answer->err)
			continue;
		*answer = (struct answer){ values[n], db_errno(problems[n]) };
		query->open -= !answer->err;
		n++;
	}
	free(values);
	free(problems);
	free(lens);
	free(starts);
}

static void answer_all(struct query *query)
{
	rocksdb_t *const db = query->kv->db;
	const u64 instant = rocksdb_get_latest_sequence_number(db);
	struct postponed postponed;
	u32 rounds = 0;

	postponed_begin(&postponed, query->kv->fs);
	do {
		postponed.refusing = rounds++ < POSTPONE_ROUNDS &&
				     query->open >= POSTPONE_KEYS;
		ask(query);
	} while (postponed_fetch(&postponed));
	/* The rounds must not be on both sides of a commit. */
	if (rounds > 1 && rocksdb_get_latest_sequence_number(db) != instant) {
		postponed.refusing = false;
		reset_answers(query);
		ask(query);
	}
	postponed_end(&postponed);
}

int kv_get(struct kv *kv, enum kv_table table, const struct slice *keys,
	   size_t count, kv_found_fn *found, void *arg)
{
	struct query query = { kv, table, keys, NULL, count, 0 };
	int err = 0;

	if (!count)
		return 0;
	kv->lookups += count;
	/* It counts each comparison of keys, for each thread that lets it. */
	rocksdb_set_perf_level(rocksdb_disable);
	query.answers = xzalloc(count * sizeof(*query.answers));
	reset_answers(&query);
	answer_all(&query);
	for (size_t i = 0; i < count && !err; i++) {
		const struct answer *answer = &query.answers[i];
		struct slice value;

		err = answer->err;
		if (!answer->value)
			continue;
		value.data =
			rocksdb_pinnableslice_value(answer->value, &value.len);
		err = found(arg, i, value);
	}
	reset_answers(&query);
	free(query.answers);
	return err;
}

struct scan {
	struct kv *kv;
	enum kv_table table;
	struct slice to;
	kv_visit_fn *visit;
	void *arg;
};

/* It stops after @most keys, if there are more. */
static int walk(const struct scan *scan, rocksdb_iterator_t *cursor, u64 most)
{
	char *problem = NULL;

	for (; most && rocksdb_iter_valid(cursor); rocksdb_iter_next(cursor)) {
		struct slice key, value;
		int result;

		key.data = rocksdb_iter_key(cursor, &key.len);
		value.data = rocksdb_iter_value(cursor, &value.len);
		result = scan->visit(scan->arg, key, value);
		if (result)
			return result;
		most--;
	}
	rocksdb_iter_get_error(cursor, &problem);
	return db_errno(problem);
}

struct cursor {
	rocksdb_readoptions_t *options;
	rocksdb_iterator_t *at;
};

static struct cursor open_cursor(const struct scan *scan, struct slice from,
				 bool fills_cache)
{
	struct cursor cursor = { .options = rocksdb_readoptions_create() };

	rocksdb_readoptions_set_fill_cache(cursor.options, fills_cache);
	if (scan->to.len)
		rocksdb_readoptions_set_iterate_upper_bound(
			cursor.options, scan->to.data, scan->to.len);
	cursor.at = rocksdb_create_iterator_cf(scan->kv->db, cursor.options,
					       scan->kv->families[scan->table]);
	rocksdb_iter_seek(cursor.at, from.len ? from.data : "", from.len);
	return cursor;
}

static void close_cursor(struct cursor cursor)
{
	rocksdb_iter_destroy(cursor.at);
	rocksdb_readoptions_destroy(cursor.options);
}

static int scan_uncached(const struct scan *scan, struct slice from)
{
	const struct cursor cursor = open_cursor(scan, from, false);
	const int result = walk(scan, cursor.at, UINT64_MAX);

	close_cursor(cursor);
	return result;
}

/*
 * Many short ranges share a block, which must not be read again for each. A
 * long one must not push all else out of the cache.
 */
int kv_scan(struct kv *kv, enum kv_table table, struct slice from,
	    struct slice to, kv_visit_fn *visit, void *arg)
{
	const struct scan scan = { kv, table, to, visit, arg };
	struct cursor cursor;
	int result;

	if (!to.len)
		return scan_uncached(&scan, from);
	cursor = open_cursor(&scan, from, true);
	result = walk(&scan, cursor.at, CACHED_KEYS);
	if (!result && rocksdb_iter_valid(cursor.at)) {
		from.data = rocksdb_iter_key(cursor.at, &from.len);
		result = scan_uncached(&scan, from);
	}
	close_cursor(cursor);
	return result;
}

struct kv_batch *kv_batch_new(struct kv *kv)
{
	struct kv_batch *const batch = xzalloc(sizeof(*batch));

	batch->kv = kv;
	batch->records = rocksdb_writebatch_create();
	return batch;
}

void kv_batch_free(struct kv_batch *batch)
{
	rocksdb_writebatch_destroy(batch->records);
	free(batch);
}

static void count_addition(struct kv_batch *batch, size_t bytes)
{
	/* A short value may replace a long one. */
	batch->churn += MAX(bytes, KV_MERGE_MAX / 4);
	batch->adds = true;
}

void kv_put(struct kv_batch *batch, enum kv_table table, struct slice key,
	    struct slice value)
{
	rocksdb_writebatch_put_cf(batch->records, batch->kv->families[table],
				  key.data, key.len, value.data, value.len);
	count_addition(batch, key.len + value.len);
}

void kv_merge(struct kv_batch *batch, enum kv_table table, struct slice key,
	      struct slice operand)
{
	rocksdb_writebatch_merge_cf(batch->records, batch->kv->families[table],
				    key.data, key.len, operand.data,
				    operand.len);
	count_addition(batch, key.len + operand.len);
}

void kv_delete(struct kv_batch *batch, enum kv_table table, struct slice key)
{
	rocksdb_writebatch_delete_cf(batch->records, batch->kv->families[table],
				     key.data, key.len);
	/*
	 * Others are rare, and end a removal from which someone expects room.
	 */
	if (table == KV_INDEX)
		batch->churn += key.len + KV_MERGE_MAX;
	else
		batch->churn = KV_CHURN_UNKNOWN;
}

static int write_batch(struct kv *kv, const struct kv_batch *batch)
{
	char *problem = NULL;
	size_t bytes;
	int err;

	if (kv->fs->error)
		return kv->fs->error;
	rocksdb_writebatch_data(batch->records, &bytes);
	err = room_before_write(kv, batch, bytes);
	if (err || kv->fs->error)
		return kv->fs->error ? kv->fs->error : err;
	rocksdb_write(kv->db, kv->writing, batch->records, &problem);
	if (problem)
		return db_stop_writes(kv, problem);
	kv->commits++;
	kv->committed_bytes += bytes;
	room_after_write(kv, batch, bytes);
	return 0;
}

int kv_commit(struct kv_batch *batch)
{
	struct kv *const kv = batch->kv;
	int err;

	pthread_mutex_lock(&kv->commit_lock);
	err = write_batch(kv, batch);
	pthread_mutex_unlock(&kv->commit_lock);
	kv_batch_free(batch);
	return err;
}
