/* SPDX-License-Identifier: GPL-2.0 */
/* An open database, for the files that implement kv.h. */
#ifndef STORE_KV_DB_H
#define STORE_KV_DB_H

#include "store/kv/compact.h"
#include "store/kv/env.h"
#include "store/kv/fs.h"
#include "store/kv/kv.h"

#define MIN_REGION (32 * MiB)

/* More than any threshold. */
#define KV_CHURN_UNKNOWN STORE_MAX_SIZE

struct kv {
	struct kv_config config;
	char *annex; /* as RocksDB spells it */
	struct fs *fs;
	struct work_queue *flushes;
	struct work_queue *compactions;
	rocksdb_env_t *env;
	rocksdb_cache_t *cache;
	rocksdb_t *db;
	rocksdb_column_family_handle_t *families[KV_TABLES];
	rocksdb_readoptions_t *reading;
	rocksdb_writeoptions_t *writing;
	u64 batch_limit;
	u64 wal_limit; /* past this, the write buffers are flushed */

	pthread_mutex_t cache_lock; /* for these two, and the cache's size */
	u64 memory; /* config.memory, as it is now */
	u64 buffers; /* the part of it that the cache leaves to writes */

	/* Held for a whole commit. Background work never takes it. */
	pthread_mutex_t commit_lock;
	u64 unflushed; /* bytes in the WAL since the last flush began */
	u64 flushing; /* and before that, until it is seen to have ended */
	u64 churn; /* how much may have died since the last squeeze began */
	bool cramped; /* RocksDB may start no compactions of its own */

	_Atomic u32 squeezes; /* one under way, and perhaps one to follow */
	/* Where it has come. Only the compaction queue uses these. */
	enum kv_table squeezed;
	struct compaction compaction;

	pthread_mutex_t estimate_lock; /* held to set the next five */
	_Atomic u64 live;
	_Atomic u64 stored; /* in table files, live or not */
	_Atomic u64 memtable_bytes, reader_bytes;
	_Atomic bool crowded; /* see fs_table_crowded() */
	_Atomic bool reported; /* why writes have stopped */
	_Atomic u64 commits, committed_bytes, lookups;
};

struct kv_batch {
	struct kv *kv;
	rocksdb_writebatch_t *records;
	u64 churn; /* how much it may replace */
	bool adds; /* it holds more than deletions */
};

/* Frees an error message of RocksDB's, or NULL, and gives its errno. */
int db_errno(char *problem);
/* The same for an error that ends all writing. Gives the first such error. */
int db_stop_writes(struct kv *kv, char *problem);

extern const char *const db_family_names[KV_TABLES];

enum db_mode {
	DB_CREATE,
	DB_OPEN,
	DB_OPEN_DAMAGED, /* pass over table files that cannot be opened */
};

/* Opens @kv->db and its families. */
void db_open(struct kv *kv, enum db_mode mode, char **problem);

/* Resizes the cache, so that the write buffers can take @bytes. */
void db_set_buffers(struct kv *kv, u64 bytes);

/* Sets @kv's limits, before the database is opened. */
void room_plan(struct kv *kv);
/* Takes stock, after it is opened. */
void room_start(struct kv *kv);
/* These return when they are done. */
void room_flush(struct kv *kv);
void room_squeeze(struct kv *kv);
/* Around the writing of a batch that takes @bytes of the WAL. */
int room_before_write(struct kv *kv, const struct kv_batch *batch, u64 bytes);
void room_after_write(struct kv *kv, const struct kv_batch *batch, u64 bytes);

/* Waits for all flushes and compactions. */
void db_settle(struct kv *kv);

#endif
