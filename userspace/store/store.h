/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A store: layers of checksummed blocks and a catalog, on one device.
 *
 * Only the I/O thread may call. Calls that say they block are for start-up,
 * shutdown and offline tools. Callbacks never run from within the call that
 * was given them.
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "device/dev.h"
#include "store/io.h"
#include "store/txn.h"
#include "store/kv/stats.h"
#include "store/lifetime.h"

struct store;
struct volume;

#define STORE_MIN_MEMORY (1 * MiB)

struct store_config {
	u64 memory; /* for the index's cache and changes, and for RocksDB */
	bool single_threaded; /* see struct kv_config */
	const char *rocksdb_annex; /* see store/kv/annex.h; may be NULL */
};

struct catalog_record {
	struct slice key;
	struct slice value;
};

/*
 * Makes a store of the first @size bytes of @dev, with these records. Blocks.
 */
int store_format(struct dev *dev, u64 size,
		 const struct catalog_record *records, size_t count,
		 struct error *error);

/*
 * Opens and recovers the store on @dev, which stays the caller's. It opens its
 * side devices itself. Blocks.
 */
int store_open(struct dev *dev, struct sched *sched,
	       const struct store_config *config, struct store **out,
	       struct error *error);

/*
 * Closing takes two steps. Once the caller has nothing in flight, it runs the
 * thread's events until store_stop() says that background work has ended. Then
 * store_close() blocks to checkpoint, and frees the store even if that fails.
 */
bool store_stop(struct store *store);
int store_close(struct store *store);

struct store_stats {
	u8 uuid[16];
	/* total = data + metadata + reserve + pledged + avail, all in bytes. */
	u64 total;
	u64 data; /* with replaced blocks, until store_settle() */
	u64 metadata;
	u64 reserve;
	u64 pledged; /* kept for layers, and not yet written */
	u64 avail;
	u64 metadata_used; /* the part of @metadata that is filled */
	bool metadata_full;
	bool reclaiming; /* dropped or merging layers still hold space */
	u64 read_retries;
	u64 bad_reads; /* blocks that stayed bad after their retries */
	u64 checkpoints;
	u64 index_bytes; /* memory in the index's cache and changes */
	struct kv_stats kv;
	struct lifetime lifetime; /* as of the last checkpoint */
	const char *side_paths[PLACES]; /* NULL for none; the store owns them */
	/* Why the store refuses all writes, or NULL. The store owns it. */
	const char *failure;
};

void store_stats(struct store *store, struct store_stats *stats);

/* Resizes the caches for a new figure, which is at most the one at open. */
void store_set_memory(struct store *store, u64 memory);

typedef void store_done_fn(void *arg, int err);

/*
 * Calls @done once all completed I/O is in a checkpoint, which makes the space
 * figures exact. With @reclaim it also waits for dropped layers to be freed.
 */
void store_settle(struct store *store, bool reclaim, store_done_fn *done,
		  void *arg);

/* Calls @done once a compaction has begun: see struct kv_stats for its end. */
void store_compact(struct store *store, store_done_fn *done, void *arg);

/* Grows to @size bytes; with 0, to the device's size. @error must last. */
void store_grow(struct store *store, u64 size, struct error *error,
		store_done_fn *done, void *arg);

/* The catalog: the images' own records, which the store does not interpret. */

/* Visits all records in key order until a non-zero result. Blocks. */
int store_read_catalog(struct store *store,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg);

/* Frees @txn and calls @done once it is durable. Commits are not ordered. */
void store_commit(struct store *store, struct txn *txn, store_done_fn *done,
		  void *arg);

/* Layers and volumes */

/* The id of a new, empty layer: never 0, and never given twice. */
u64 store_new_layer(struct store *store);

/*
 * A volume is a stack of layers with objects of 2^@order bytes. Writes go to
 * @layers[0]; what a layer never wrote shows through from the next. Only one
 * volume may have a layer that is being written. The cache serves a volume
 * for as long as it is open, and an idle one costs next to nothing.
 */
struct volume *volume_open(struct store *store, u32 order, const u64 *layers,
			   size_t count);
/* Nothing may be in flight. */
void volume_close(struct volume *volume);

/*
 * Changes the stack. Reads may be in flight if it reads the same as before, and
 * writes if it also has the same top. A new layer on top, which is a snapshot,
 * costs nothing from the cache.
 */
void volume_restack(struct volume *volume, const u64 *layers, size_t count);

/* The caller owns @io and keeps it, and its buffer, until done(). */
void volume_submit(struct volume *volume, struct io *io);

/*
 * Keeps room for @layer to hold so many blocks, even if there is none now, or
 * with 0 no longer. Other layers cannot take that room, and writes to this one
 * do not lack it. Pledges are not saved.
 */
void store_pledge(struct store *store, u64 layer, u64 blocks);
/*
 * The same after store_settle(), or -ENOSPC. With @afresh it keeps room for as
 * many more, until the layer is next pledged.
 */
void store_ask_pledge(struct store *store, u64 layer, u64 blocks, bool afresh,
		      store_done_fn *done, void *arg);

/* A layer that nobody reads or writes but through its only child. */
struct layer_pair {
	u64 lower, upper;
	bool lower_is_root; /* it has no parent, so holes are not needed */
	bool upper_is_written; /* it is some volume's top, or may become that */
	bool lower_must_survive; /* if the upper is not written */
};

typedef void store_merged_fn(void *arg, int err, u64 survivor);

/*
 * Moves all that one of the two layers holds into the other, in the background,
 * and frees the blocks that nothing can read any more. The smaller moves,
 * unless the upper is written. One merge runs at a time. Dropping either layer
 * ends it with -ECANCELED. On success, restack from within @merged: writes that
 * wait for space ask again after it. The other layer is empty, and needs no
 * drop.
 */
void store_merge(struct store *store, const struct layer_pair *pair,
		 store_merged_fn *merged, void *arg);
/* Gives up the merge, if there is one, and does not call its callback. */
void store_cancel_merge(struct store *store);

#define DEFRAG_LEAST_SPACE (4 * MiB)

/*
 * A piece is blocks of one MiB of a stack that follow each other on the device.
 */
struct defrag_tally {
	u64 blocks, moved, damaged;
	u64 pieces_before, pieces_after;
	u64 scattered; /* MiBs that still are */
};

/* Putting what a stack shows in its order on the device. */
struct layer_defrag {
	const u64 *layers; /* need not reach down to a root */
	size_t count;
	bool thorough; /* else only what is badly scattered, and gains much */
	/*
	 * With @zones, the device is cut into so many. The step then empties
	 * this one of what is scattered, even if that lands no better.
	 */
	u32 zone, zones;
	u64 next, end; /* in blocks; a step moves @next on, if it had room */
	struct defrag_tally tally; /* a step adds to it */

	/* Private. */
	struct list link;
	store_done_fn *done;
	void *arg;
};

/*
 * Takes one step, with the next checkpoint. Every volume reads the same before
 * and after. Gives -ENOSPC with less than DEFRAG_LEAST_SPACE available. @step
 * must last until @done.
 */
void store_defrag(struct store *store, struct layer_defrag *step,
		  store_done_fn *done, void *arg);

#define SCAN_WORDS 2048

/* The 64 blocks or objects from @first on, a bit for each. */
struct scan_word {
	u64 first;
	u64 changed;
	u64 present; /* of those changed: is data, or exists, in the stack */
};

/* Where some layers differ from what lies below them. It reads no data. */
struct layer_scan {
	const u64 *layers; /* a stack, as a volume has */
	size_t count;
	size_t depth; /* what the first so many hold counts as changed */
	const u64 *others; /* and so does what these hold */
	size_t nr_others;
	/*
	 * Scans the object maps. There, a layer holds an object once it wrote
	 * any of it, even zeros, or discarded what it inherits of it. The
	 * object is present unless the last thing was a discard of all of it.
	 */
	bool objects;
	u64 next, end; /* in blocks, or objects; a scan moves @next on */

	size_t nr_words;
	struct scan_word words[SCAN_WORDS]; /* ascending */
};

/*
 * Fills the words from the next stretch, which may have none. It sees only what
 * is in a checkpoint, so call store_settle() first. @scan must last until
 * @done.
 */
void store_scan(struct store *store, struct layer_scan *scan,
		store_done_fn *done, void *arg);

#endif
