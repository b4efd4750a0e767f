// SPDX-License-Identifier: GPL-2.0
/* Groups, renames and the trash on a simulated store, with crashes anywhere. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/family.h"
#include "image/group.h"
#include "image/place.h"
#include "image/rename.h"
#include "image/snapshot.h"
#include "image/spec.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define IMAGES 3
#define CHAINS 8
#define KEPT 3 /* group snapshots */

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
	char *id_spec;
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

static const struct image_info *find(struct rig *rig, const char *spec)
{
	const struct image_info *info;

	return catalog_find(rig->catalog, spec, &info, &rig->error) ? NULL :
								      info;
}

static struct world *world_new(u64 seed)
{
	struct world *world = xzalloc(sizeof(*world));
	struct rig *rig = rig_new(seed);

	world->rig = rig;
	assert_int_equal(RIG_RUN(rig, group_create, "g"), 0);
	assert_int_equal(RIG_RUN(rig, pool_create, "other"), 0);
	assert_int_equal(RIG_RUN(rig, namespace_create, "other/ns"), 0);
	for (u32 i = 0; i < IMAGES; i++) {
		struct subject *image = &world->images[i];
		struct image_options options = rig_options(rig, MiB);

		options.thick = seed % 2 && !i;
		sprintf(image->now.name, "rbd/i%u", world->names++);
		assert_int_equal(rig_create(rig, image->now.name, &options), 0);
		assert_int_equal(
			RIG_RUN(rig, group_add_image, "g", image->now.name), 0);
		image->id_spec = info_id_spec(find(rig, image->now.name));
	}
	return world;
}

static void world_free(struct world *world)
{
	for (u32 i = 0; i < IMAGES; i++)
		free(world->images[i].id_spec);
	rig_free(world->rig);
	free(world);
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

struct snap_spec {
	char text[32];
};

static struct snap_spec snap_spec(u32 number)
{
	struct snap_spec spec;

	sprintf(spec.text, "rbd/g@s%u", number);
	return spec;
}

/* The image's part of a group snapshot, or NULL. */
static const struct image_info *part_of(struct rig *rig, const char *image,
					const char *snap)
{
	const struct image_info *info = find(rig, image);
	bool found = false;

	while (!found && (info = image_next_snapshot(info, true))) {
		char *group = info->removed ? NULL : snapshot_group(info);

		found = group && !strcmp(group, snap);
		free(group);
	}
	return info;
}

static void read_numbers(struct rig *rig, const struct image_info *info,
			 u64 numbers[CHAINS])
{
	static u64 blocks[CHAINS][BLOCK_BYTES / sizeof(u64)];
	char *spec;

	assert_non_null(info);
	spec = info_id_spec(info);
	assert_int_equal(
		rig_transfer(rig, spec, IO_READ, 0, sizeof(blocks), blocks), 0);
	for (u32 i = 0; i < CHAINS; i++)
		numbers[i] = blocks[i][0];
	free(spec);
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

static void count_name(void *count, const char *name)
{
	++*(u32 *)count;
}

static u32 group_snapshots(struct rig *rig)
{
	u32 count = 0;

	assert_int_equal(group_for_each_snapshot(rig->catalog, "g", count_name,
						 &count, &rig->error),
			 0);
	return count;
}

static u32 live_snapshots(struct rig *rig, const char *image)
{
	u32 count = 0;

	for (const struct image_info *info = find(rig, image);
	     (info = image_next_snapshot(info, true));)
		count += !info->removed;
	return count;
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
	const struct image_info *info = find(rig, image->id_spec);
	char *spec = info_spec(info);
	const bool there = !strcmp(spec, where->name) &&
			   !info->trashed == !where->trashed &&
			   find(rig, spec) == (where->trashed ? NULL : info);

	free(spec);
	return there;
}

static void check_whereabouts(struct rig *rig, struct subject *image)
{
	if (image->moving && is_at(rig, image, &image->next))
		image->now = image->next;
	image->moving = false;
	assert_true(is_at(rig, image, &image->now));
	assert_string_equal(image_group(find(rig, image->id_spec)), "rbd/g");
}

static void move(struct world *world, struct subject *image)
{
	static const char *const places[] = { "rbd", "other", "other/ns" };
	struct rig *rig = world->rig;
	char *spec = info_id_spec(find(rig, image->id_spec));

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
		struct world *world = world_new(seed);

		print_message("seed %llu\n", seed);
		for (u32 life = 0; life < 25; life++) {
			live_until_a_crash(world);
			check_group(world);
			for (u32 i = 0; i < IMAGES; i++)
				check_whereabouts(world->rig,
						  &world->images[i]);
		}
		assert_true(world->taken >= 10 && world->cut_short >= 5);
		world_free(world);
	}
}

static void write_all(struct world *world, u64 number)
{
	u64 block[BLOCK_BYTES / sizeof(u64)] = { number };

	for (u32 i = 0; i < IMAGES; i++)
		assert_int_equal(
			rig_transfer(world->rig, world->images[i].id_spec,
				     IO_WRITE, 0, sizeof(block), block),
			0);
}

/* The number that all images agree on. */
static u64 read_all(struct world *world)
{
	u64 numbers[IMAGES][CHAINS];

	for (u32 i = 0; i < IMAGES; i++) {
		read_numbers(world->rig,
			     find(world->rig, world->images[i].id_spec),
			     numbers[i]);
		assert_int_equal(numbers[i][0], numbers[0][0]);
	}
	return numbers[0][0];
}

static void
a_rollback_is_of_all_images_or_none_wherever_it_crashes(void **state)
{
	struct world *world = world_new(3);
	struct rig *rig = world->rig;
	int err = -EIO;

	write_all(world, 1);
	assert_int_equal(RIG_RUN(rig, group_snap_create, "g@s", 0), 0);
	for (u64 writes = 1; err; writes++) {
		write_all(world, 2);
		sim_dev_freeze_after(rig->dev, writes);
		err = RIG_RUN(rig, group_snap_rollback, "g@s");
		assert_true(!err || sim_dev_frozen(rig->dev));
		rig_crash(rig, writes % 2 ? SIM_POWER_CUT : SIM_PROCESS_DEATH);
		assert_in_range(read_all(world), 1, err ? 2 : 1);
	}
	world_free(world);
}

static void
one_image_that_is_open_or_has_left_refuses_the_rollback(void **state)
{
	struct world *world = world_new(4);
	struct rig *rig = world->rig;

	write_all(world, 1);
	assert_int_equal(RIG_RUN(rig, group_snap_create, "g@s", 0), 0);
	write_all(world, 2);
	for (u32 i = 0; i < IMAGES; i++) {
		const char *image = world->images[i].id_spec;
		struct opener opener = { .kind = OPENER_NBD };

		assert_int_equal(
			image_open(rig->catalog, image, &opener, &rig->error),
			0);
		assert_int_equal(RIG_RUN(rig, group_snap_rollback, "g@s"),
				 -EBUSY);
		image_close(&opener);
		assert_int_equal(RIG_RUN(rig, group_remove_image, "g", image),
				 0);
		assert_int_equal(RIG_RUN(rig, group_snap_rollback, "g@s"),
				 -EINVAL);
		assert_int_equal(RIG_RUN(rig, group_add_image, "g", image), 0);
		assert_int_equal(read_all(world), 2);
	}
	assert_int_equal(RIG_RUN(rig, group_snap_rollback, "g@s"), 0);
	assert_int_equal(read_all(world), 1);
	world_free(world);
}

static void removing_a_group_takes_all_its_snapshots_or_none(void **state)
{
	struct world *world = world_new(5);
	struct rig *rig = world->rig;
	u32 left = KEPT;

	write_all(world, 1);
	for (u32 i = 0; i < KEPT; i++)
		assert_int_equal(
			RIG_RUN(rig, group_snap_create, snap_spec(i).text, 0),
			0);
	for (u64 writes = 1; left; writes++) {
		sim_dev_freeze_after(rig->dev, writes);
		RIG_RUN(rig, group_remove, "g");
		rig_crash(rig, SIM_POWER_CUT);
		left = group_snapshots(rig);
		assert_true(!left || left == KEPT);
		for (u32 i = 0; i < IMAGES; i++)
			assert_int_equal(
				live_snapshots(rig, world->images[i].id_spec),
				left);
	}
	assert_int_equal(read_all(world), 1);
	for (u32 i = 0; i < IMAGES; i++)
		assert_int_equal(rig_remove(rig, world->images[i].id_spec), 0);
	world_free(world);
}

static void ask_anything(struct world *world, struct outcome *outcome)
{
	struct rig *rig = world->rig;
	struct rng *rng = &rig->sim.rng;
	const char *image = world->images[rng_below(rng, IMAGES)].id_spec;
	const bool first = rng_one_in(rng, 2);
	const char *group = first ? "g" : "h", *other = first ? "h" : "g";
	const u64 choice = rng_below(rng, 24);
	char *snap = format_text("%s@s%llu", choice == 3 ? image : group,
				 rng_below(rng, 3));

	if (choice == 0)
		group_remove(rig->catalog, group, &rig->error, outcome_set,
			     outcome);
	else if (choice == 1)
		group_rename(rig->catalog, group, other, &rig->error,
			     outcome_set, outcome);
	else if (choice == 2)
		image_resize(rig->catalog, image, rng_range(rng, 1, 4) * MiB,
			     true, &rig->error, outcome_set, outcome);
	else if (choice == 3)
		snapshot_create(rig->catalog, snap, 0, &rig->error, outcome_set,
				outcome);
	else if (choice < 6)
		group_create(rig->catalog, group, &rig->error, outcome_set,
			     outcome);
	else if (choice < 11)
		group_add_image(rig->catalog, group, image, &rig->error,
				outcome_set, outcome);
	else if (choice < 14)
		group_remove_image(rig->catalog, group, image, &rig->error,
				   outcome_set, outcome);
	else if (choice < 19)
		group_snap_create(rig->catalog, snap, 0, &rig->error,
				  outcome_set, outcome);
	else if (choice < 22)
		group_snap_rollback(rig->catalog, snap, &rig->error,
				    outcome_set, outcome);
	else
		group_snap_remove(rig->catalog, snap, &rig->error, outcome_set,
				  outcome);
	free(snap);
}

/* Images that move between two groups stay in the snapshots of both. */
static void changes_to_groups_that_share_images_never_deadlock(void **state)
{
	struct world *world = world_new(7);
	struct rig *rig = world->rig;
	u32 successes = 0;

	for (u32 round = 0; round < 30; round++) {
		struct outcome outcomes[20] = { 0 };

		for (u32 i = 0; i < ARRAY_SIZE(outcomes); i++)
			ask_anything(world, &outcomes[i]);
		for (u32 i = 0; i < ARRAY_SIZE(outcomes); i++) {
			assert_int_not_equal(rig_wait(rig, &outcomes[i]),
					     -ETIMEDOUT);
			successes += !outcomes[i].err;
		}
	}
	assert_true(successes > 100);
	world_free(world);
}

static void of_changes_that_race_for_a_name_or_place_only_one_wins(void **state)
{
	struct world *world = world_new(8);
	struct rig *rig = world->rig;
	const struct image_options options = rig_options(rig, MiB);
	struct outcome outcomes[4] = { 0 };

	image_rename(rig->catalog, "i0", "other/ns/x", &rig->error, outcome_set,
		     &outcomes[0]);
	image_rename(rig->catalog, "i1", "other/ns/x", &rig->error, outcome_set,
		     &outcomes[1]);
	image_clone(rig->catalog, "other/ns/x", NULL, &options, &rig->error,
		    outcome_set, &outcomes[2]);
	place_remove(rig->catalog, "other/ns", &rig->error, outcome_set,
		     &outcomes[3]);
	assert_int_equal(rig_wait(rig, &outcomes[0]), 0);
	assert_int_equal(rig_wait(rig, &outcomes[1]), -EEXIST);
	assert_int_equal(rig_wait(rig, &outcomes[2]), -EEXIST);
	assert_int_equal(rig_wait(rig, &outcomes[3]), -EBUSY);
	assert_int_equal(RIG_RUN(rig, image_rename, "other/ns/x", "i0"), 0);

	memset(outcomes, 0, sizeof(outcomes));
	place_remove(rig->catalog, "other/ns", &rig->error, outcome_set,
		     &outcomes[0]);
	image_rename(rig->catalog, "i1", "other/ns/x", &rig->error, outcome_set,
		     &outcomes[1]);
	image_clone(rig->catalog, "other/ns/y", NULL, &options, &rig->error,
		    outcome_set, &outcomes[2]);
	group_create(rig->catalog, "other/ns/z", &rig->error, outcome_set,
		     &outcomes[3]);
	for (u32 i = 0; i < ARRAY_SIZE(outcomes); i++)
		assert_int_equal(rig_wait(rig, &outcomes[i]), i ? -ENOENT : 0);
	rig_crash(rig, SIM_POWER_CUT);
	world_free(world);
}

static void a_group_holds_its_limit_of_images_and_no_more(void **state)
{
	struct world *world = world_new(10);
	struct rig *rig = world->rig;

	for (u32 i = IMAGES; i <= GROUP_MAX_IMAGES; i++) {
		const struct image_options options = rig_options(rig, MiB);
		char name[16];

		sprintf(name, "i%u", i);
		assert_int_equal(rig_create(rig, name, &options), 0);
		assert_int_equal(RIG_RUN(rig, group_add_image, "g", name),
				 i < GROUP_MAX_IMAGES ? 0 : -EDQUOT);
	}
	assert_int_equal(RIG_RUN(rig, group_snap_create, "g@s", 0), 0);
	assert_int_equal(RIG_RUN(rig, group_snap_rollback, "g@s"), 0);
	assert_int_equal(live_snapshots(rig, "i255"), 1);
	world_free(world);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			group_snapshots_are_one_instant_through_renames_and_crashes),
		cmocka_unit_test(
			a_rollback_is_of_all_images_or_none_wherever_it_crashes),
		cmocka_unit_test(
			one_image_that_is_open_or_has_left_refuses_the_rollback),
		cmocka_unit_test(
			removing_a_group_takes_all_its_snapshots_or_none),
		cmocka_unit_test(
			changes_to_groups_that_share_images_never_deadlock),
		cmocka_unit_test(
			of_changes_that_race_for_a_name_or_place_only_one_wins),
		cmocka_unit_test(a_group_holds_its_limit_of_images_and_no_more),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
