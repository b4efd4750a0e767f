// SPDX-License-Identifier: GPL-2.0
/*
 * Filling a spare while its tree is in use: each layer is copied, and again
 * whatever is written meanwhile. Writes wait when that lags too far, and all
 * requests wait while it catches up for the last time.
 */
#include "array/mover.h"
#include "base/grow.h"

#define MAX_LAG 256 /* writes */

static void copy(struct mover *mover);

static void copy_stretch(struct mover *mover, struct stretch *stretch)
{
	mover->step = copy;
	copier_step(mover->copier, stretch, mover_resume, mover);
}

/* They go in order, so the batch is kept from last to first. */
static void take_batch(struct mover *mover)
{
	const struct stretches empty = mover->batch;
	struct stretch *items = mover->written.items;

	for (size_t i = 0, j = mover->written.count - 1; i < j; i++, j--) {
		const struct stretch first = items[i];

		items[i] = items[j];
		items[j] = first;
	}
	mover->batch = mover->written;
	mover->written = empty;
	mover->lag_is_next = false;
	if (!mover->pausing)
		requests_unpark(mover->array);
	mover_ask(mover, mover->from, trip_settle, copy);
}

static void copy(struct mover *mover)
{
	struct stretches *batch = &mover->batch;
	struct stretch *bulk = &mover->bulk;

	while (batch->count && batch->items[batch->count - 1].next ==
				       batch->items[batch->count - 1].end)
		batch->count--;
	if (bulk->next == bulk->end && mover->started < mover->nr_old)
		*bulk = (struct stretch){
			.layer =
				shard_layer(mover->layers.ids[mover->started++],
					    mover->saved.spare_shard),
			.end = LAYER_BLOCKS,
		};
	mover->pausing |= bulk->next == bulk->end && !batch->count;
	if (batch->count) {
		copy_stretch(mover, &batch->items[batch->count - 1]);
	} else if (mover->pausing && mover->placement->in_flight) {
		mover->step = copy;
		mover->draining = true;
	} else if (mover->written.count &&
		   (mover->lag_is_next || mover->pausing)) {
		take_batch(mover);
	} else if (mover->pausing) {
		mover_ask(mover, mover->to, trip_settle, mover_swap);
	} else {
		mover->lag_is_next = true;
		copy_stretch(mover, bulk);
	}
}

void chase_start(struct mover *mover, const struct tree *tree)
{
	struct array *array = mover->array;

	pledges_tell_spare(array, mover->placement, true);
	for (size_t i = 0; i < tree->count; i++)
		layer_set_add(&mover->layers, tree->layers[i]);
	mover->nr_old = tree->count;
	mover->started = 0;
	mover->bulk = (struct stretch){ 0 };
	mover->copier = copier_new(mover->from, mover->to, tree->order,
				   &array->moved_bytes);
	mover->order = tree->order;
	array->tracked = mover->placement;
	mover_ask(mover, mover->from, trip_settle, copy);
}

void chase_stop(struct mover *mover)
{
	struct array *array = mover->array;

	if (array->tracked)
		pledges_tell_spare(array, array->tracked, false);
	array->tracked = NULL;
	if (mover->copier)
		copier_free(mover->copier);
	mover->copier = NULL;
	mover->pausing = mover->draining = false;
	mover->layers.count = mover->written.count = mover->batch.count = 0;
	requests_unpark(array);
	sweep_soon(array);
}

bool mover_holds(const struct array *array, u64 layer)
{
	const struct layer_set *layers = &array->mover->layers;

	for (size_t i = layers->count; i--;) {
		if (layers->ids[i] == layer)
			return true;
	}
	return false;
}

bool mover_admits(const struct array *array, const struct io *io)
{
	const struct mover *mover = array->mover;

	return !mover->pausing && (mover->written.count < MAX_LAG ||
				   (io->op != IO_WRITE && io->op != IO_ZERO));
}

static void add_stretch(struct stretches *list, struct stretch stretch)
{
	list->items = room_for_one(list->items, list->count, sizeof(stretch));
	list->items[list->count++] = stretch;
}

void mover_note(struct array *array, const struct io *io, u64 shards,
		const u64 *layers, size_t count, int err)
{
	struct mover *mover = array->mover;
	const u32 shard = mover->saved.spare_shard;
	const u64 start = (io->object << mover->order) + io->offset;
	struct stretch stretch = {
		.kind = STRETCH_CHANGED,
		.layer = shard_layer(layers[0], shard),
		.next = start / BLOCK_BYTES,
		.end = DIV_ROUND_UP(start + io->length, BLOCK_BYTES),
	};

	if (mover->draining && !mover->placement->in_flight) {
		mover->draining = false;
		mover_rest(mover, 0, copy);
	}
	if ((io->op != IO_WRITE && io->op != IO_ZERO) || !(shards >> shard & 1))
		return;
	if (io->op == IO_WRITE && !err && powerof2(shards))
		stretch.kind =
			count > 1 ? STRETCH_WRITTEN : STRETCH_WRITTEN_AT_ROOT;
	if (!mover_holds(array, layers[0]))
		layer_set_add(&mover->layers, layers[0]);
	add_stretch(&mover->written, stretch);
}
