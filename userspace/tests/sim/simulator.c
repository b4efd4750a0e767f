// SPDX-License-Identifier: GPL-2.0
/* One store's lives: start, check, work, crash, and again. */
#include <stdlib.h>
#include <string.h>

#include "store/super.h"
#include "tests/sim/world.h"

/* The log has no argument to carry it. */
static const struct world *reporting_world;

static void narrate_report(enum report_level level, const char *line)
{
	narrate(reporting_world, "log: %s", line);
}

static struct habits pick_habits(struct rng *rng)
{
	struct habits habits;

	habits.depth = rng_scale(rng, MODEL_SLOTS - 1);
	habits.spots = rng_scale(rng, MAX_SPOTS);
	habits.spread = 4 * KiB << rng_below(rng, 8);
	habits.longest = 4 * KiB << rng_below(rng, 5);
	habits.flush_one_in = 4 << rng_below(rng, 7);
	habits.fua_one_in = 4 << rng_below(rng, 8);
	habits.partial_one_in = rng_scale(rng, 16);
	habits.change_one_in = 32 << rng_below(rng, 6);
	habits.settle_one_in = 16 << rng_below(rng, 6);
	habits.full = rng_one_in(rng, 8);
	return habits;
}

static enum weather pick_weather(struct world *world)
{
	return rng_one_in(&world->rng, 3) ? rng_below(&world->rng, WEATHERS) :
					    WEATHER_FAIR;
}

static void all_is_durable(struct world *world)
{
	world->timeline.flushed = ++world->timeline.clock;
}

static void restart_device(struct world *world, enum sim_crash crash)
{
	narrate(world, crash == SIM_POWER_CUT ? "power cut" : "process death");
	sim_dev_restart(world->dev, crash);
	world->weather = WEATHER_FAIR;
	world->writes_stopped = false;
	for (u32 i = 0; i < SUBJECTS; i++)
		model_restart(&world->subjects[i].model,
			      crash == SIM_POWER_CUT);
}

static void count_crash_and_restart(struct world *world)
{
	const bool power_cut = rng_one_in(&world->rng, 2);

	world->totals->power_cuts += power_cut;
	world->totals->deaths += !power_cut;
	world->totals->in_jobs += sim_dev_stats(world->dev).froze_in_job;
	world->crashes++;
	restart_device(world, power_cut ? SIM_POWER_CUT : SIM_PROCESS_DEATH);
}

static void step_or_give_up(struct world *world, u64 since)
{
	if (!sim_step(&world->sim) || world->sim.now > since + 600 * SEC)
		violation(world, "the store does not stop");
}

static void close_store(struct world *world)
{
	const u64 since = world->sim.now;
	struct store_stats stats;
	int err;

	while (!store_stop(world->store))
		step_or_give_up(world, since);
	store_stats(world->store, &stats);
	world->totals->checkpoints += stats.checkpoints;
	err = store_close(world->store);
	if (err && !writes_may_fail(world))
		violation(world, "cannot close the store: %s", strerror(-err));
	if (!err)
		all_is_durable(world);
	if (sim_step(&world->sim))
		violation(world, "the closed store left an event behind");
}

static void finish_changes(struct world *world)
{
	const u64 since = world->sim.now;

	wait_for(world, &world->changes, 0);
	while (!catalog_idle(world->catalog))
		step_or_give_up(world, since);
}

/* After a freeze too: the code cannot tell that from a device that fails. */
static void stop(struct world *world)
{
	wait_for(world, &world->requests, 0);
	finish_changes(world);
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_close(&world->subjects[i]);
	catalog_close(world->catalog);
	close_store(world);
}

static bool try_start(struct world *world)
{
	struct sched *sched = &world->sim.sched;
	struct error error;
	int err;

	err = store_open(world->dev, sched, &world->config, &world->store,
			 &error);
	if (!err) {
		all_is_durable(world);
		err = catalog_open(world->store, sched, &world->catalog,
				   &error);
		if (err)
			close_store(world);
	}
	if (err && !writes_may_fail(world))
		violation(world, "cannot start: %s", error.text);
	narrate(world, "start: %s", err ? error.text : "done");
	return !err;
}

static void start(struct world *world)
{
	struct store_stats stats;

	for (;;) {
		set_weather(world, pick_weather(world));
		if (rng_one_in(&world->rng, 5))
			sim_dev_freeze_after(world->dev,
					     rng_range(&world->rng, 1, 64));
		if (try_start(world))
			break;
		sim_dev_freeze(world->dev);
		world->totals->in_recovery++;
		count_crash_and_restart(world);
	}
	sim_dev_freeze_after(world->dev, 0);
	world->totals->in_recovery += sim_dev_frozen(world->dev);
	store_stats(world->store, &stats);
	if (stats.total < world->store_size)
		violation(world, "the store has lost its growth");
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_open(&world->subjects[i]);
}

static void verify(struct world *world, u64 since)
{
	for (u32 i = 0; i < BALLAST; i++)
		read_back(&world->subjects[i], since);
	world->verified = world->timeline.clock;
}

/*
 * Only when all is under a durable watermark: beyond it, replay must take a
 * block that is wrong for a write that was torn.
 */
static void damage_a_block(struct world *world)
{
	struct rng *rng = &world->rng;
	struct subject *subject = &world->subjects[rng_below(rng, BALLAST)];
	u8 data[BLOCK_BYTES];
	size_t i;

	if (!subject->model.count || !catalog_idle(world->catalog) ||
	    writes_may_fail(world))
		return;
	i = rng_below(rng, subject->model.count);
	if (!model_damage(&subject->model, i, data))
		return;
	subject->damaged = true;
	narrate(world, "damage %s %#llx", subject->name,
		model_summary(&subject->model, i).address);
	for (u64 at = 0; sim_dev_find(world->dev, data, &at); at += BLOCK_BYTES)
		sim_dev_flip(world->dev, at + rng_below(rng, BLOCK_BYTES),
			     rng_below(rng, 8));
}

static void settled(void *arg, int err)
{
	struct world *world = arg;

	if (err && !writes_may_fail(world))
		violation(world, "cannot settle: %s", strerror(-err));
	world->changes--;
}

static void settle(struct world *world, bool reclaim)
{
	narrate(world, "settle");
	world->changes++;
	store_settle(world->store, reclaim, settled, world);
}

static void act(struct world *world)
{
	struct rng *rng = &world->rng;

	if (rng_one_in(rng, world->habits.change_one_in))
		change_something(world);
	else if (rng_one_in(rng, world->habits.settle_one_in))
		settle(world, rng_one_in(rng, 2));
	else if (rng_one_in(rng, 256))
		sim_sleep(&world->sim, rng_scale(rng, 60 * KiB) * MSEC);
	else if (rng_one_in(rng, 8))
		sim_step(&world->sim);
	else
		request_something(world);
	wait_for(world, &world->requests, world->habits.depth - 1);
}

/* Most lives are short, for the sake of many crashes. A few wrap the log. */
static void work(struct world *world)
{
	struct rng *rng = &world->rng;
	const u64 actions = rng_one_in(rng, 32) ? rng_range(rng, 1000, 5000) :
						  rng_range(rng, 1, 300);

	set_weather(world, pick_weather(world));
	world->sim.job_delay =
		rng_one_in(rng, 4) ? rng_scale(rng, 1024) * MSEC : 0;
	if (rng_one_in(rng, 2))
		sim_dev_freeze_in_job(world->dev,
				      rng_scale(rng, 16 + actions / 2));
	else
		sim_dev_freeze_after(world->dev,
				     rng_range(rng, 1, 3 * actions));
	for (u64 i = 0; i < actions && !sim_dev_frozen(world->dev); i++)
		act(world);
}

/* Reading warms the cache, so some lives leave their check to the next. */
static void live(struct world *world)
{
	struct rng *rng = &world->rng;

	if (!rng_one_in(rng, 4)) {
		set_weather(world, WEATHER_FAIR);
		if (rng_one_in(rng, 8))
			damage_a_block(world);
		verify(world, rng_one_in(rng, 8) ? 0 : world->verified);
	}
	work(world);
	if (!rng_one_in(rng, 8))
		sim_dev_freeze(world->dev);
	stop(world);
	if (sim_dev_frozen(world->dev)) {
		count_crash_and_restart(world);
	} else {
		world->totals->clean_stops++;
		restart_device(world, SIM_POWER_CUT);
	}
}

static struct store_stats settled_stats(struct world *world)
{
	struct store_stats stats;

	finish_changes(world);
	settle(world, true);
	finish_changes(world);
	store_stats(world->store, &stats);
	return stats;
}

/* Every block must have been read since the last crash. */
static void check_space(struct world *world)
{
	const struct store_stats stats = settled_stats(world);
	u64 least = 0, most = 0;

	for (u32 i = 0; i < SUBJECTS; i++) {
		const struct model *model = &world->subjects[i].model;

		for (size_t block = 0; block < model->count; block++) {
			least +=
				!model_summary(model, block).hole * BLOCK_BYTES;
			most += model_summary(model, block).data * BLOCK_BYTES;
		}
	}
	if (stats.data < least || stats.data > most)
		violation(world,
			  "the store counts %llu bytes of data, not %llu",
			  stats.data, stats.data < least ? least : most);
	if (stats.data + stats.metadata + stats.reserve + stats.avail !=
	    stats.total)
		violation(world, "the store's figures do not add up");
}

static void start_in_fair_weather(struct world *world)
{
	set_weather(world, WEATHER_FAIR);
	try_start(world);
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_open(&world->subjects[i]);
}

static void be_born(struct world *world)
{
	struct subject *ballast = &world->subjects[BALLAST];
	struct error error;

	if (catalog_format(world->dev, world->dev->size, &error))
		violation(world, "cannot format: %s", error.text);
	restart_device(world, SIM_POWER_CUT);
	start_in_fair_weather(world);
	for (u32 i = 0; i < SUBJECTS; i++)
		change_something(world);
	finish_changes(world);
	if (!world->habits.full)
		return;
	change_subject(ballast, GiB);
	finish_changes(world);
	fill_store(ballast);
}

static void retire(struct world *world)
{
	start_in_fair_weather(world);
	for (u32 i = 0; i < SUBJECTS; i++)
		read_back(&world->subjects[i], 0);
	check_space(world);
	for (u32 i = 0; i < SUBJECTS; i++) {
		if (world->subjects[i].open)
			change_subject(&world->subjects[i], ABSENT);
	}
	check_space(world);
	stop(world);
}

static struct world *world_new(u64 seed)
{
	struct world *world = xzalloc(sizeof(*world));
	struct rng *rng = &world->rng;

	world->seed = seed;
	rng->state = seed;
	world->habits = pick_habits(rng);
	timeline_init(&world->timeline, rng);
	sim_init(&world->sim, rng_next(rng));
	world->sim.interleave = !rng_one_in(rng, 4);
	world->store_size = STORE_MIN_SIZE;
	world->dev = sim_dev_new(&world->sim, world->store_size);
	world->config.memory = STORE_MIN_MEMORY * (rng_one_in(rng, 8) ? 16 : 1);
	world->config.single_threaded = true;
	for (u32 i = 0; i < SUBJECTS; i++) {
		world->subjects[i] = (struct subject){
			.world = world,
			.name = { (char)('a' + i) },
			.options.size = ABSENT,
			.next_size = ABSENT,
			.model.timeline = &world->timeline,
		};
	}
	return world;
}

void simulate(u64 seed, bool verbose, struct simulator_totals *totals)
{
	struct world *world = world_new(seed);

	world->verbose = verbose;
	world->totals = totals;
	reporting_world = world;
	report_to(narrate_report);
	be_born(world);
	for (live(world); world->crashes < CRASHES_PER_SEED; live(world))
		start(world);
	retire(world);
	totals->faults += sim_dev_stats(world->dev).faults;
	totals->trace = sim_dev_stats(world->dev).trace;
	world->dev->ops->close(world->dev);
	free(world);
}
