// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/world.h"

#define PATIENCE (600 * SEC)

void violation(const struct world *world, const char *format, ...)
{
	va_list args;

	fprintf(stderr, "violation with seed %llu at %llu: ", world->seed,
		world->timeline.clock);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

void narrate(const struct world *world, const char *format, ...)
{
	va_list args;

	if (!world->verbose)
		return;
	fprintf(stderr, "%6llu ", world->timeline.clock);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

void step_or_give_up(struct world *world, u64 since)
{
	/* A write may wait for a whole move, whose every scan is delayed. */
	const u64 patience = PATIENCE * (world->crowded ? 100 : 1);

	if (!sim_step(&world->sim) || world->sim.now > since + patience)
		violation(world, "stuck with %u requests and %u changes",
			  world->requests, world->changes);
}

void wait_for(struct world *world, const u32 *count, u32 limit)
{
	const u64 since = world->sim.now;

	while (*count > limit)
		step_or_give_up(world, since);
}

void finish_changes(struct world *world)
{
	const u64 since = world->sim.now;

	while (world->changes || !catalog_idle(world->catalog))
		step_or_give_up(world, since);
}

enum weather pick_weather(struct world *world)
{
	return rng_one_in(&world->rng, 3) ? rng_below(&world->rng, WEATHERS) :
					    WEATHER_FAIR;
}

void set_weather(struct world *world, enum weather weather)
{
	struct rng *rng = &world->rng;
	const u32 shorten = rng_one_in(rng, 4) ? 8 : 0;
	struct sim_faults submitted = { .shorten = shorten };
	struct sim_faults blocking = { .shorten = shorten };
	const u32 rarity = 8 << rng_below(rng, 5);

	if (weather == WEATHER_FLAKY_READS) {
		submitted.fail_read = rarity;
		submitted.flip_read = world->tiny_checksums ? 0 : rarity;
	} else if (weather == WEATHER_FAILING_WRITES) {
		submitted.fail_write = submitted.fail_barrier = rarity;
	} else if (weather == WEATHER_FLAKY_METADATA) {
		blocking.flip_read = blocking.fail_read = 4 * rarity;
	} else if (weather == WEATHER_FAILING_METADATA) {
		blocking.fail_write = blocking.fail_barrier = 2 * rarity;
	}
	world->writes_stopped = writes_may_fail(world);
	sim_dev_faults(world->dev, &submitted, &blocking);
	world->weather = weather;
	world->faults_before = sim_dev_stats(world->dev).faults;
	narrate(world, "weather %d", weather);
}

static u64 faults_in(const struct world *world, enum weather weather)
{
	return world->weather == weather ?
		       sim_dev_stats(world->dev).faults - world->faults_before :
		       0;
}

bool metadata_may_fail(const struct world *world)
{
	return sim_dev_frozen(world->dev) || world->missing ||
	       faults_in(world, WEATHER_FLAKY_METADATA) >= FAULTS_TO_GIVE_UP;
}

bool writes_may_fail(const struct world *world)
{
	return world->writes_stopped || metadata_may_fail(world) ||
	       faults_in(world, WEATHER_FAILING_WRITES) ||
	       faults_in(world, WEATHER_FAILING_METADATA);
}
