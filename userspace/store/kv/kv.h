/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The store's metadata: RocksDB, with its files on the store's own devices.
 * Calls block and may come from any thread, but for those marked otherwise.
 * Errors are negative errnos; damage is -EUCLEAN.
 */
#ifndef STORE_KV_KV_H
#define STORE_KV_KV_H

#include "store/kv/stats.h"
#include "store/runs.h"
#include "store/super.h"

struct kv;
struct kv_batch;

enum kv_table {
	KV_STATE, /* the checkpoint, statistics, and layers to be reclaimed */
	KV_CATALOG,
	KV_INDEX,
	KV_USED, /* which blocks the index references */
	KV_TABLES,
};

#define KV_MERGE_MAX 1024

/*
 * Combines @operands, the oldest first, into @value, which has room for
 * KV_MERGE_MAX. A stored value is passed as the first operand, and the result
 * must be valid as an operand too. Returns its length, or -EUCLEAN.
 */
typedef int kv_merge_fn(u8 *value, const struct slice *operands, size_t count);

struct kv_config {
	u64 memory; /* for caches and write buffers together */
	kv_merge_fn *merge[KV_TABLES];
	const char
		*annex; /* see annex.h; may be NULL; read only while opening */
	/*
	 * Start no threads: flushes and compactions run inside kv_commit(), so
	 * the same calls give the same I/O.
	 */
	bool single_threaded;
	bool read_only; /* write nothing to the device */
	/* Compact only when told, and write even if some file is damaged. */
	bool mending;
};

/* Makes an empty database, which takes the device's first chunks. */
int kv_create(struct dev *dev, const struct super *super,
	      const struct kv_config *config, struct kv **out,
	      struct error *error);
/* If damage spares enough to read from, it opens, and all commits fail. */
int kv_open(struct dev *dev, const struct super *super,
	    const struct kv_config *config, struct kv **out,
	    struct error *error);
void kv_close(struct kv *kv);
/* Resizes the cache for a new config.memory. Does not block. */
void kv_set_memory(struct kv *kv, u64 memory);

/* A visitor's non-zero result ends the walk and is returned. */
typedef int kv_found_fn(void *arg, size_t i, struct slice value);
typedef int kv_visit_fn(void *arg, struct slice key, struct slice value);

/* Reads @keys at one instant, and visits those that exist, in that order. */
int kv_get(struct kv *kv, enum kv_table table, const struct slice *keys,
	   size_t count, kv_found_fn *found, void *arg);

/*
 * Visits the keys in [@from, @to), ascending. An empty @to is no bound. It may
 * see a part of a commit that is made meanwhile.
 */
int kv_scan(struct kv *kv, enum kv_table table, struct slice from,
	    struct slice to, kv_visit_fn *visit, void *arg);

/* Building a batch does not block. It copies what it is given. */
struct kv_batch *kv_batch_new(struct kv *kv);
void kv_put(struct kv_batch *batch, enum kv_table table, struct slice key,
	    struct slice value);
void kv_merge(struct kv_batch *batch, enum kv_table table, struct slice key,
	      struct slice operand);
void kv_delete(struct kv_batch *batch, enum kv_table table, struct slice key);
void kv_batch_free(struct kv_batch *batch);

/*
 * Applies @batch wholly and durably, and frees it. After an error it may or may
 * not be there at the next open, and all later commits fail; reads go on. Only
 * -ENOSPC, for growth long after the database was overfull, changes nothing.
 */
int kv_commit(struct kv_batch *batch);

struct kv_space {
	u64 total; /* bytes that its tables may take, on any device */
	u64 used;
	/* The bytes of keys and values that @full allows for in one batch. */
	u64 batch_limit; /* fixed while open, and never lower than before */
	u32 chunks, max_chunks; /* in the file table */
	bool wants_chunk; /* more room is advisable */
	/* After one more batch, nothing may grow. Overwrites can go on. */
	bool full;
	/* Growth went on regardless. Only what frees room should follow. */
	bool overfull;
};

/* These do not block. */
struct kv_space kv_space(struct kv *kv);
struct kv_stats kv_stats(struct kv *kv);

/* The least total with which the contents would not be full. */
u64 kv_total_needed(struct kv *kv);
/* The bytes that a side device offers to files. */
u64 kv_side_room(const struct super *super, enum place place);

/* Starts to rewrite all files, without what is dead. See struct kv_stats. */
int kv_compact(struct kv *kv);

/*
 * Readies a database that is not open for the side devices of @next, and leaves
 * it usable with those of @old. Once @next is in force, end the move.
 */
int kv_move(struct dev *dev, const struct super *old, const struct super *next,
	    void (*progress)(void *arg, u32 percent), void *arg,
	    struct error *error);
int kv_end_move(struct dev *dev, const struct super *next, struct error *error);

/* Durably adds unused blocks, all at once. Each run is of whole units. */
int kv_add_chunks(struct kv *kv, const struct runs *runs);

/* Visits its ranges of the main device. @visit must not call back. */
void kv_for_each_range(struct kv *kv,
		       void (*visit)(void *arg, u64 offset, u64 len),
		       void *arg);

struct kv_inspection {
	const char *name; /* of a file; NULL for a copy of the file table */
	int err; /* given once for each that is damaged or unreadable */
	struct slice data; /* the file's next bytes, unless @err */
	u64 done, total; /* bytes */
};

typedef void kv_inspect_fn(void *arg, const struct kv_inspection *step);

/* Verifies each block of each file of a database that is not open. */
int kv_inspect(struct dev *dev, const struct super *super, kv_inspect_fn *visit,
	       void *arg, struct error *error);

/*
 * These need @mending, and no other caller. The first puts @key in @table, with
 * no value, and only then discards all else there, even what cannot be read.
 * The second writes all files anew.
 */
int kv_reset(struct kv *kv, enum kv_table table, struct slice key);
int kv_rewrite(struct kv *kv);

#endif
