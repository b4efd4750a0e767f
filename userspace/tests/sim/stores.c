// SPDX-License-Identifier: GPL-2.0
/* Several stores: which are named at a start, and which come and go. */
#include <uuid.h>

#include "array/private.h"
#include "image/placement.h"
#include "image/spec.h"
#include "store/super.h"
#include "tests/sim/world.h"

/* Each has a cache of its own, and may stop while the others go on. */
static bool make_store(struct world *world, u32 index)
{
	struct dev *dev = sim_dev_add_side(world->dev, STORE_MIN_SIZE);
	struct error error;
	const int err = catalog_format(dev, dev->size, &error);

	narrate(world, "format %s: %d", sim_paths[index], err);
	world->host.devs[index] = err ? NULL : dev;
	return !err;
}

void make_stores(struct world *world)
{
	for (u32 i = rng_below(&world->rng, 3) + world->crowded; i; i--)
		make_store(world, i);
}

u32 pick_absentee(struct world *world)
{
	const u32 index = rng_below(&world->rng, SIM_STORES);

	if (!world->several || world->unsettled ||
	    !(world->steady >> index & 1) || powerof2(world->steady) ||
	    !rng_one_in(&world->rng, 3))
		return SIM_STORES;
	/* What it holds in its cache is beyond the reach of any flush. */
	return dev_barrier(world->host.devs[index]) ? SIM_STORES : index;
}

int open_stores(struct world *world, u32 absentee, struct error *error)
{
	struct sim_host *host = &world->host;
	struct dev *absent =
		absentee < SIM_STORES ? host->devs[absentee] : NULL;
	const u32 first =
		world->several ? rng_below(&world->rng, SIM_STORES) : 0;
	const char *paths[SIM_STORES];
	size_t count = 0;
	u64 lacking;
	int err;

	if (absent)
		host->devs[absentee] = NULL;
	for (u32 i = first; i < first + SIM_STORES; i++) {
		if (host->devs[i % SIM_STORES])
			paths[count++] = sim_paths[i % SIM_STORES];
	}
	world->missing = absent;
	world->unsettled = world->several;
	err = array_open(&host->host, paths, count, &world->array, error);
	if (absent)
		host->devs[absentee] = absent;
	if (err)
		return err;
	world->totals->missing_stores += world->missing;
	lacking = array_stores(world->array) & ~array_present(world->array);
	if (__builtin_popcountll(lacking) > world->missing) {
		array_close(world->array, error);
		return fail(error, -EIO, "a store did not open");
	}
	world->unsettled = false;
	return 0;
}

void note_stores(struct world *world)
{
	struct array *array = world->array;

	/* Those that are behind would then pass for the whole truth. */
	world->unsettled = array->roll.pinned;
	if (array->changing || writes_may_fail(world)) {
		world->steady &=
			array->changing || array->roll.leaving ? 0 : ~0U;
		return;
	}
	world->steady = 0;
	for (u32 i = 0; i < SIM_STORES && !array->roll.leaving; i++)
		world->steady |= (sim_store_id(array, i) >= 0) << i;
}

/* The pool may be kept to the store that is full. */
static bool lacks_room(const struct world *world, int err)
{
	return world->crowded && err == -ENOSPC;
}

bool stores_are_changing(struct world *world)
{
	struct error error;
	u32 percent;
	const int err = array_removal(world->array, &percent, &error);

	if (err && err != -EINPROGRESS && err != -ECANCELED &&
	    !lacks_room(world, err) && !writes_may_fail(world))
		violation(world, "cannot remove a store: %s", error.text);
	return err == -EINPROGRESS || mover_busy(world->array);
}

static void changed(void *arg, int err)
{
	struct world *world = arg;
	const bool failed = err && err != -ENOTEMPTY && !lacks_room(world, err);

	narrate(world, "end of change to the stores: %d", err);
	if (failed && !writes_may_fail(world))
		violation(world, "%s", world->stores_error.text);
	world->change_failed |= failed;
	world->changes--;
}

/* It may have been free already. */
static void pool_changed(void *world, int err)
{
	changed(world, err == -ENOENT ? 0 : err);
}

void confine_pool(struct world *world, bool confined)
{
	struct array *array = world->array;
	char uuid[UUID_STR_LEN];
	u64 pool;

	if (writes_may_fail(world) || pool_id_of(world->catalog, DEFAULT_POOL,
						 &pool, &world->stores_error))
		return;
	uuid_unparse(array->roll.stores[sim_store_id(array, 0)].uuid, uuid);
	narrate(world, "%s the pool", confined ? "confine" : "free");
	world->changes++;
	pool_set_stores(world->catalog, pool, confined ? uuid : NULL,
			&world->stores_error, pool_changed, world);
}

static void add_store(struct world *world, u32 index)
{
	narrate(world, "add %s", sim_paths[index]);
	world->changes++;
	world->totals->additions++;
	array_add(world->array, sim_paths[index], &world->stores_error, changed,
		  world);
}

void change_stores(struct world *world)
{
	struct array *array = world->array;
	const u32 index = rng_below(&world->rng, SIM_STORES);
	const int id = sim_store_id(array, index);

	if (writes_may_fail(world) || array->changing ||
	    (world->crowded && !index))
		return;
	stores_are_changing(world);
	world->steady = 0;
	if (id < 0) {
		if ((world->host.devs[index] && rng_one_in(&world->rng, 2)) ||
		    make_store(world, index))
			add_store(world, index);
	} else if (array->roll.leaving == store_bit(id)) {
		if (rng_one_in(&world->rng, 4))
			add_store(world, index);
	} else if (!array->roll.leaving && !powerof2(array_stores(array))) {
		narrate(world, "remove %s", sim_paths[index]);
		world->changes++;
		world->totals->removals++;
		array_remove(array, id, &world->stores_error, changed, world);
	}
}
