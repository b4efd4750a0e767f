// SPDX-License-Identifier: GPL-2.0
/* Room that is kept for layers: each store keeps it for its own objects. */
#include <stdlib.h>

#include "array/private.h"

struct promise {
	struct list link;
	u64 layer;
	struct urbd_layout layout;
	u64 blocks;
};

/* Striping can put the last blocks in any object of the last set. */
static u64 blocks_in(const struct promise *promise, const struct spread *spread,
		     u32 shard)
{
	const u32 shift = promise->layout.order - BLOCK_SHIFT;
	const u64 objects =
		ROUND_UP(DIV_ROUND_UP(promise->blocks, 1ULL << shift),
			 promise->layout.stripe_count);
	u64 own = 0;

	for (u32 slot = 0; slot < SLOTS; slot++) {
		if (spread->slots[slot] == shard)
			own += objects / SLOTS + (slot < objects % SLOTS);
	}
	return MIN(own << shift, promise->blocks);
}

struct asking {
	u32 pending;
	bool afresh;
	int err;
	store_done_fn *done;
	void *arg;
};

struct pledging {
	struct trip trip;
	u64 layer, blocks;
};

static void pledge(struct trip *trip)
{
	const struct pledging *own = container_of(trip, struct pledging, trip);
	const struct asking *asking = trip->data;
	struct store *store = trip->member->store;

	if (asking) {
		store_ask_pledge(store, own->layer, own->blocks, asking->afresh,
				 trip_end, trip);
	} else {
		store_pledge(store, own->layer, own->blocks);
		trip_end(trip, 0);
	}
}

static void answered(void *arg, int err)
{
	struct asking *asking = arg;

	asking->err = asking->err ?: err;
	if (--asking->pending)
		return;
	asking->done(asking->arg, asking->err);
	free(asking);
}

static void pledged(struct trip *trip)
{
	if (trip->data)
		answered(trip->data, trip->err);
	free(trip);
}

static void send_pledge(struct member *member, u64 layer, u64 blocks,
			struct asking *asking)
{
	struct pledging *own;

	if (!member)
		return;
	own = xzalloc(sizeof(*own));
	own->trip.data = asking;
	own->layer = layer;
	own->blocks = blocks;
	if (asking)
		asking->pending++;
	trip_send(&own->trip, member, pledge, pledged);
}

static void tell(struct array *array, const struct placement *placement,
		 const struct promise *promise, struct asking *asking)
{
	const struct spread *spread = &placement->spread;

	for (u32 shard = 0; shard < spread->nr_shards; shard++) {
		const u64 layer = shard_layer(promise->layer, shard);
		const u64 blocks = blocks_in(promise, spread, shard);

		send_pledge(shard_home(array, placement, shard), layer, blocks,
			    asking);
		if (array->tracked == placement && shard == spread->spare_shard)
			send_pledge(array->members[spread->spare_home], layer,
				    blocks, asking);
	}
}

static void set(struct array *array, struct placement *placement,
		const struct promise *wanted, struct asking *asking)
{
	struct promise *promise, *next;

	list_for_each_entry_safe(promise, next, &placement->promises, link) {
		if (promise->layer != wanted->layer)
			continue;
		list_del(&promise->link);
		free(promise);
	}
	if (wanted->blocks) {
		promise = xzalloc(sizeof(*promise));
		*promise = *wanted;
		list_add_tail(&placement->promises, &promise->link);
	}
	tell(array, placement, wanted, asking);
}

void array_pledge(struct array *array, u64 id, const struct urbd_layout *layout,
		  u64 layer, u64 blocks)
{
	const struct promise wanted = { .layer = layer,
					.layout = *layout,
					.blocks = blocks };
	struct placement *placement = placement_find(array, id);

	/* A placement takes its pledges with it. */
	if (placement)
		set(array, placement, &wanted, NULL);
}

void array_ask_pledge(struct array *array, u64 id,
		      const struct urbd_layout *layout, u64 layer, u64 blocks,
		      bool afresh, store_done_fn *done, void *arg)
{
	const struct promise wanted = { .layer = layer,
					.layout = *layout,
					.blocks = blocks };
	struct asking *asking = xzalloc(sizeof(*asking));

	*asking = (struct asking){
		.pending = 1, .afresh = afresh, .done = done, .arg = arg
	};
	set(array, placement_find(array, id), &wanted, asking);
	array_answer(array, 0, answered, asking);
}

u64 pledges_of_shard(const struct placement *placement, u32 shard)
{
	const struct spread *spread = &placement->spread;
	const struct promise *promise;
	u64 blocks = 0;

	list_for_each_entry(promise, &placement->promises, link)
		blocks += blocks_in(promise, spread, shard);
	return blocks * BLOCK_BYTES;
}

void pledges_tell_spare(struct array *array, const struct placement *placement,
			bool keep)
{
	const struct spread *spread = &placement->spread;
	const u32 shard = spread->spare_shard;
	const struct promise *promise;

	list_for_each_entry(promise, &placement->promises, link)
		send_pledge(array->members[spread->spare_home],
			    shard_layer(promise->layer, shard),
			    keep ? blocks_in(promise, spread, shard) : 0, NULL);
}

void pledges_end(struct array *array, struct placement *placement)
{
	struct promise *promise, *next;

	list_for_each_entry_safe(promise, next, &placement->promises, link) {
		promise->blocks = 0;
		tell(array, placement, promise, NULL);
		free(promise);
	}
}
