// SPDX-License-Identifier: GPL-2.0
/* What one life of the store is asked to do, and when its end comes. */
#include <string.h>

#include "tests/sim/world.h"

/* Many writes to few blocks, unbroken: the log wraps and blocks are reused. */
static void make_it_a_storm(struct rng *rng, struct habits *habits)
{
	habits->actions = rng_range(rng, 500, 4000);
	habits->spots = MIN(habits->spots, rng_scale(rng, 64));
	habits->depth = rng_range(rng, 2, 16);
	habits->spread = MIN(habits->spread, 32 * KiB);
	habits->change_one_in = 0;
	habits->settle_one_in = rng_one_in(rng, 2) ? 0 : 32;
	habits->sleep_one_in = 0;
	if (!habits->settle_one_in)
		habits->depth = rng_range(rng, 1, 3);
}

struct habits pick_habits(struct world *world)
{
	struct rng *rng = &world->rng;
	struct habits habits;

	habits.actions = rng_range(rng, 1, 300);
	habits.depth = rng_scale(rng, MAX_DEPTH);
	habits.spots = rng_one_in(rng, 2) ? world->spots :
					    rng_scale(rng, world->spots);
	habits.spread = 4 * KiB << rng_below(rng, 8);
	habits.longest = 4 * KiB << rng_below(rng, 5);
	habits.flush_one_in = 4 << rng_below(rng, 7);
	habits.fua_one_in = 4 << rng_below(rng, 8);
	habits.partial_one_in = rng_scale(rng, 16);
	habits.change_one_in = (world->families ? 8 : 32) << rng_below(rng, 6);
	habits.settle_one_in = 16 << rng_below(rng, 6);
	habits.sleep_one_in = 256;
	if (rng_one_in(rng, 16))
		make_it_a_storm(rng, &habits);
	return habits;
}

static void settled(void *arg, int err)
{
	struct world *world = arg;

	if (err && !writes_may_fail(world))
		violation(world, "cannot settle: %s", strerror(-err));
	world->changes--;
}

void settle(struct world *world, bool reclaim)
{
	narrate(world, "settle");
	world->changes++;
	array_settle(world->array, reclaim, settled, world);
}

/*
 * Beyond the watermark, replay must take a block that is wrong for a write that
 * was torn. So let the store write one, and the device empty its cache.
 */
static bool reach_watermark(struct world *world)
{
	wait_for(world, &world->requests, 0);
	request_flush(world);
	wait_for(world, &world->requests, 0);
	sim_sleep(&world->sim, SEC);
	sim_drain(&world->sim);
	return !sim_dev_barriers(world->dev) && !writes_may_fail(world) &&
	       catalog_idle(world->catalog);
}

/* The newest of a few, since the log may still name that. */
static size_t pick_victim(struct rng *rng, const struct model *model)
{
	size_t victim = rng_below(rng, model->count);

	for (u64 tries = rng_below(rng, 16); tries; tries--) {
		const size_t i = rng_below(rng, model->count);

		if (model_summary(model, i).changed >
		    model_summary(model, victim).changed)
			victim = i;
	}
	return victim;
}

static void damage_a_block(struct world *world)
{
	struct rng *rng = &world->rng;
	struct subject *subject =
		&world->subjects[rng_below(rng, world->slots)];
	u8 data[BLOCK_BYTES];
	size_t i;

	/* The model does not know which of its blocks are one on the device. */
	if (world->families || world->several || world->tiny_checksums ||
	    !reach_watermark(world) || !subject->model.count)
		return;
	i = pick_victim(rng, &subject->model);
	if (!model_damage(&subject->model, i, data))
		return;
	subject->damaged = true;
	narrate(world, "damage %s %#llx", subject->name,
		model_summary(&subject->model, i).address);
	for (u64 at = 0; sim_dev_find(world->dev, data, &at); at += BLOCK_BYTES)
		sim_dev_flip(world->dev, at + rng_below(rng, BLOCK_BYTES),
			     rng_below(rng, 8));
}

static void act(struct world *world)
{
	struct rng *rng = &world->rng;

	if (world->checksums && rng_one_in(rng, 128))
		change_csum_type(world);
	else if (world->defragments && rng_one_in(rng, 48))
		defragment(world);
	else if (world->crowded && rng_one_in(rng, 64))
		confine_pool(world, !rng_one_in(rng, 3));
	else if (world->several && rng_one_in(rng, 96))
		change_stores(world);
	else if (rng_one_in(rng, world->habits.change_one_in))
		change_something(world);
	else if (rng_one_in(rng, world->habits.settle_one_in))
		settle(world, rng_one_in(rng, 2));
	else if (rng_one_in(rng, world->habits.sleep_one_in))
		sim_sleep(&world->sim, rng_scale(rng, 60 * KiB) * MSEC);
	else if (rng_one_in(rng, 4ULL * world->habits.sleep_one_in))
		damage_a_block(world);
	else if (rng_one_in(rng, 8))
		sim_step(&world->sim);
	else
		request_something(world);
	wait_for(world, &world->requests, world->habits.depth - 1);
}

static u64 pick_delay(struct rng *rng)
{
	return rng_one_in(rng, 3) ? rng_scale(rng, 512) * 8 * MSEC : 0;
}

static void pick_delays(struct world *world)
{
	struct sim *sim = &world->sim;
	struct rng *rng = &world->rng;

	for (u32 lane = 0; lane < LANES; lane++)
		sim->job_delay[lane] = pick_delay(rng);
	sim->read_delay = pick_delay(rng);
	/* Let the log fill up behind a checkpoint. */
	if (!world->habits.settle_one_in) {
		sim->job_delay[LANE_CHECKPOINT] = 20 * SEC;
		sim->job_delay[LANE_LOOKUP] = 0;
		sim->read_delay = 0;
	}
}

static void schedule_crash(struct world *world)
{
	const u64 actions = world->habits.actions;
	struct rng *rng = &world->rng;

	if (rng_one_in(rng, 2))
		sim_dev_freeze_in_job(world->dev,
				      rng_scale(rng, 16 + actions / 2));
	else
		sim_dev_freeze_after(world->dev,
				     rng_range(rng, 1, 3 * actions));
}

void work(struct world *world)
{
	struct rng *rng = &world->rng;
	bool struck = false;

	world->habits = pick_habits(world);
	set_weather(world, pick_weather(world));
	pick_delays(world);
	schedule_crash(world);
	for (u32 i = 0;
	     i < world->habits.actions && !sim_dev_frozen(world->dev); i++) {
		act(world);
		if (struck || !writes_may_fail(world))
			continue;
		/* Crash while the store is dealing with the fault. */
		struck = true;
		sim_dev_faults(world->dev, NULL, NULL);
		sim_dev_freeze_after(world->dev, rng_range(rng, 1, 64));
	}
	world->sim.read_delay = 0;
}
