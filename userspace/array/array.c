// SPDX-License-Identifier: GPL-2.0
/* The calls that go to every store, and the figures that come back. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"
#include "base/grow.h"

struct array *array_new(struct array_host *host)
{
	struct array *array = xzalloc(sizeof(*array));

	array->host = host;
	array->sched = host->sched;
	array->memory = host->config.memory;
	list_init(&array->placements);
	list_init(&array->spare_legs);
	list_init(&array->parked);
	ledger_init(array);
	sweep_init(array);
	merge_init(array);
	mover_init(array);
	return array;
}

void array_free(struct array *array)
{
	task_cancel(&array->ledger.start);
	task_cancel(&array->sweeper.start);
	task_cancel(&array->merger.advance);
	mover_free(array);
	placements_free(array);
	legs_free(array);
	free(array->sweeper.doomed.ids);
	roll_clear(&array->roll);
	for (u32 id = 0; id < STORE_IDS; id++)
		free(array->absences[id]);
	free(array);
}

void layer_set_add(struct layer_set *set, u64 layer)
{
	set->ids = room_for_one(set->ids, set->count, sizeof(u64));
	set->ids[set->count++] = layer;
}

u64 array_stores(const struct array *array)
{
	return array->roll.listed | array->parting.store;
}

int array_find(const struct array *array, const u8 uuid[16])
{
	return roll_find(&array->roll, uuid);
}

u64 array_present(const struct array *array)
{
	u64 stores = 0;

	for_each_store(id, array->roll.listed)
		stores |= array->members[id] ? store_bit(id) : 0;
	return stores;
}

u64 array_healthy(struct array *array)
{
	u64 stores = 0;

	for_each_store(id, array_present(array)) {
		struct member *member = array->members[id];

		if (!member->behind && !member_stats(member)->failure)
			stores |= store_bit(id);
	}
	return stores;
}

bool array_degraded(struct array *array)
{
	return array->joined && array_healthy(array) != array->roll.listed;
}

int array_explain_refusal(struct array *array, struct error *error)
{
	for_each_store(id, array->roll.listed & ~array_healthy(array))
		return fail(
			error, -EROFS,
			"nothing can be created, removed or altered while the store %s %s: see 'urbd health'",
			array->roll.stores[id].path,
			array->members[id] ? "takes no writes" : "is missing");
	return fail(error, -EROFS, "a store was missing: try again");
}

u64 array_new_layer(struct array *array)
{
	if (!array->joined)
		array->roll.last_layer =
			store_new_layer(array->members[0]->store) - 1;
	return ++array->roll.last_layer;
}

struct round_trip {
	struct trip trip;
	struct round *round;
	u32 id;
};

static void round_returned(struct trip *trip)
{
	struct round_trip *own = container_of(trip, struct round_trip, trip);
	struct round *round = own->round;

	round->err = round->err ?: trip->err;
	round->failed |= trip->err ? store_bit(own->id) : 0;
	round->refused |= trip->err == -ENOSPC ? store_bit(own->id) : 0;
	free(own);
	if (!--round->pending)
		round->done(round);
}

static void round_was_empty(struct task *task)
{
	struct round *round = container_of(task, struct round, task);

	round->done(round);
}

void round_start(struct round *round, struct array *array, u64 stores,
		 trip_fn *work)
{
	round->err = 0;
	round->failed = round->refused = 0;
	round->pending = __builtin_popcountll(stores);
	round->task.run = round_was_empty;
	if (!stores)
		sched_defer(array->sched, &round->task);
	for_each_store(id, stores) {
		struct round_trip *own = xzalloc(sizeof(*own));

		own->trip.data = round->data;
		own->round = round;
		own->id = id;
		trip_send(&own->trip, array->members[id], work, round_returned);
	}
}

struct call_to_all {
	struct round round;
	struct array *array;
	struct timer again;
	u64 number;
	struct error *error;
	int err;
	store_done_fn *done;
	void *arg;
};

static void call_ended(struct round *round)
{
	struct call_to_all *call = round->data;

	call->array->calls--;
	if (call->done)
		call->done(call->arg, call->err ?: round->err);
	free(call);
}

static struct call_to_all *call_new(struct array *array, store_done_fn *done,
				    void *arg)
{
	struct call_to_all *call = xzalloc(sizeof(*call));

	call->round.data = call;
	call->round.done = call_ended;
	call->array = array;
	call->done = done;
	call->arg = arg;
	array->calls++;
	return call;
}

static void call_all(struct call_to_all *call, trip_fn *work)
{
	round_start(&call->round, call->array, array_present(call->array),
		    work);
}

void array_answer(struct array *array, int err, store_done_fn *done, void *arg)
{
	struct call_to_all *call = call_new(array, done, arg);

	call->err = err;
	round_start(&call->round, array, 0, NULL);
}

void array_refresh(struct array *array, store_done_fn *done, void *arg)
{
	call_all(call_new(array, done, arg), trip_nothing);
}

static void compact(struct trip *trip)
{
	store_compact(trip->member->store, trip_end, trip);
}

void array_compact(struct array *array, store_done_fn *done, void *arg)
{
	call_all(call_new(array, done, arg), compact);
}

static void set_memory(struct trip *trip)
{
	const struct call_to_all *call = trip->data;

	store_set_memory(trip->member->store, call->number);
	trip_end(trip, 0);
}

void array_share_memory(struct array *array)
{
	struct call_to_all *call = call_new(array, NULL, NULL);

	call->number =
		array->memory / __builtin_popcountll(array_present(array));
	call_all(call, set_memory);
}

void array_set_memory(struct array *array, u64 bytes)
{
	array->memory = MIN(bytes, array->host->config.memory);
	array_share_memory(array);
}

static void grow(struct trip *trip)
{
	const struct call_to_all *call = trip->data;

	store_grow(trip->member->store, call->number, call->error, trip_end,
		   trip);
}

void array_grow(struct array *array, u32 id, u64 size, struct error *error,
		store_done_fn *done, void *arg)
{
	struct call_to_all *call = call_new(array, done, arg);

	call->number = size;
	call->error = error;
	if (!array->members[id])
		call->err = fail(error, -ENODEV, "the store %s is missing",
				 array->roll.stores[id].path);
	round_start(&call->round, array, call->err ? 0 : store_bit(id), grow);
}

static bool is_reclaiming(struct array *array)
{
	bool reclaiming = sweep_pending(array);

	for_each_store(id, array_present(array))
		reclaiming |= member_stats(array->members[id])->reclaiming;
	return reclaiming;
}

static void settle_again(struct timer *timer)
{
	call_all(container_of(timer, struct call_to_all, again), trip_settle);
}

static void settled_once(struct round *round)
{
	struct call_to_all *call = round->data;
	struct array *array = call->array;

	if (!round->err && !array->stopping && is_reclaiming(array))
		sched_timer(array->sched, &call->again, RECLAIM_POLL);
	else
		call_ended(round);
}

void array_settle(struct array *array, bool reclaim, store_done_fn *done,
		  void *arg)
{
	struct call_to_all *call = call_new(array, done, arg);

	call->again.fire = settle_again;
	if (reclaim)
		call->round.done = settled_once;
	call_all(call, trip_settle);
}

/* For structs that hold nothing but figures. */
static void add_figures(void *sum, const void *part, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(u64); i++)
		((u64 *)sum)[i] += ((const u64 *)part)[i];
}

static void add_stats(struct store_stats *sum, const struct store_stats *part)
{
	sum->total += part->total;
	sum->data += part->data;
	sum->metadata += part->metadata;
	sum->reserve += part->reserve;
	sum->avail += part->avail;
	sum->pledged += part->pledged;
	sum->metadata_used += part->metadata_used;
	sum->metadata_full |= part->metadata_full;
	sum->reclaiming |= part->reclaiming;
	sum->read_retries += part->read_retries;
	sum->bad_reads += part->bad_reads;
	sum->checkpoints += part->checkpoints;
	sum->index_bytes += part->index_bytes;
	add_figures(&sum->kv, &part->kv, sizeof(sum->kv));
	add_figures(&sum->lifetime, &part->lifetime, sizeof(sum->lifetime));
	sum->failure = sum->failure ?: part->failure;
}

void array_stats(struct array *array, struct store_stats *stats)
{
	*stats = (struct store_stats){
		.reclaiming = sweep_pending(array),
		.bad_reads = array->bad_reads,
		.read_retries = array->read_retries,
	};
	memcpy(stats->uuid, array->roll.uuid, sizeof(stats->uuid));
	for_each_store(id, array_present(array)) {
		add_stats(stats, member_stats(array->members[id]));
		member_refresh(array->members[id]);
	}
}

void array_view(struct array *array, u32 id, struct store_view *view)
{
	struct member *member = array->members[id];

	if (array->parting.store == store_bit(id)) {
		*view = (struct store_view){ .path = array->parting.path,
					     .leaving = true,
					     .stats = array->parting.stats };
		return;
	}
	*view = (struct store_view){
		.path = array->roll.stores[id].path,
		.absence = array->absences[id],
		.leaving = array->roll.leaving & store_bit(id),
	};
	if (member)
		view->stats = *member_stats(member);
	if (member && member->behind && !view->stats.failure)
		view->stats.failure =
			"a store's copy of the catalog could not be written: see the log, and restart urbdd";
	memcpy(view->stats.uuid, array->roll.stores[id].uuid, 16);
}
