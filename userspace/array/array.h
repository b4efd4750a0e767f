/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An array: the daemon's stores, which it offers to the images as one. The
 * calls mean what their namesakes in store/store.h do.
 *
 * The layers of one tree share a placement, which says what store holds each of
 * their objects. Its id is that of the first layer that the tree had.
 *
 * Only the I/O thread may call. Callbacks never run from within the call that
 * was given them.
 */
#ifndef ARRAY_ARRAY_H
#define ARRAY_ARRAY_H

#include "store/map_check.h"

struct array;
struct array_volume;

/* @store stays the caller's. */
struct array *array_new(struct store *store);
void array_free(struct array *array);

void array_stats(struct array *array, struct store_stats *stats);
/* For the caches of all the stores together. */
void array_set_memory(struct array *array, u64 memory);
void array_settle(struct array *array, bool reclaim, store_done_fn *done,
		  void *arg);

void array_compact(struct array *array, store_done_fn *done, void *arg);

int array_read_catalog(struct array *array,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg);
void array_commit(struct array *array, struct txn *txn, store_done_fn *done,
		  void *arg);

u64 array_new_layer(struct array *array);

struct array_volume *array_volume_open(struct array *array, u64 placement,
				       u32 order, const u64 *layers,
				       size_t count);
void array_volume_close(struct array_volume *volume);
void array_volume_restack(struct array_volume *volume, const u64 *layers,
			  size_t count);
void array_submit(struct array_volume *volume, struct io *io);

/* These are for the first so many @blocks of a layer with objects of @order. */
void array_pledge(struct array *array, u64 placement, u32 order, u64 layer,
		  u64 blocks);
void array_ask_pledge(struct array *array, u64 placement, u32 order, u64 layer,
		      u64 blocks, bool afresh, store_done_fn *done, void *arg);

void array_merge(struct array *array, u64 placement,
		 const struct layer_pair *pair, store_merged_fn *merged,
		 void *arg);
void array_cancel_merge(struct array *array);

void array_scan(struct array *array, u64 placement, struct layer_scan *scan,
		store_done_fn *done, void *arg);
void array_check_map(struct array *array, u64 placement,
		     struct map_check *check, store_done_fn *done, void *arg);

#endif
