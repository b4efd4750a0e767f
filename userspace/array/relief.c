// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "array/relief.h"

/* A store is crowded with less than one part in so many free. */
#define MARGIN_PART 16
/* Weighing reads a shard's whole index. */
#define WEIGHING_PAUSE (600 * SEC)

static u64 margin_of(const struct store_stats *stats)
{
	return stats->total / MARGIN_PART;
}

/* What it can take before it is crowded. So no shard goes to and fro. */
static u64 spare_room(struct member *member)
{
	const struct store_stats *stats = member_stats(member);

	return stats->metadata_full ?
		       0 :
		       stats->avail - MIN(stats->avail, margin_of(stats));
}

static u64 most_room(struct array *array, u64 stores)
{
	u64 most = 0;

	for_each_store(id, array_usable(array, stores) & array_present(array))
		most = MAX(most, spare_room(array->members[id]));
	return most;
}

static bool is_crowded(struct member *member)
{
	return member && !spare_room(member);
}

bool relief_is_needless(struct member *from)
{
	return spare_room(from) > margin_of(member_stats(from));
}

/* Thick images fill a store by design, and have their room. */
bool relief_may_help(struct array *array, const struct placement *placement)
{
	bool crowded = false;

	for_each_store(id, spread_stores(&placement->spread))
		crowded |= is_crowded(array->members[id]);
	return crowded && list_empty(&placement->promises) &&
	       most_room(array, ALL_STORES);
}

static void put_off(struct array *array, struct placement *placement, u64 room)
{
	placement->too_little = room + room / MARGIN_PART;
	placement->too_little_until = sched_now(array->sched) + WEIGHING_PAUSE;
}

/* The room that the spare takes is about to come back, and is no news. */
void relief_put_off(struct array *array, struct placement *placement,
		    const struct relief *relief)
{
	put_off(array, placement,
		MAX(relief->room, most_room(array, ALL_STORES)));
}

struct weighing {
	struct array *array;
	struct placement *placement;
	struct relief *relief;
	store_done_fn *done;
	void *arg;

	struct tree tree;
	u64 room;
	u64 bytes;
	size_t started; /* layers */
	u64 layer;
	struct trip trip;
	struct layer_scan scan;
};

static void finish(struct weighing *own, int err)
{
	own->done(own->arg, err);
	free(own->tree.layers);
	free(own);
}

static void conclude(struct weighing *own)
{
	struct array *array = own->array;

	for_each_store(id, own->tree.stores) {
		if (most_room(array, store_bit(id)) > own->bytes)
			own->relief->stores |= store_bit(id);
	}
	own->relief->room = own->room;
	if (!own->relief->stores)
		put_off(array, own->placement, own->room);
	finish(own, 0);
}

static void weigh(struct trip *trip)
{
	struct weighing *own = container_of(trip, struct weighing, trip);
	struct layer_scan *scan = &own->scan;

	if (trip->err || own->array->stopping) {
		finish(own, trip->err);
		return;
	}
	for (size_t i = 0; i < scan->nr_words; i++)
		own->bytes += __builtin_popcountll(scan->words[i].present) *
			      BLOCK_BYTES;
	if (scan->next == scan->end && own->started < own->tree.count) {
		own->layer = shard_layer(own->tree.layers[own->started++],
					 own->relief->shard);
		scan->next = 0;
		scan->end = LAYER_BLOCKS;
	}
	if (scan->next == scan->end || own->bytes >= own->room)
		conclude(own);
	else
		trip_send(trip, trip->member, trip_scan, weigh);
}

static bool was_too_little(const struct weighing *own)
{
	return own->room <= own->placement->too_little &&
	       sched_now(own->array->sched) < own->placement->too_little_until;
}

static void refreshed(void *arg, int err)
{
	struct weighing *own = arg;
	struct array *array = own->array;
	struct placement *placement = own->placement;
	struct member *home = shard_home(array, placement, own->relief->shard);

	if (!array->stopping && is_crowded(home)) {
		array->tenant->describe(array->tenant, placement->id,
					&own->tree);
		own->room = most_room(array, own->tree.stores);
	}
	if (!own->room || was_too_little(own)) {
		finish(own, 0);
		return;
	}
	own->bytes = pledges_of_shard(placement, own->relief->shard);
	own->scan.layers = &own->layer;
	own->scan.count = own->scan.depth = 1;
	own->trip.data = &own->scan;
	trip_send(&own->trip, home, trip_settle, weigh);
}

void relief_seek(struct array *array, struct placement *placement,
		 struct relief *relief, store_done_fn *done, void *arg)
{
	struct weighing *own = xzalloc(sizeof(*own));

	own->array = array;
	own->placement = placement;
	own->relief = relief;
	own->done = done;
	own->arg = arg;
	relief->shard = relief->next++;
	relief->stores = 0;
	array_refresh(array, refreshed, own);
}
