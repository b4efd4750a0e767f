// SPDX-License-Identifier: GPL-2.0
/* Which shards move where, and the commits that make it so. */
#include <stdlib.h>
#include <string.h>
#include <urbd/stripe.h>

#include "array/mover.h"

static void next_chore(struct mover *mover);
static void consider(struct mover *mover);

static void end_chore(struct mover *mover)
{
	struct placement *placement = mover->placement;

	chase_stop(mover);
	if (!list_linked(&placement->chore))
		placement->restless = false;
	placement->cramped = false;
	requests_feed(mover->array, placement);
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
		relief_put_off(array, placement, &mover->relief);
	/* A relocation or a removal that began meanwhile has its own turn. */
	if (!mover->relieving) {
		placement->move_err = err;
		if (placement_stores(placement) & array->roll.leaving)
			removal_fail(array, err, why.text);
	}
	if (mover->failed) {
		end_chore(mover);
		return;
	}
	mover->failed = true;
	chase_stop(mover);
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

void mover_resume(void *arg, int err)
{
	struct mover *mover = arg;

	if (mover->array->stopping) {
		end_chore(mover);
	} else if (err) {
		give_up(mover, err);
	} else if (mover->copier && is_pointless(mover)) {
		chase_stop(mover);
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
	mover_resume(mover, trip->err);
}

void mover_ask(struct mover *mover, struct member *member, trip_fn *work,
	       void (*then)(struct mover *mover))
{
	mover->step = then;
	trip_send(&mover->trip, member, work, trip_returned);
}

static void timer_fired(struct timer *timer)
{
	mover_resume(container_of(timer, struct mover, timer), 0);
}

void mover_rest(struct mover *mover, u64 delay,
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
		chase_stop(mover);
	}
	mover_resume(mover, err);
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

void mover_swap(struct mover *mover)
{
	const struct spread *spread = &mover->placement->spread;
	const u32 shard = spread->spare_shard;

	mover->saved.homes[shard] = spread->spare_home;
	save(mover, shard, spread->homes[shard], consider);
}

static void await_reclaim(struct mover *mover);

/* An earlier spare of the same shard may still be on its way out. */
static void begin_copy(struct mover *mover)
{
	struct tree tree;

	if (member_stats(mover->to)->reclaiming) {
		mover_rest(mover, RECLAIM_POLL, await_reclaim);
		return;
	}
	if (pledges_of_shard(mover->placement, mover->saved.spare_shard) >
	    member_stats(mover->to)->avail) {
		give_up(mover, -ENOSPC);
		return;
	}
	tree = describe(mover);
	chase_start(mover, &tree);
	free(tree.layers);
}

static void await_reclaim(struct mover *mover)
{
	merge_interrupt(mover->array, mover->placement);
	mover_ask(mover, mover->to, trip_settle, begin_copy);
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
		relief_seek(mover->array, placement, relief, mover_resume,
			    mover);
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
	mover_ask(mover, member, trip_commit, forget_spare);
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
	mover_rest(mover, 0, consider);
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
