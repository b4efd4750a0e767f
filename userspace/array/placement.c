// SPDX-License-Identifier: GPL-2.0
/* Choosing where a tree's objects go, and keeping track of that. */
#include <search.h>
#include <stdlib.h>

#include "array/private.h"

/* Coarse, so that stores with nearly the same room take strict turns. */
#define MAX_WEIGHT 8

static int by_id(const void *one, const void *other)
{
	const u64 a = ((const struct placement *)one)->id;
	const u64 b = ((const struct placement *)other)->id;

	return (a > b) - (a < b);
}

struct placement *placement_find(const struct array *array, u64 id)
{
	const struct placement wanted = { .id = id };
	struct placement *const *found = tfind(&wanted, &array->by_id, by_id);

	return found ? *found : NULL;
}

struct placement *placement_add(struct array *array, u64 id,
				const struct spread *spread, bool saved)
{
	struct placement *placement = xzalloc(sizeof(*placement));

	placement->id = id;
	placement->saved = saved;
	placement->spread = *spread;
	list_init(&placement->volumes);
	list_init(&placement->promises);
	list_init(&placement->starved);
	list_add_tail(&array->placements, &placement->link);
	if (!tsearch(placement, &array->by_id, by_id))
		abort();
	return placement;
}

/* A record that stays behind is forgotten at the next start. */
static void placement_forget(struct array *array, struct placement *placement)
{
	if (placement->saved) {
		struct txn *txn = txn_begin();

		delete_array_record(txn, ARRAY_SPREAD, placement->id);
		array_commit(array, txn, NULL, NULL);
	}
	pledges_end(array, placement);
	tdelete(placement, &array->by_id, by_id);
	list_del(&placement->link);
	if (list_linked(&placement->fresh))
		list_del(&placement->fresh);
	if (list_linked(&placement->chore))
		list_del(&placement->chore);
	free(placement);
}

void placements_free(struct array *array)
{
	struct placement *placement;

	list_for_each_entry(placement, &array->placements, link)
		pledges_end(array, placement);
	tdestroy(array->by_id, free);
}

void array_resume(struct array *array, struct array_tenant *tenant)
{
	struct placement *placement, *next;

	array->tenant = tenant;
	array->source = NULL;
	list_for_each_entry_safe(placement, next, &array->placements, link) {
		if (!placement->users)
			placement_forget(array, placement);
	}
	mover_review(array);
}

void array_hold(struct array *array, u64 id)
{
	const struct spread spread = spread_on(array->roll.home);
	struct placement *placement =
		placement_find(array, id) ?:
			placement_add(array, id, &spread, false);

	/* A removal may have begun since the tree was placed. */
	if (!placement->users++ && array->tenant &&
	    (placement_stores(placement) & array->roll.leaving))
		mover_review(array);
}

void array_release(struct array *array, u64 id)
{
	struct placement *placement = placement_find(array, id);

	if (!--placement->users)
		placement_forget(array, placement);
}

u64 placement_stores(const struct placement *placement)
{
	const struct spread *spread = &placement->spread;

	return spread_stores(spread) |
	       (spread->spare_home == NO_STORE ? 0 :
						 store_bit(spread->spare_home));
}

u64 array_stores_of(struct array *array, u64 id)
{
	return spread_stores(&placement_find(array, id)->spread);
}

u64 array_trees_on(const struct array *array, u64 stores)
{
	const struct placement *placement;
	u64 count = 0;

	list_for_each_entry(placement, &array->placements, link)
		count += !!(spread_stores(&placement->spread) & stores);
	return count;
}

bool array_lacks(struct array *array, u64 placement, const char **missing_path)
{
	const struct spread *spread = &placement_find(array, placement)->spread;

	for (u32 shard = 0; shard < spread->nr_shards; shard++) {
		const u32 id = spread->homes[shard];

		if (array->members[id])
			continue;
		*missing_path = array->roll.listed & store_bit(id) ?
					array->roll.stores[id].path :
					NULL;
		return true;
	}
	return false;
}

u64 array_usable(struct array *array, u64 stores)
{
	return stores & array->roll.listed & ~array->roll.leaving;
}

static u64 room_of(const struct array *array, u32 id)
{
	struct member *member = array->members[id];

	return 1 + (member ? member_stats(member)->avail : 0);
}

/* Gives each store that has a fair amount of room a shard, and its weight. */
static void weigh(const struct array *array, u64 stores, struct spread *spread,
		  int *weights)
{
	u64 most = 1;

	for_each_store(id, stores)
		most = MAX(most, room_of(array, id));
	for_each_store(id, stores) {
		const u64 weight =
			(MAX_WEIGHT * room_of(array, id) + most / 2) / most;

		if (!weight)
			continue;
		weights[spread->nr_shards] = (int)weight;
		spread->homes[spread->nr_shards++] = id;
	}
}

/* Smooth weighted round robin, from the shard @first on. */
static void deal_slots(struct spread *spread, const int *weights, u32 first)
{
	int credits[ARRAY_MAX_STORES] = { 0 }, total = 0;

	for (u32 i = 0; i < spread->nr_shards; i++)
		total += weights[i];
	for (u32 slot = 0; slot < SLOTS; slot++) {
		u32 best = first;

		for (u32 i = 0; i < spread->nr_shards; i++) {
			const u32 shard = (first + i) % spread->nr_shards;

			credits[shard] += weights[shard];
			if (credits[shard] > credits[best])
				best = shard;
		}
		credits[best] -= total;
		spread->slots[slot] = best;
	}
}

void array_place(struct array *array, u64 id, u64 stores)
{
	struct spread spread = { .spare_home = NO_STORE };
	int weights[ARRAY_MAX_STORES];

	if (!array->joined)
		return;
	weigh(array, stores, &spread, weights);
	assert(spread.nr_shards);
	/* Small images must not all begin on one store. */
	deal_slots(&spread, weights, array->placed++ % spread.nr_shards);
	array->roll.width = MAX(array->roll.width, spread.nr_shards);
	list_add_tail(&array->ledger.fresh,
		      &placement_add(array, id, &spread, true)->fresh);
}
