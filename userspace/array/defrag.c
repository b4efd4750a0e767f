// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "array/private.h"

struct visit {
	struct trip trip;
	struct layer_defrag *step;
	struct layer_defrag part;
	store_done_fn *done;
	void *arg;
	u64 layers[];
};

static void defrag_store(struct trip *trip)
{
	store_defrag(trip->member->store, trip->data, trip_end, trip);
}

static void returned(struct trip *trip)
{
	struct visit *visit = container_of(trip, struct visit, trip);

	visit->step->next = visit->part.next;
	visit->step->tally = visit->part.tally;
	visit->done(visit->arg, trip->err);
	free(visit);
}

u32 array_shards(struct array *array, u64 id)
{
	const struct placement *placement = placement_find(array, id);

	return placement ? placement->spread.nr_shards : 0;
}

void array_defrag(struct array *array, u64 id, u32 shard,
		  struct layer_defrag *step, store_done_fn *done, void *arg)
{
	struct member *member =
		shard_home(array, placement_find(array, id), shard);
	struct visit *visit;

	if (!member) {
		array_answer(array, -ENODEV, done, arg);
		return;
	}
	visit = xzalloc(sizeof(*visit) + step->count * sizeof(u64));
	visit->step = step;
	visit->part = *step;
	visit->part.layers = visit->layers;
	visit->done = done;
	visit->arg = arg;
	for (size_t i = 0; i < step->count; i++)
		visit->layers[i] = shard_layer(step->layers[i], shard);
	visit->trip.data = &visit->part;
	trip_send(&visit->trip, member, defrag_store, returned);
}
