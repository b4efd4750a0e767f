// SPDX-License-Identifier: GPL-2.0
/*
 * A merge goes through the shards in turn. The first chooses the survivor. The
 * two layers read the same all along, so it may start again at any time.
 */
#include <stdlib.h>

#include "array/private.h"

static void store_merged(void *arg, int err, u64 survivor)
{
	struct merger *merger = arg;

	merger->trip.member->merge = NULL;
	merger->answer = survivor;
	trip_end(&merger->trip, err);
}

static void start_merge(struct trip *trip)
{
	struct merger *merger = container_of(trip, struct merger, trip);

	trip->member->merge = trip;
	store_merge(trip->member->store, &merger->sent, store_merged, merger);
}

static void cancel_merge(struct trip *trip)
{
	struct member *member = trip->member;
	struct trip *merge = member->merge;

	if (merge) {
		store_cancel_merge(member->store);
		member->merge = NULL;
		trip_end(merge, -ECANCELED);
	}
	trip_end(trip, 0);
}

static void end(struct merger *merger, int err)
{
	store_merged_fn *const merged = merger->merged;

	merger->merged = NULL;
	merged(merger->arg, err, merger->survivor ?: merger->pair.upper);
}

bool array_merge_held(struct array *array)
{
	const struct merger *merger = &array->merger;

	/* Rules 3 and 4. */
	return merger->merged &&
	       (array_degraded(array) ||
		merger->placement->spread.spare_home != NO_STORE);
}

static void advance(struct task *task);

static void returned(struct trip *trip)
{
	struct array *array = container_of(trip, struct array, merger.trip);
	struct merger *merger = &array->merger;

	merger->running = false;
	if (merger->interrupted || (trip->err && array_degraded(array))) {
		merge_resume(array);
	} else if (trip->err) {
		end(merger, trip->err);
	} else {
		merger->survivor = merger->answer & NO_LAYER;
		merger->shard++;
		advance(&merger->advance);
	}
}

static void send_merge(struct merger *merger, struct member *member)
{
	const struct layer_pair *pair = &merger->pair;

	merger->sent = (struct layer_pair){
		.lower = shard_layer(pair->lower, merger->shard),
		.upper = shard_layer(pair->upper, merger->shard),
		.lower_is_root = pair->lower_is_root,
		.upper_is_written = pair->upper_is_written ||
				    merger->survivor == pair->upper,
		.lower_must_survive = merger->survivor == pair->lower,
	};
	merger->running = true;
	merger->interrupted = false;
	trip_send(&merger->trip, member, start_merge, returned);
}

static void advance(struct task *task)
{
	struct array *array = container_of(task, struct array, merger.advance);
	struct merger *merger = &array->merger;

	if (!merger->merged || merger->running || array_merge_held(array))
		return;
	for (; merger->shard < merger->placement->spread.nr_shards;
	     merger->shard++) {
		struct member *member =
			shard_home(array, merger->placement, merger->shard);

		if (member) {
			send_merge(merger, member);
			return;
		}
	}
	end(merger, 0);
}

void merge_resume(struct array *array)
{
	sched_defer(array->sched, &array->merger.advance);
}

void merge_interrupt(struct array *array, const struct placement *placement)
{
	struct merger *merger = &array->merger;

	if (merger->placement != placement || !merger->running ||
	    merger->interrupted)
		return;
	merger->interrupted = true;
	trip_send(xzalloc(sizeof(struct trip)), merger->trip.member,
		  cancel_merge, trip_free);
}

void array_merge(struct array *array, u64 placement,
		 const struct layer_pair *pair, store_merged_fn *merged,
		 void *arg)
{
	struct merger *merger = &array->merger;

	assert(!merger->merged);
	merger->placement = placement_find(array, placement);
	merger->pair = *pair;
	merger->merged = merged;
	merger->arg = arg;
	merger->shard = 0;
	merger->survivor = 0;
	merge_resume(array);
}

void array_cancel_merge(struct array *array)
{
	array->merger.merged = NULL;
	merge_interrupt(array, array->merger.placement);
}

void merge_init(struct array *array)
{
	array->merger.advance.run = advance;
}
