// SPDX-License-Identifier: GPL-2.0
/*
 * Moving shards to other stores, one at a time, by rule 4. The mover copies
 * each layer, and again whatever is written meanwhile. Writes wait when it lags
 * too far, and all requests wait while it catches up for the last time.
 */
#include <stdlib.h>
#include <string.h>
#include <urbd/stripe.h>

#include "array/copy.h"
#include "array/relief.h"
#include "base/grow.h"

#define MAX_LAG 256 /* writes */

struct stretches {
	struct stretch *items;
	size_t count;
};

struct mover {
	struct array *array;
	struct list chores; /* placements */
	/* What comes next, unless what it waits for fails. */
	void (*step)(struct mover *mover);
	struct timer timer;
	struct trip trip;

	struct placement *placement;
	bool failed; /* so that only its spare is left to drop */
	struct relief relief;
	bool relieving; /* that is what the shard at hand moves for */
	struct spread saved;
	struct member *from, *to;
	struct copier *copier;
	u32 order;
	struct layer_set layers; /* that it copies, or has seen written */
	size_t nr_old, started; /* those that there were at first */
	struct stretch bulk;
	struct stretches written, batch;
	bool lag_is_next, pausing, draining;
	u64 start_bytes;
};

static void next_chore(struct mover *mover);
static void consider(struct mover *mover);

static void stop_tracking(struct mover *mover)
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
	volumes_unpark(array);
	sweep_soon(array);
}

static void end_chore(struct mover *mover)
{
	struct placement *placement = mover->placement;

	stop_tracking(mover);
	if (!list_linked(&placement->chore))
		placement->restless = false;
	placement->cramped = false;
	volumes_feed(mover->array, placement);
	mover->placement = NULL;
	array_release(mover->array, placement->id);
	merge_resume(mover->array);
	next_chore(mover);
}

static const char *advice(int err)
{
	if (err == -ENOSPC)
		return "the stores that it may use lack room: trim or remove images, or add or grow a store";
	if (err == -ENODEV)
		return "its pool has no other store: see 'urbd pool stores'";
	return "see 'urbd health' and 'urbd scrub'";
}

static void give_up(struct mover *mover, int err)
{
	struct placement *placement = mover->placement;
	struct array *array = mover->array;
	struct error why;

	fail(&why, err, "cannot move an image's data: %s; %s", strerror(-err),
	     advice(err));
	report(REPORT_WARNING, "%s", why.text);
	if (placement->cramped)
		relief_put_off(array, placement);
	placement->move_err = err;
	if (placement_stores(placement) & array->roll.leaving)
		removal_fail(array, err, why.text);
	if (mover->failed) {
		end_chore(mover);
		return;
	}
	mover->failed = true;
	stop_tracking(mover);
	consider(mover);
}

static bool is_misplaced(const struct mover *mover, u32 shard, u64 stores)
{
	const struct placement *placement = mover->placement;
	const u64 home = store_bit(placement->spread.homes[shard]);

	return shard_home(mover->array, placement, shard) &&
	       ((home & mover->array->roll.leaving) ||
		(placement->restless && !(home & stores)));
}

/* Its images may have gone, or the store may be kept after all. */
static bool is_pointless(const struct mover *mover)
{
	const struct placement *placement = mover->placement;

	if (placement->users == 1)
		return true;
	return mover->relieving ?
		       relief_is_needless(mover->from) :
		       !is_misplaced(mover, placement->spread.spare_shard, 0);
}

static void resume(void *arg, int err)
{
	struct mover *mover = arg;

	if (mover->array->stopping) {
		end_chore(mover);
	} else if (err) {
		give_up(mover, err);
	} else if (mover->copier && is_pointless(mover)) {
		stop_tracking(mover);
		consider(mover);
	} else {
		mover->step(mover);
	}
}

static void trip_returned(struct trip *trip)
{
	struct mover *mover = container_of(trip, struct mover, trip);

	if (trip->data)
		txn_free(trip->data);
	trip->data = NULL;
	resume(mover, trip->err);
}

static void ask(struct mover *mover, struct member *member, trip_fn *work,
		void (*then)(struct mover *mover))
{
	mover->step = then;
	trip_send(&mover->trip, member, work, trip_returned);
}

static void timer_fired(struct timer *timer)
{
	resume(container_of(timer, struct mover, timer), 0);
}

static void rest(struct mover *mover, u64 delay,
		 void (*then)(struct mover *mover))
{
	mover->step = then;
	sched_timer(mover->array->sched, &mover->timer, delay);
}

static void spread_saved(void *arg, int err)
{
	struct mover *mover = arg;
	struct placement *placement = mover->placement;
	const u32 shard = mover->saved.spare_shard;
	const u8 old_home = placement->spread.homes[shard];

	if (!err) {
		placement->spread = mover->saved;
		placement->saved = true;
	}
	if (placement->spread.homes[shard] != old_home) {
		placement->moves++;
		volumes_follow(placement, shard);
		stop_tracking(mover);
	}
	resume(mover, err);
}

static void save(struct mover *mover, u32 spare_shard, u8 spare_home,
		 void (*then)(struct mover *mover))
{
	struct txn *txn = txn_begin();

	mover->saved.spare_shard = spare_shard;
	mover->saved.spare_home = spare_home;
	mover->step = then;
	put_spread(txn, mover->placement->id, &mover->saved);
	array_commit(mover->array, txn, spread_saved, mover);
}

static struct tree describe(const struct mover *mover)
{
	struct array_tenant *tenant = mover->array->tenant;
	struct tree tree = { 0 };

	tenant->describe(tenant, mover->placement->id, &tree);
	return tree;
}

static void swap(struct mover *mover)
{
	const struct spread *spread = &mover->placement->spread;
	const u32 shard = spread->spare_shard;

	mover->saved.homes[shard] = spread->spare_home;
	save(mover, shard, spread->homes[shard], consider);
}

static void copy(struct mover *mover);

static void copy_stretch(struct mover *mover, struct stretch *stretch)
{
	mover->step = copy;
	copier_step(mover->copier, stretch, resume, mover);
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
		volumes_unpark(mover->array);
	ask(mover, mover->from, trip_settle, copy);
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
		ask(mover, mover->to, trip_settle, swap);
	} else {
		mover->lag_is_next = true;
		copy_stretch(mover, bulk);
	}
}

static void await_reclaim(struct mover *mover);

/* An earlier spare of the same shard may still be on its way out. */
static void begin_copy(struct mover *mover)
{
	struct array *array = mover->array;
	struct tree tree;

	if (member_stats(mover->to)->reclaiming) {
		rest(mover, RECLAIM_POLL, await_reclaim);
		return;
	}
	if (pledges_of_shard(mover->placement, mover->saved.spare_shard) >
	    member_stats(mover->to)->avail) {
		give_up(mover, -ENOSPC);
		return;
	}
	pledges_tell_spare(array, mover->placement, true);
	tree = describe(mover);
	for (size_t i = 0; i < tree.count; i++)
		layer_set_add(&mover->layers, tree.layers[i]);
	free(tree.layers);
	mover->nr_old = tree.count;
	mover->started = 0;
	mover->bulk = (struct stretch){ 0 };
	mover->copier = copier_new(mover->from, mover->to, tree.order,
				   &array->moved_bytes);
	mover->order = tree.order;
	array->tracked = mover->placement;
	ask(mover, mover->from, trip_settle, copy);
}

static void await_reclaim(struct mover *mover)
{
	merge_interrupt(mover->array, mover->placement);
	ask(mover, mover->to, trip_settle, begin_copy);
}

/* The one with the most room for each shard of this tree that it would have. */
static int pick_home(const struct mover *mover, u64 stores)
{
	const struct spread *spread = &mover->placement->spread;
	int best = -ENODEV;
	u64 most = 0;

	for_each_store(id, stores & array_present(mover->array)) {
		u64 room = member_stats(mover->array->members[id])->avail;
		u32 shards = 1;

		for (u32 i = 0; i < spread->nr_shards; i++)
			shards += spread->homes[i] == id;
		room /= shards;
		if (room >= most) {
			most = room;
			best = (int)id;
		}
	}
	return best;
}

static void begin_move(struct mover *mover, u32 shard, u64 stores)
{
	struct array *array = mover->array;
	const int home = pick_home(mover, stores);

	if (home < 0) {
		give_up(mover, home);
		return;
	}
	mover->from = shard_home(array, mover->placement, shard);
	mover->to = array->members[home];
	save(mover, shard, home, await_reclaim);
}

static void seek_relief(struct mover *mover, u64 stores)
{
	struct placement *placement = mover->placement;
	struct relief *relief = &mover->relief;

	stores &= relief->stores;
	relief->stores = 0;
	if (stores) {
		report(REPORT_INFO,
		       "%s is nearly full, so an image's data moves to another store",
		       shard_home(mover->array, placement, relief->shard)
			       ->path);
		mover->relieving = true;
		begin_move(mover, relief->shard, stores);
	} else if (placement->cramped &&
		   relief->next < placement->spread.nr_shards) {
		mover->step = consider;
		relief_seek(mover->array, placement, relief, resume, mover);
	} else {
		end_chore(mover);
	}
}

static void forget_spare(struct mover *mover)
{
	save(mover, 0, NO_STORE, consider);
}

static void drop_spare(struct mover *mover, const struct tree *tree)
{
	const struct spread *spread = &mover->placement->spread;
	struct member *member = mover->array->members[spread->spare_home];
	struct txn *txn;

	if (!member) {
		forget_spare(mover);
		return;
	}
	txn = txn_begin();
	for (size_t i = 0; i < tree->count; i++)
		txn_drop_layer(
			txn, shard_layer(tree->layers[i], spread->spare_shard));
	mover->trip.data = txn;
	ask(mover, member, trip_commit, forget_spare);
}

static void consider(struct mover *mover)
{
	const struct spread *spread = &mover->placement->spread;
	const struct tree tree = describe(mover);
	const u64 stores = array_usable(mover->array, tree.stores);
	u32 shard = 0;

	mover->saved = *spread;
	mover->relieving = false;
	while (shard < spread->nr_shards && !is_misplaced(mover, shard, stores))
		shard++;
	/* Which copy is the spare is in doubt until all stores agree. */
	if (array_degraded(mover->array)) {
		mover->failed = true;
		give_up(mover, -EROFS);
	} else if (spread->spare_home != NO_STORE) {
		drop_spare(mover, &tree);
	} else if (!tree.count || mover->failed) {
		end_chore(mover);
	} else if (shard < spread->nr_shards) {
		mover->relief.stores = 0;
		begin_move(mover, shard, stores);
	} else {
		seek_relief(mover, stores);
	}
	free(tree.layers);
}

static void next_chore(struct mover *mover)
{
	struct array *array = mover->array;

	if (mover->placement || array->stopping || !array->tenant)
		return;
	mover->placement = list_pop(&mover->chores, struct placement, chore);
	if (!mover->placement) {
		removal_advance(array);
		return;
	}
	mover->placement->users++;
	mover->failed = false;
	mover->relief = (struct relief){ 0 };
	mover->start_bytes = array->moved_bytes;
	rest(mover, 0, consider);
}

static void add_chore(struct mover *mover, struct placement *placement)
{
	if (!list_linked(&placement->chore))
		list_add_tail(&mover->chores, &placement->chore);
}

void mover_review(struct array *array)
{
	struct placement *placement;

	if (array_degraded(array))
		return;
	list_for_each_entry(placement, &array->placements, link) {
		if (placement->users &&
		    (placement->spread.spare_home != NO_STORE ||
		     (placement_stores(placement) & array->roll.leaving)))
			add_chore(array->mover, placement);
	}
	next_chore(array->mover);
}

bool mover_relieve(struct array *array, struct placement *placement)
{
	struct mover *mover = array->mover;

	if (powerof2(array->roll.listed) || array->stopping ||
	    array_degraded(array))
		return false;
	placement->cramped = true;
	if (mover->placement == placement)
		return true;
	/* Ahead of the others, since writes may be waiting. */
	if (list_linked(&placement->chore))
		list_del(&placement->chore);
	list_add_tail(mover->chores.next, &placement->chore);
	next_chore(array->mover);
	return true;
}

void array_relocate(struct array *array, u64 id)
{
	struct placement *placement = placement_find(array, id);

	if (placement->restless || !array->joined)
		return;
	placement->restless = true;
	placement->move_err = 0;
	add_chore(array->mover, placement);
	next_chore(array->mover);
}

int array_relocation(struct array *array, u64 id, u64 *bytes)
{
	const struct placement *placement = placement_find(array, id);
	const struct mover *mover = array->mover;

	*bytes = mover->placement == placement ?
			 array->moved_bytes - mover->start_bytes :
			 0;
	return placement->restless ? -EINPROGRESS : placement->move_err;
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
		rest(mover, 0, copy);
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

bool mover_busy(const struct array *array)
{
	return array->mover->placement;
}

void mover_init(struct array *array)
{
	array->mover = xzalloc(sizeof(*array->mover));
	array->mover->array = array;
	array->mover->timer.fire = timer_fired;
	list_init(&array->mover->chores);
}

void mover_free(struct array *array)
{
	free(array->mover->layers.ids);
	free(array->mover->written.items);
	free(array->mover->batch.items);
	free(array->mover);
}
