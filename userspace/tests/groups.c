// SPDX-License-Identifier: GPL-2.0
/* Changes to groups happen wholly or not at all, and in some order. */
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
#include "tests/support/group-rig.h"

#include <cmocka.h>

static void write_all(struct group_rig *world, u64 number)
{
	u64 block[BLOCK_BYTES / sizeof(u64)] = { number };

	for (u32 i = 0; i < IMAGES; i++)
		assert_int_equal(rig_transfer(world->rig, world->id_specs[i],
					      IO_WRITE, 0, sizeof(block),
					      block),
				 0);
}

/* The number that all images agree on. */
static u64 read_all(struct group_rig *world)
{
	u64 numbers[IMAGES][NUMBERS];

	for (u32 i = 0; i < IMAGES; i++) {
		read_numbers(world->rig,
			     rig_find(world->rig, world->id_specs[i]),
			     numbers[i]);
		assert_int_equal(numbers[i][0], numbers[0][0]);
	}
	return numbers[0][0];
}

static void
a_rollback_is_of_all_images_or_none_wherever_it_crashes(void **state)
{
	struct group_rig *world = group_rig_new(3);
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
	group_rig_free(world);
}

static void
one_image_that_is_open_or_has_left_refuses_the_rollback(void **state)
{
	struct group_rig *world = group_rig_new(4);
	struct rig *rig = world->rig;

	write_all(world, 1);
	assert_int_equal(RIG_RUN(rig, group_snap_create, "g@s", 0), 0);
	write_all(world, 2);
	for (u32 i = 0; i < IMAGES; i++) {
		const char *image = world->id_specs[i];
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
	group_rig_free(world);
}

static void removing_a_group_takes_all_its_snapshots_or_none(void **state)
{
	struct group_rig *world = group_rig_new(5);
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
				live_snapshots(rig, world->id_specs[i]), left);
	}
	assert_int_equal(read_all(world), 1);
	for (u32 i = 0; i < IMAGES; i++)
		assert_int_equal(rig_remove(rig, world->id_specs[i]), 0);
	group_rig_free(world);
}

static void ask_anything(struct group_rig *world, struct outcome *outcome)
{
	struct rig *rig = world->rig;
	struct rng *rng = &rig->sim.rng;
	const char *image = world->id_specs[rng_below(rng, IMAGES)];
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
	struct group_rig *world = group_rig_new(7);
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
	group_rig_free(world);
}

static void of_changes_that_race_for_a_name_or_place_only_one_wins(void **state)
{
	struct group_rig *world = group_rig_new(8);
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
	group_rig_free(world);
}

static void a_group_holds_its_limit_of_images_and_no_more(void **state)
{
	struct group_rig *world = group_rig_new(10);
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
	group_rig_free(world);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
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
