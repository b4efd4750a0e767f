// SPDX-License-Identifier: GPL-2.0
/* Changing the pool's csum_type under load. */
#include "image/config.h"
#include "tests/sim/world.h"

static void changed(void *arg, int err)
{
	struct world *world = arg;

	if (err && !writes_may_fail(world) && !(err == -ENOSPC && world->full))
		violation(world, "cannot set csum_type: %s",
			  world->csum_error.text);
	world->change_failed |= err != 0;
	world->totals->csum_changes += !err;
	world->changes--;
}

void change_csum_type(struct world *world)
{
	struct config_place pool;
	enum csum_type type;

	if (world->change_failed)
		return;
	do
		type = rng_below(&world->rng, CSUM_TYPES);
	while (csum_bytes(type) < sizeof(u32) && !world->tiny_checksums);
	narrate(world, "csum_type %s", csum_type_names[type]);
	if (config_of_pool_named(world->catalog, "rbd", &pool,
				 &world->csum_error))
		violation(world, "%s", world->csum_error.text);
	world->changes++;
	config_set(world->catalog, pool, "csum_type", csum_type_names[type],
		   &world->csum_error, changed, world);
}
