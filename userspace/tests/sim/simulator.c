// SPDX-License-Identifier: GPL-2.0
/* One store's lives: start, check, work, crash, and again. */
#include <stdlib.h>
#include <string.h>

#include "image/check.h"
#include "store/super.h"
#include "tests/sim/world.h"

/* The log has no argument to carry it. */
static const struct world *reporting_world;

static void narrate_report(enum report_level level, const char *line)
{
	narrate(reporting_world, "log: %s", line);
	reporting_world->totals->reliefs += !!strstr(line, "is nearly full");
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
	world->missing = false;
	world->writes_stopped = false;
	world->change_failed = false;
	for (u32 i = 0; i < SUBJECTS; i++) {
		struct subject *subject = &world->subjects[i];

		model_restart(&subject->model, crash == SIM_POWER_CUT);
		if (subject->kind == KIND_STAGE)
			subject->options.size = subject->next_size = ABSENT;
	}
}

static void note_fault(void *arg, enum check_kind kind, const char *text)
{
	if (kind != CHECK_SUPER_COPY && kind != CHECK_TABLE_COPY)
		violation(arg, "the offline check says: %s", text);
}

static void check_offline(struct world *world)
{
	const struct check_options options = { .fault = note_fault,
					       .arg = world };
	struct check_result result;
	struct error error;

	set_weather(world, WEATHER_FAIR);
	for (u32 i = 0; i < SIM_STORES; i++) {
		struct dev *dev = world->host.devs[i];

		if (dev && catalog_check(dev, &options, &result, &error) &&
		    !result.found[CHECK_SUPER_COPY] &&
		    !result.found[CHECK_TABLE_COPY])
			violation(world, "the offline check failed: %s",
				  error.text);
	}
	world->totals->offline_checks++;
}

static void count_crash_and_restart(struct world *world)
{
	const bool power_cut = rng_one_in(&world->rng, 2);

	world->totals->power_cuts += power_cut;
	world->totals->deaths += !power_cut;
	world->totals->in_jobs += sim_dev_stats(world->dev).froze_in_job;
	world->crashes++;
	restart_device(world, power_cut ? SIM_POWER_CUT : SIM_PROCESS_DEATH);
	if (rng_one_in(&world->rng, 16))
		check_offline(world);
}

static void close_store(struct world *world)
{
	struct store_stats stats;
	struct error error;
	int err;

	note_stores(world);
	array_stats(world->array, &stats);
	world->totals->checkpoints += stats.checkpoints;
	err = array_close(world->array, &error);
	if (err && !writes_may_fail(world))
		violation(world, "%s", error.text);
	if (!err)
		all_is_durable(world);
	if (sim_step(&world->sim))
		violation(world, "the closed store left an event behind");
}

/* After a freeze too: the code cannot tell that from a device that fails. */
static void stop(struct world *world)
{
	wait_for(world, &world->requests, 0);
	wait_for(world, &world->changes, 0);
	catalog_stop(world->catalog);
	finish_changes(world);
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_close(&world->subjects[i]);
	finish_changes(world);
	catalog_close(world->catalog);
	close_store(world);
}

static bool try_start(struct world *world, u32 absentee)
{
	struct sched *sched = &world->sim.sched;
	struct error error;
	int err;

	err = open_stores(world, absentee, &error);
	if (!err) {
		all_is_durable(world);
		err = catalog_open(world->array, sched, &world->catalog,
				   &error);
		if (err)
			close_store(world);
	}
	if (err && !writes_may_fail(world))
		violation(world, "cannot start: %s", error.text);
	narrate(world, "start: %s", err ? error.text : "done");
	return !err;
}

static void migrate(struct world *world)
{
	set_weather(world, pick_weather(world));
	sim_dev_freeze_after(world->dev, rng_range(&world->rng, 1, 300));
	if (move_metadata(world) && rng_one_in(&world->rng, 2) &&
	    !writes_may_fail(world)) {
		sim_dev_freeze_after(world->dev, 0);
		return;
	}
	sim_dev_freeze(world->dev);
	count_crash_and_restart(world);
}

static void start(struct world *world)
{
	struct store_stats stats;
	u64 changes;

	if (world->sides && rng_one_in(&world->rng, 4))
		migrate(world);
	for (;;) {
		const u32 absentee = pick_absentee(world);

		changes = sim_dev_stats(world->dev).changes;
		set_weather(world, world->unsettled ? WEATHER_FAIR :
						      pick_weather(world));
		if (!world->unsettled && rng_one_in(&world->rng, 5))
			sim_dev_freeze_after(
				world->dev, rng_range(&world->rng, 1,
						      world->recovery_changes));
		if (try_start(world, absentee))
			break;
		sim_dev_freeze(world->dev);
		world->totals->in_recovery++;
		count_crash_and_restart(world);
	}
	sim_dev_freeze_after(world->dev, 0);
	world->recovery_changes =
		MAX(world->recovery_changes,
		    sim_dev_stats(world->dev).changes - changes);
	world->totals->in_recovery += sim_dev_frozen(world->dev);
	array_stats(world->array, &stats);
	if (stats.total < world->store_size)
		violation(world, "the store has lost its growth");
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_open(&world->subjects[i]);
}

static void verify(struct world *world)
{
	for (u32 i = 0; i < world->slots; i++)
		read_back(&world->subjects[i],
			  rng_one_in(&world->rng, 8) ? 0 : world->verified);
	world->verified = world->timeline.clock;
}

/* Reading warms the cache, so some lives leave their check to the next. */
static void live(struct world *world)
{
	struct rng *rng = &world->rng;

	if (!rng_one_in(rng, 4)) {
		set_weather(world, WEATHER_FAIR);
		verify(world);
	}
	work(world);
	/* A device that has stopped alone may leave the others at work. */
	if (!rng_one_in(rng, world->sides || world->several ? 4 : 8))
		sim_dev_freeze(world->dev);
	stop(world);
	if (sim_dev_frozen(world->dev)) {
		count_crash_and_restart(world);
	} else {
		world->totals->clean_stops++;
		restart_device(world, SIM_POWER_CUT);
	}
}

/* One merge or drop may call for the next. */
static struct store_stats settled_stats(struct world *world)
{
	struct store_stats stats;
	bool busy;

	do {
		finish_changes(world);
		settle(world, true);
		finish_changes(world);
		sim_sleep(&world->sim, SEC);
		busy = world->sim.pending;
		array_stats(world->array, &stats);
	} while (stats.reclaiming || stores_are_changing(world) ||
		 catalog_reaping(world->catalog) || busy);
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
	try_start(world, SIM_STORES);
	for (u32 i = 0; i < SUBJECTS; i++)
		subject_open(&world->subjects[i]);
}

static void be_born(struct world *world)
{
	struct subject *ballast = &world->subjects[BALLAST];
	struct error error;

	if (catalog_format(world->dev, world->dev->size, &error))
		violation(world, "cannot format: %s", error.text);
	if (world->sides)
		move_metadata(world);
	if (world->several)
		make_stores(world);
	restart_device(world, SIM_POWER_CUT);
	start_in_fair_weather(world);
	if (world->crowded)
		confine_pool(world, true);
	finish_changes(world);
	for (u32 i = 0; i < 4; i++)
		change_something(world);
	finish_changes(world);
	if (!world->full)
		return;
	create_image(ballast, GiB);
	finish_changes(world);
	fill_store(ballast);
}

static void read_all(struct world *world)
{
	for (u32 i = 0; i < SUBJECTS; i++)
		read_back(&world->subjects[i], 0);
}

/* Newest first, so that an image outlasts its snapshots and its clones. */
static void dismantle(struct world *world, bool images_too)
{
	for (u32 number = world->numbers; number; number--) {
		for (u32 i = 0; i < SUBJECTS; i++) {
			struct subject *subject = &world->subjects[i];

			if (subject->number != number || !subject->open)
				continue;
			if (subject->kind == KIND_SNAPSHOT)
				remove_snapshot(subject);
			else if (!images_too)
				flatten(subject);
			else if (!remove_image(subject))
				violation(world, "%s still has snapshots",
					  subject->name);
			settled_stats(world);
		}
	}
}

/* A full store has no room to flatten. */
static void retire(struct world *world)
{
	start_in_fair_weather(world);
	settled_stats(world);
	read_all(world);
	if (!(world->full && world->families)) {
		dismantle(world, false);
		read_all(world);
		check_space(world);
	}
	dismantle(world, true);
	check_space(world);
	stop(world);
	check_offline(world);
}

static struct world *world_new(u64 seed)
{
	struct world *world = xzalloc(sizeof(*world));
	struct rng *rng = &world->rng;

	world->seed = seed;
	rng->state = seed;
	world->crowded = seed % 16 == 12;
	world->full = rng_one_in(rng, 8) || world->crowded;
	world->several = (seed % 4 == 0 && !world->full) || world->crowded;
	world->sides = seed % 4 == 1 || seed % 4 == 2;
	world->families = rng_one_in(rng, 2);
	world->slots = world->families ? rng_range(rng, 4, BALLAST) : 3;
	world->spots = rng_scale(rng, MAX_SPOTS);
	world->habits = pick_habits(world);
	world->recovery_changes = 64;
	timeline_init(&world->timeline, rng);
	world->timeline.apart = world->several;
	sim_init(&world->sim, rng_next(rng));
	world->sim.interleave = !rng_one_in(rng, 4);
	world->sim.discards = seed % 5 == 1 || seed % 5 == 3;
	world->defragments = seed % 7 % 3 != 1;
	world->checksums = seed % 3 == 1;
	world->tiny_checksums = seed % 6 == 4;
	world->store_size = STORE_MIN_SIZE;
	world->dev = sim_dev_new(&world->sim, world->store_size);
	sim_host_init(&world->host, &world->sim, world->dev,
		      STORE_MIN_MEMORY * (rng_one_in(rng, 8) ? 16 : 1));
	for (u32 i = 0; i < SUBJECTS; i++) {
		world->subjects[i] = (struct subject){
			.world = world,
			.name = "unused",
			.options.size = ABSENT,
			.next_size = ABSENT,
			.next.timeline = &world->timeline,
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
	totals->bytes_discarded += sim_dev_stats(world->dev).bytes_discarded;
	totals->trace = sim_dev_stats(world->dev).trace;
	world->dev->ops->close(world->dev);
	free(world);
}
