// SPDX-License-Identifier: GPL-2.0
/* Moving the metadata between devices, while the store is closed. */
#include "store/move.h"
#include "tests/sim/world.h"

/* The least that the smallest store accepts, which spills soon. */
#define TINY_SIDE (10 * MiB)

static struct side_change pick_change(struct world *world)
{
	struct rng *rng = &world->rng;
	struct side_change change = { 0 };

	if (rng_one_in(rng, 2)) {
		change.size = rng_one_in(rng, 2) ? TINY_SIDE : 64 * MiB;
		change.dev = sim_dev_add_side(world->dev, change.size);
		change.path = change.dev->name;
	} else {
		change.remove = rng_one_in(rng, 2);
	}
	return change;
}

bool move_metadata(struct world *world)
{
	struct store_move move = { 0 };
	struct error error;
	int err;

	for_each_side(place)
		move.changes[place] = pick_change(world);
	err = store_move(world->dev, &move, &error);
	narrate(world, "move: %s", err ? error.text : "done");
	if (err && !writes_may_fail(world) && !(err == -ENOSPC && world->full))
		violation(world, "cannot move the metadata: %s", error.text);
	world->totals->moves += move.committed;
	return !err;
}
