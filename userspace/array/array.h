/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An array: the daemon's stores, which it offers to the images as one. Calls
 * without a comment mean what their namesakes in store/store.h do.
 *
 * The layers of one tree share a placement, which says what store holds each of
 * their objects. Its @id is that of the first layer that the tree had. A set of
 * stores is a mask of their ids.
 *
 * Only the I/O thread may call. Callbacks never run from within the call that
 * was given them.
 */
#ifndef ARRAY_ARRAY_H
#define ARRAY_ARRAY_H

#include <urbd/stripe.h>

#include "array/host.h"
#include "store/map_check.h"

#define ARRAY_MAX_STORES 16
#define ALL_STORES UINT64_MAX

struct array;
struct array_volume;

/*
 * Opens the stores at @paths, in any order, and the others that they remember.
 * Those that are new join. The first runs on this thread. Blocks.
 */
int array_open(struct array_host *host, const char *const *paths, size_t count,
	       struct array **out, struct error *error);
/* No volume may be open. Blocks, and frees the array even if it fails. */
int array_close(struct array *array, struct error *error);

struct tree {
	u32 order;
	u64 *layers; /* to free() */
	size_t count;
	u64 stores; /* where its objects belong */
};

/* Who knows the trees of layers. */
struct array_tenant {
	void (*describe)(struct array_tenant *tenant, u64 placement,
			 struct tree *tree);
};

/* Once all placements are held: forgets the others, and resumes moves. */
void array_resume(struct array *array, struct array_tenant *tenant);
/* Suspends background work for good. The tenant is asked no more. */
void array_stop(struct array *array);

/* The sums. What other threads count is as of their last answer. */
void array_stats(struct array *array, struct store_stats *stats);
/* Gets a new answer from each. */
void array_refresh(struct array *array, store_done_fn *done, void *arg);
void array_settle(struct array *array, bool reclaim, store_done_fn *done,
		  void *arg);
void array_compact(struct array *array, store_done_fn *done, void *arg);
/* The stores, also those that come later, share these @bytes. */
void array_set_memory(struct array *array, u64 bytes);

int array_read_catalog(struct array *array,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg);
/*
 * Commits are saved in order. After -ENOSPC, or -EROFS while a store is missing
 * or has failed, nothing was saved.
 */
void array_commit(struct array *array, struct txn *txn, store_done_fn *done,
		  void *arg);
/* Says why commits give -EROFS, and gives that back. */
int array_explain_refusal(struct array *array, struct error *error);

u64 array_new_layer(struct array *array);

/* Those of @stores that take new objects. */
u64 array_usable(struct array *array, u64 stores);
/* Spreads a new tree over usable @stores, which the next commit saves. */
void array_place(struct array *array, u64 id, u64 stores);
/* Each image holds its placement, which goes with the last of them. */
void array_hold(struct array *array, u64 id);
void array_release(struct array *array, u64 id);
u64 array_stores_of(struct array *array, u64 id);

/* Moves a tree's objects off the stores where they do not belong. */
void array_relocate(struct array *array, u64 id);
/* Gives -EINPROGRESS and the @bytes so far, or else how that last ended. */
int array_relocation(struct array *array, u64 id, u64 *bytes);

struct array_volume *array_volume_open(struct array *array, u64 id, u32 order,
				       const u64 *layers, size_t count);
void array_volume_close(struct array_volume *volume);
/* Restacks it with one more layer on top. */
void array_volume_push(struct array_volume *volume, u64 layer);
void array_volume_restack(struct array_volume *volume, const u64 *layers,
			  size_t count);
/*
 * Objects on a missing store give -EIO. A flush or FUA covers the volume's
 * stores. Reads and writes too may run on into the following objects.
 */
void array_submit(struct array_volume *volume, struct io *io);

/* These are for the first so many @blocks of a layer with this @layout. */
void array_pledge(struct array *array, u64 id, const struct urbd_layout *layout,
		  u64 layer, u64 blocks);
void array_ask_pledge(struct array *array, u64 id,
		      const struct urbd_layout *layout, u64 layer, u64 blocks,
		      bool afresh, store_done_fn *done, void *arg);

void array_merge(struct array *array, u64 placement,
		 const struct layer_pair *pair, store_merged_fn *merged,
		 void *arg);
void array_cancel_merge(struct array *array);
/* Whether the merge waits for a store to return, or for a move to end. */
bool array_merge_held(struct array *array);

void array_scan(struct array *array, u64 placement, struct layer_scan *scan,
		store_done_fn *done, void *arg);
/* How many shards a placement has; 0 if it is gone. */
u32 array_shards(struct array *array, u64 id);
/* For one of those. Gives -ENODEV if its store is missing. */
void array_defrag(struct array *array, u64 id, u32 shard,
		  struct layer_defrag *step, store_done_fn *done, void *arg);
void array_check_map(struct array *array, u64 placement,
		     struct map_check *check, store_done_fn *done, void *arg);

#endif
