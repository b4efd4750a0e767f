// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "array/array.h"

struct array {
	struct store *store;
};

struct array *array_new(struct store *store)
{
	struct array *array = xzalloc(sizeof(*array));

	array->store = store;
	return array;
}

void array_free(struct array *array)
{
	free(array);
}

void array_stats(struct array *array, struct store_stats *stats)
{
	store_stats(array->store, stats);
}

void array_set_memory(struct array *array, u64 memory)
{
	store_set_memory(array->store, memory);
}

void array_settle(struct array *array, bool reclaim, store_done_fn *done,
		  void *arg)
{
	store_settle(array->store, reclaim, done, arg);
}

void array_compact(struct array *array, store_done_fn *done, void *arg)
{
	store_compact(array->store, done, arg);
}

int array_read_catalog(struct array *array,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg)
{
	return store_read_catalog(array->store, visit, arg);
}

void array_commit(struct array *array, struct txn *txn, store_done_fn *done,
		  void *arg)
{
	store_commit(array->store, txn, done, arg);
}

u64 array_new_layer(struct array *array)
{
	return store_new_layer(array->store);
}

struct array_volume *array_volume_open(struct array *array, u64 placement,
				       u32 order, const u64 *layers,
				       size_t count)
{
	return (void *)volume_open(array->store, order, layers, count);
}

void array_volume_close(struct array_volume *volume)
{
	volume_close((void *)volume);
}

void array_volume_restack(struct array_volume *volume, const u64 *layers,
			  size_t count)
{
	volume_restack((void *)volume, layers, count);
}

void array_submit(struct array_volume *volume, struct io *io)
{
	volume_submit((void *)volume, io);
}

void array_merge(struct array *array, u64 placement,
		 const struct layer_pair *pair, store_merged_fn *merged,
		 void *arg)
{
	store_merge(array->store, pair, merged, arg);
}

void array_cancel_merge(struct array *array)
{
	store_cancel_merge(array->store);
}

void array_scan(struct array *array, u64 placement, struct layer_scan *scan,
		store_done_fn *done, void *arg)
{
	store_scan(array->store, scan, done, arg);
}

void array_check_map(struct array *array, u64 placement,
		     struct map_check *check, store_done_fn *done, void *arg)
{
	store_check_map(array->store, check, done, arg);
}

void array_pledge(struct array *array, u64 placement, u32 order, u64 layer,
		  u64 blocks)
{
	store_pledge(array->store, layer, blocks);
}

void array_ask_pledge(struct array *array, u64 placement, u32 order, u64 layer,
		      u64 blocks, bool afresh, store_done_fn *done, void *arg)
{
	store_ask_pledge(array->store, layer, blocks, afresh, done, arg);
}
