// SPDX-License-Identifier: GPL-2.0
/*
 * Dropping layers on several stores. The catalog lists a doomed layer until all
 * of them have marked it, and marking one twice does no harm.
 */
#include <stdlib.h>

#include "array/private.h"

#define BATCH_LAYERS 256

static void end_batch(struct sweeper *sweeper)
{
	free(sweeper->batch.ids);
	sweeper->batch = (struct layer_set){ 0 };
	sweeper->running = false;
}

/* After a failure the next commit, or the next start, tries again. */
static void swept(struct round *round)
{
	struct array *array = container_of(round, struct array, sweeper.round);
	struct sweeper *sweeper = &array->sweeper;
	struct txn *txn = round->err ? NULL : txn_begin();

	txn_free(round->data);
	for (size_t i = 0; i < sweeper->batch.count; i++) {
		const u64 layer = sweeper->batch.ids[i];

		if (txn)
			delete_array_record(txn, ARRAY_DROP, layer);
		else
			layer_set_add(&sweeper->doomed, layer);
	}
	end_batch(sweeper);
	if (txn) {
		array_commit(array, txn, NULL, NULL);
		sweep_soon(array);
	}
}

static void pick_batch(struct array *array)
{
	struct layer_set *doomed = &array->sweeper.doomed;
	struct layer_set *batch = &array->sweeper.batch;

	for (size_t i = doomed->count; i-- && batch->count < BATCH_LAYERS;) {
		if (mover_holds(array, doomed->ids[i]))
			continue;
		layer_set_add(batch, doomed->ids[i]);
		doomed->ids[i] = doomed->ids[--doomed->count];
	}
}

static void start(struct task *task)
{
	struct array *array = container_of(task, struct array, sweeper.start);
	struct sweeper *sweeper = &array->sweeper;
	struct txn *txn;

	if (sweeper->running || array->stopping || array_degraded(array))
		return;
	pick_batch(array);
	if (!sweeper->batch.count)
		return;
	txn = txn_begin();
	for (size_t i = 0; i < sweeper->batch.count; i++) {
		for (u32 shard = 0; shard < array->roll.width; shard++)
			txn_drop_layer(
				txn, shard_layer(sweeper->batch.ids[i], shard));
	}
	sweeper->running = true;
	sweeper->round.data = txn;
	round_start(&sweeper->round, array, array->roll.listed, trip_commit);
}

void sweep_soon(struct array *array)
{
	if (array->sweeper.doomed.count)
		sched_defer(array->sched, &array->sweeper.start);
}

bool sweep_pending(const struct array *array)
{
	return array->sweeper.running ||
	       list_linked(&array->sweeper.start.link);
}

void sweep_init(struct array *array)
{
	array->sweeper.start.run = start;
	array->sweeper.round.done = swept;
}
