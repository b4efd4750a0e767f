// SPDX-License-Identifier: GPL-2.0
/* Defragmentation beside all else. The model must not notice it. */
#include "tests/sim/world.h"

static bool proceed(struct defragment *job)
{
	return !rng_one_in(&container_of(job, struct world, defrag)->rng, 64);
}

static void ended(struct defragment *job, int err)
{
	struct world *world = container_of(job, struct world, defrag);

	narrate(world, "defragmented: %d, %llu blocks moved", err,
		job->tally.moved + job->step.tally.moved);
	if (err && err != -ECANCELED && !(err == -ENOSPC && world->full) &&
	    !(err == -ENODEV && world->missing) &&
	    sim_dev_stats(world->dev).faults == world->faults_before &&
	    !writes_may_fail(world))
		violation(world, "%s", world->defrag_error.text);
	world->totals->defragmented += job->tally.moved + job->step.tally.moved;
	world->defrag.done = NULL;
	world->changes--;
}

void defragment(struct world *world)
{
	const struct subject *subject =
		&world->subjects[rng_below(&world->rng, world->slots)];

	if (world->defrag.done)
		return;
	narrate(world, "defragment %s", subject->open ? subject->name : "all");
	world->changes++;
	world->defrag = (struct defragment){
		.thorough = !rng_one_in(&world->rng, 8),
		.proceed = proceed,
		.done = ended,
		.error = &world->defrag_error,
	};
	defragment_start(&world->defrag, world->catalog,
			 subject->open ? image_info(&subject->opener) : NULL);
}
