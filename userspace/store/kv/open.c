// SPDX-License-Identifier: GPL-2.0
/* Creating, opening, growing and closing the database. */
#include <stdlib.h>
#include <string.h>

#include "store/kv/annex.h"
#include "store/kv/db.h"

/* Enough for the index of a store that is full of large writes. */
static u32 first_chunks(u64 store_size)
{
	return (MIN_REGION + store_size / 80) / CHUNK_BYTES;
}

static bool is_damage(const char *problem)
{
	return strstr(problem, ENV_DAMAGE) || !strstr(problem, "IO error");
}

int db_errno(char *problem)
{
	int err;

	if (!problem)
		return 0;
	err = is_damage(problem) ? -EUCLEAN : -EIO;
	free(problem);
	return err;
}

int db_stop_writes(struct kv *kv, char *problem)
{
	if (problem && !atomic_exchange(&kv->reported, true))
		report(REPORT_ERROR, "cannot write the metadata of %s: %s",
		       kv->fs->dev->name, problem);
	return fs_fail(kv->fs, db_errno(problem));
}

/*
 * RocksDB refuses to open if it cannot read the end of one table file. Told to
 * be lenient, it would pass over a damaged WAL too, so that is watched for
 * here.
 */
static void open_damaged(struct kv *kv, char **problem)
{
	char *again = NULL;

	if (!kv->config.mending) {
		fs_fail(kv->fs, -EUCLEAN);
		kv->config.read_only = true;
	}
	db_open(kv, DB_OPEN_DAMAGED, &again);
	if (!again && !kv->fs->history_lost) {
		free(*problem);
		*problem = NULL;
	}
	free(again);
}

static int start_database(struct kv *kv, bool create, struct error *error)
{
	const bool threaded =
		!kv->config.single_threaded && !kv->config.read_only;
	char *problem = NULL;
	int err = work_queue_create(threaded, &kv->flushes);

	if (!err)
		err = work_queue_create(threaded, &kv->compactions);
	if (err)
		return fail(error, err, "cannot start a thread: %s",
			    strerror(-err));
	kv->env = env_create(kv->fs, kv->flushes, kv->compactions);
	room_plan(kv);
	db_open(kv, create ? DB_CREATE : DB_OPEN, &problem);
	if (problem && is_damage(problem) && strstr(problem, ".sst"))
		open_damaged(kv, &problem);
	if (problem) {
		fail(error, 0, "cannot open the metadata of %s: %s",
		     kv->fs->dev->name, problem);
		return db_errno(problem);
	}
	room_start(kv);
	return 0;
}

/* Takes over @fs, even if it fails. */
static int start(struct fs *fs, const struct kv_config *config, bool create,
		 struct kv **out, struct error *error)
{
	struct kv *const kv = xzalloc(sizeof(*kv));
	int err;

	kv->config = *config;
	kv->memory = config->memory;
	kv->fs = fs;
	pthread_mutex_init(&kv->cache_lock, NULL);
	pthread_mutex_init(&kv->commit_lock, NULL);
	pthread_mutex_init(&kv->estimate_lock, NULL);
	kv->reading = rocksdb_readoptions_create();
	kv->writing = rocksdb_writeoptions_create();
	rocksdb_writeoptions_set_sync(kv->writing, true);
	err = annex_parse(config->annex ?: "", &kv->annex, error) ?:
		      start_database(kv, create, error);
	if (err)
		kv_close(kv);
	else
		*out = kv;
	return err;
}

int kv_create(struct dev *dev, const struct super *super,
	      const struct kv_config *config, struct kv **out,
	      struct error *error)
{
	const u64 offset = ROUND_UP(super->data_offset, CHUNK_BYTES);
	struct fs *fs;
	const int err = fs_create(dev, super, offset, first_chunks(super->size),
				  &fs, error);

	return err ? err : start(fs, config, true, out, error);
}

int kv_open(struct dev *dev, const struct super *super,
	    const struct kv_config *config, struct kv **out,
	    struct error *error)
{
	struct fs *fs;
	const int err = fs_open(dev, super, config->read_only, &fs, error);

	if (err)
		return err;
	if (fs->degraded && !config->read_only)
		report(REPORT_WARNING,
		       "%s: rewrote a torn or damaged copy of the file table",
		       dev->name);
	return start(fs, config, false, out, error);
}

void kv_close(struct kv *kv)
{
	if (kv->db) {
		rocksdb_cancel_all_background_work(kv->db, false);
		db_settle(kv);
		for (int i = 0; i < KV_TABLES; i++)
			rocksdb_column_family_handle_destroy(kv->families[i]);
		rocksdb_close(kv->db);
		fs_sync(kv->fs); /* or removed files would be seen once more */
	}
	if (kv->compactions)
		work_queue_destroy(kv->compactions);
	if (kv->flushes)
		work_queue_destroy(kv->flushes);
	if (kv->cache)
		rocksdb_cache_destroy(kv->cache);
	if (kv->env)
		rocksdb_env_destroy(kv->env);
	rocksdb_writeoptions_destroy(kv->writing);
	rocksdb_readoptions_destroy(kv->reading);
	pthread_mutex_destroy(&kv->estimate_lock);
	pthread_mutex_destroy(&kv->commit_lock);
	pthread_mutex_destroy(&kv->cache_lock);
	fs_close(kv->fs);
	free(kv->annex);
	free(kv);
}

int kv_add_chunks(struct kv *kv, const struct runs *runs)
{
	return runs->count ? fs_add_chunks(kv->fs, runs) : 0;
}

void kv_for_each_range(struct kv *kv,
		       void (*visit)(void *arg, u64 offset, u64 len), void *arg)
{
	fs_for_each_chunk(kv->fs, visit, arg);
}
