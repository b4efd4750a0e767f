// SPDX-License-Identifier: GPL-2.0
/* Group snapshots under writes, renames and the trash, through crashes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/family.h"
#include "image/group.h"
#include "image/rename.h"
#include "image/snapshot.h"
#include "image/spec.h"
#include "tests/support/group-rig.h"

#include <cmocka.h>

#define CHAINS NUMBERS

/* Writes 1, 2, 3... to its block of each image in turn, one after the other. */
struct chain {
	struct image_io io;
	struct world *world;
	u64 number;
	bool running;
	u64 block[BLOCK_BYTES / sizeof(u64)];
};

struct whereabouts {
	char name[32]; /* a spec, as it is outside the trash */
	bool trashed;
};

struct subject {
	const char *id_spec;
	struct opener opener;
	struct whereabouts now, next;
	struct outcome outcome;
	bool moving;
};

struct world {
	struct rig *rig;
	struct subject images[IMAGES];
	struct chain chains[CHAINS];
	bool stopping;
	u32 names;
	/* The group has the snapshots from @oldest to before @newest. */
	u32 oldest, newest;
	enum {
		IDLE,
		TAKING,
		REMOVING
	} doing;
	struct outcome outcome;
	u32 taken, cut_short;
};

static struct world *world_new(const struct group_rig *group)
{
	struct world *world = xzalloc(sizeof(*world));

	world->rig = group->rig;
	for (u32 i = 0; i < IMAGES; i++) {
		sprintf(world->images[i].now.name, "rbd/i%u", world->names++);
		world->images[i].id_spec = group->id_specs[i];
	}
	return world;
}

static void write_next(struct image_io *io, int err)
{
	struct chain *chain = container_of(io, struct chain, io);
	struct world *world = chain->world;

	chain->running = !err && !world->stopping;
	if (!chain->running)
		return;
	chain->block[0] = ++chain->number;
	chain->io = (struct image_io){
		.io = { .op = IO_WRITE,
			.offset = (chain - world->chains) * BLOCK_BYTES,
			.length = BLOCK_BYTES,
			.buf = chain->block },
		.done = write_next,
	};
	image_submit(&world->images[chain->number % IMAGES].opener, &chain->io);
}

/* Returns once each has been round, over whatever a power cut left. */
static void start_chains(struct world *world)
{
	struct rig *rig = world->rig;
	u64 until[CHAINS];

	world->stopping = false;
	for (u32 i = 0; i < IMAGES; i++) {
		struct subject *image = &world->images[i];

		image->opener = (struct opener){ .kind = OPENER_NBD };
		assert_int_equal(image_open(rig->catalog, image->id_spec,
					    &image->opener, &rig->error),
				 0);
	}
	for (u32 i = 0; i < CHAINS; i++) {
		world->chains[i].world = world;
		until[i] = world->chains[i].number + IMAGES;
		write_next(&world->chains[i].io, 0);
	}
	for (u32 i = 0; i < CHAINS; i++) {
		while (world->chains[i].number <= until[i])
			assert_true(world->chains[i].running &&
				    sim_step(&rig->sim));
	}
}

static void stop_chains(struct world *world)
{
	world->stopping = true;
	for (u32 i = 0; i < CHAINS; i++) {
		while (world->chains[i].running)
			assert_true(sim_step(&world->rig->sim));
	}
	for (u32 i = 0; i < IMAGES; i++)
		image_close(&world->images[i].opener);
}

/* The image's part of a group snapshot, or NULL. */
static const struct image_info *part_of(struct rig *rig, const char *image,
					const char *snap)
{
	const struct image_info *info = rig_find(rig, image);
	bool found = false;

	while (!found && (info = image_next_snapshot(info, true))) {
		char *group = info->removed ? NULL : snapshot_group(info);

		found = group && !strcmp(group, snap);
		free(group);
	}
	return info;
}

/* At any one instant, the images hold a chain's last three numbers. */
static void expect_one_instant(struct world *world, u32 snap)
{
	u64 numbers[IMAGES][CHAINS];

	for (u32 i = 0; i < IMAGES; i++)
		read_numbers(world->rig,
			     part_of(world->rig, world->images[i].id_spec,
				     snap_spec(snap).text),
			     numbers[i]);
	for (u32 chain = 0; chain < CHAINS; chain++) {
		u64 low = UINT64_MAX, high = 0;

		for (u32 i = 0; i < IMAGES; i++) {
			low = MIN(low, numbers[i][chain]);
			high = MAX(high, numbers[i][chain]);
		}
		assert_int_equal(high - low, IMAGES - 1);
	}
}

static void group_change_happened(struct world *world)
{
	world->taken += world->doing == TAKING;
	world->newest += world->doing == TAKING;
	world->oldest += world->doing == REMOVING;
	world->doing = IDLE;
}

static void check_group(struct world *world)
{
	struct rig *rig = world->rig;
	const u32 count = group_snapshots(rig);

	world->cut_short += world->doing != IDLE;
	if (count != world->newest - world->oldest)
		group_change_happened(world);
	world->doing = IDLE;
	assert_int_equal(count, world->newest - world->oldest);
	for (u32 i = 0; i < IMAGES; i++)
		assert_int_equal(live_snapshots(rig, world->images[i].id_spec),
				 count);
	for (u32 snap = world->oldest; snap < world->newest; snap++)
		expect_one_instant(world, snap);
}

static void change_group(struct world *world)
{
	struct rig *rig = world->rig;

	world->outcome = (struct outcome){ 0 };
	world->doing = world->newest - world->oldest < KEPT ? TAKING : REMOVING;
	if (world->doing == TAKING)
		group_snap_create(rig->catalog, snap_spec(world->newest).text,
				  0, &rig->error, outcome_set, &world->outcome);
	else
		group_snap_remove(rig->catalog, snap_spec(world->oldest).text,
				  &rig->error, outcome_set, &world->outcome);
}

static bool is_at(struct rig *rig, const struct subject *image,
		  const struct whereabouts *where)
{
	const struct image_info *info = rig_find(rig, image->id_spec);
	char *spec = info_spec(info);
	const bool there =
		!strcmp(spec, where->name) &&
		!info->trashed == !where->trashed &&
		rig_find(rig, spec) == (where->trashed ? NULL : info);

	free(spec);
	return there;
}

static void check_whereabouts(struct rig *rig, struct subject *image)
{
	if (image->moving && is_at(rig, image, &image->next))
		image->now = image->next;
	image->moving = false;
	assert_true(is_at(rig, image, &image->now));
	assert_string_equal(image_group(rig_find(rig, image->id_spec)),
			    "rbd/g");
}

static void move(struct world *world, struct subject *image)
{
	static const char *const places[] = { "rbd", "other", "other/ns" };
	struct rig *rig = world->rig;
	char *spec = info_id_spec(rig_find(rig, image->id_spec));

	image->moving = true;
	image->outcome = (struct outcome){ 0 };
	image->next = image->now;
	image->next.trashed =
		!image->now.trashed && rng_one_in(&rig->sim.rng, 2);
	if (image->now.trashed) {
		trash_restore(rig->catalog, spec, NULL, &rig->error,
			      outcome_set, &image->outcome);
	} else if (image->next.trashed) {
		trash_move(rig->catalog, image->now.name, 1, 2, &rig->error,
			   outcome_set, &image->outcome);
	} else {
		sprintf(image->next.name, "%s/i%u",
			places[rng_below(&rig->sim.rng, ARRAY_SIZE(places))],
			world->names++);
		image_rename(rig->catalog, image->now.name, image->next.name,
			     &rig->error, outcome_set, &image->outcome);
	}
	free(spec);
}

static bool succeeded(struct rig *rig, const struct outcome *outcome)
{
	assert_true(!outcome->err || sim_dev_frozen(rig->dev));
	return outcome->done && !outcome->err;
}

static void take_outcomes(struct world *world)
{
	if (world->doing != IDLE && succeeded(world->rig, &world->outcome))
		group_change_happened(world);
	for (u32 i = 0; i < IMAGES; i++) {
		struct subject *image = &world->images[i];

		if (image->moving && succeeded(world->rig, &image->outcome)) {
			image->now = image->next;
			image->moving = false;
		}
	}
}

static void live_until_a_crash(struct world *world)
{
	struct rig *rig = world->rig;
	struct rng *rng = &rig->sim.rng;

	start_chains(world);
	if (rng_one_in(rng, 2))
		sim_dev_freeze_in_job(rig->dev, rng_range(rng, 1, 30));
	else
		sim_dev_freeze_after(rig->dev, rng_range(rng, 1, 300));
	while (!sim_dev_frozen(rig->dev)) {
		struct subject *image = &world->images[rng_below(rng, IMAGES)];

		if (world->doing == IDLE && rng_one_in(rng, 4))
			change_group(world);
		if (!image->moving && rng_one_in(rng, 16))
			move(world, image);
		assert_true(sim_step(&rig->sim));
		take_outcomes(world);
	}
	stop_chains(world);
	sim_drain(&rig->sim);
	take_outcomes(world);
	rig_crash(rig, rng_one_in(rng, 2) ? SIM_POWER_CUT : SIM_PROCESS_DEATH);
}

static void
group_snapshots_are_one_instant_through_renames_and_crashes(void **state)
{
	const u64 seeds = getenv("URBD_SOAK") ? 200 : 2;

	for (u64 seed = 1; seed <= seeds; seed++) {
		struct group_rig *group = group_rig_new(seed);
		struct world *world = world_new(group);

		print_message("seed %llu\n", seed);
		for (u32 life = 0; life < 25; life++) {
			live_until_a_crash(world);
			check_group(world);
			for (u32 i = 0; i < IMAGES; i++)
				check_whereabouts(world->rig,
						  &world->images[i]);
		}
		assert_true(world->taken >= 10 && world->cut_short >= 5);
		free(world);
		group_rig_free(group);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			group_snapshots_are_one_instant_through_renames_and_crashes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
