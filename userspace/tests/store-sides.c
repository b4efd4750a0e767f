// SPDX-License-Identifier: GPL-2.0
/* A store whose metadata lies on other devices. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "device/label.h"
#include "store/move.h"
#include "store/side.h"
#include "tests/support/records.h"

#include <cmocka.h>

#define TINY (10 * MiB) /* 1 MiB for files */
#define ROOMY (128 * MiB)
#define KEEP 0
#define REMOVE 1
#define assert_ok(call) assert_int_equal(call, 0)

/* Each of @db and @wal is KEEP, REMOVE or the size of a new device. */
static struct store_move plan(struct stand *stand, u64 db, u64 wal)
{
	struct store_move move = { 0 };

	for_each_side(place) {
		struct side_change *change = &move.changes[place];

		change->size = place == PLACE_DB ? db : wal;
		change->remove = change->size == REMOVE;
		if (change->size > REMOVE) {
			change->dev =
				sim_dev_add_side(stand->dev, change->size);
			change->path = change->dev->name;
		}
	}
	return move;
}

static struct store_move migrate(struct stand *stand, u64 db, u64 wal)
{
	struct store_move move = plan(stand, db, wal);

	stand_crash(stand, SIM_PROCESS_DEATH);
	assert_ok(store_move(stand->dev, &move, &stand->error));
	assert_ok(stand_open(stand));
	return move;
}

static void flush(struct stand *stand)
{
	assert_ok(stand_io(stand, IO_FLUSH, 0, 0, NULL));
}

static struct kv_place place_of(struct stand *stand, enum place place)
{
	return stand_settle(stand).kv.places[place];
}

static void add_mebibytes(struct stand *stand, u64 count)
{
	while (count--)
		assert_ok(put_records(stand, count_records(stand),
				      RECORDS_PER_MIB, true));
}

static void each_device_gets_only_its_own_writes(void **state)
{
	struct stand *stand = *state;
	const struct store_move move = migrate(stand, ROOMY, ROOMY);
	struct dev *db = move.changes[PLACE_DB].dev;
	struct dev *wal = move.changes[PLACE_WAL].dev;

	sim_dev_counts(stand->dev)->bytes_written =
		sim_dev_counts(db)->bytes_written =
			sim_dev_counts(wal)->bytes_written = 0;
	assert_ok(stand_fill(stand, 0, MiB, 1));
	flush(stand);
	assert_ok(put_records(stand, 0, 4, true));
	assert_int_equal(sim_dev_counts(db)->bytes_written, 0);
	assert_true(sim_dev_counts(wal)->bytes_written > 4 * BLOCK_BYTES);

	add_mebibytes(stand, 2);
	assert_true(place_of(stand, PLACE_DB).used >= 2 * MiB);
	assert_int_equal(place_of(stand, PLACE_MAIN).used, 0);
	assert_int_equal(sim_dev_counts(stand->dev)->bytes_written, MiB);
}

static void commit_does_not_wait_for_the_main_device(void **state)
{
	struct stand *stand = *state;

	migrate(stand, ROOMY, KEEP);
	sim_dev_counts(stand->dev)->barriers = 0;
	add_mebibytes(stand, 1);
	assert_int_equal(sim_dev_counts(stand->dev)->barriers, 0);
}

static void flush_covers_the_data_and_the_log(void **state)
{
	struct stand *stand = *state;

	migrate(stand, KEEP, TINY);
	for (u8 round = 1; round < 16; round++) {
		assert_ok(stand_fill(stand, 0, 2 * BLOCK_BYTES, round));
		flush(stand);
		stand_crash(stand, SIM_POWER_CUT);
		assert_ok(stand_open(stand));
		assert_ok(stand_check(stand, 0, 2 * BLOCK_BYTES, round));
	}
}

static void spilled_records_survive_power_cuts(void **state)
{
	struct stand *stand = *state;
	u64 saved = 0;

	migrate(stand, TINY, TINY);
	for (u32 round = 0; round < 16; round++) {
		const u64 batch = round % 4 ? 16 : 300;

		assert_ok(put_records(stand, saved, batch, true));
		saved += batch;
		sim_dev_freeze_after(stand->dev, 1 + round);
		put_records(stand, 0, 16, false);
		stand_crash(stand, SIM_POWER_CUT);
		assert_ok(stand_open(stand));
		assert_int_equal(count_records(stand), saved);
	}
	assert_true(place_of(stand, PLACE_DB).spilled > 4 * MiB);
}

static void larger_device_ends_the_spill(void **state)
{
	struct stand *stand = *state;

	migrate(stand, TINY, KEEP);
	add_mebibytes(stand, 3);
	assert_true(place_of(stand, PLACE_DB).spilled > 2 * MiB);
	migrate(stand, ROOMY, KEEP);
	assert_int_equal(place_of(stand, PLACE_DB).spilled, 0);
	assert_int_equal(place_of(stand, PLACE_MAIN).used, 0);
	assert_int_equal(count_records(stand), 3 * RECORDS_PER_MIB);
}

static void moving_back_takes_room_or_is_refused(void **state)
{
	struct stand *stand = *state;
	struct store_move back = plan(stand, REMOVE, KEEP);
	u64 before;

	migrate(stand, ROOMY, KEEP);
	before = stand_settle(stand).metadata;
	add_mebibytes(stand, 20);
	assert_int_equal(stand_settle(stand).metadata, before);
	assert_ok(stand_fill(stand, 0, 200 * MiB, 1));

	stand_crash(stand, SIM_PROCESS_DEATH);
	assert_int_equal(store_move(stand->dev, &back, &stand->error), -ENOSPC);
	assert_non_null(strstr(stand->error.text, "of free space"));
	assert_ok(stand_open(stand));
	assert_int_equal(stand_settle(stand).metadata, before);

	assert_ok(stand_io(stand, IO_ZERO, 0, 100 * MiB, NULL));
	migrate(stand, REMOVE, KEEP);
	assert_null(stand_settle(stand).side_paths[PLACE_DB]);
	assert_false(stand_settle(stand).metadata_full);
	assert_int_equal(count_records(stand), 20 * RECORDS_PER_MIB);
	assert_ok(stand_check(stand, 199 * MiB, MiB, 1));
}

/* Its first writes only open and close the store, and are sampled. */
static void interrupt_each_step(struct stand *stand, u64 db, u64 wal,
				u64 next_db, u64 next_wal)
{
	const u64 stride = getenv("URBD_SOAK") ? 1 : 5;
	bool committed = true;
	int err = -EIO;
	u64 records;

	if (!count_records(stand))
		assert_ok(put_records(stand, 0, 40, true));
	records = count_records(stand);
	for (u64 step = 1; err; step += step < 64 ? 5 * stride : stride) {
		struct store_move move = plan(stand, next_db, next_wal);

		if (committed)
			migrate(stand, db, wal);
		assert_ok(stand_fill(stand, 0, BLOCK_BYTES, step | 1));
		flush(stand);
		stand_crash(stand, SIM_PROCESS_DEATH);
		sim_dev_freeze_after(stand->dev, step);
		err = store_move(stand->dev, &move, &stand->error);
		committed = move.committed;
		sim_dev_restart(stand->dev, SIM_POWER_CUT);
		assert_ok(stand_open(stand));
		assert_ok(stand_check(stand, 0, BLOCK_BYTES, step | 1));
		assert_int_equal(count_records(stand), records);
	}
}

static void interrupted_move_to_new_devices_loses_nothing(void **state)
{
	interrupt_each_step(*state, REMOVE, REMOVE, TINY, TINY);
}

/* What spills lands on the device that the files are being read from. */
static void interrupted_move_that_spills_loses_nothing(void **state)
{
	assert_ok(put_records(*state, 0, RECORDS_PER_MIB * 3 / 2, true));
	interrupt_each_step(*state, REMOVE, REMOVE, TINY, KEEP);
}

/* The old and the new file table lie on one device. */
static void interrupted_change_of_db_loses_nothing(void **state)
{
	interrupt_each_step(*state, TINY, TINY, TINY, KEEP);
}

static void interrupted_move_back_loses_nothing(void **state)
{
	interrupt_each_step(*state, TINY, TINY, REMOVE, REMOVE);
}

static void only_an_unfinished_move_leaves_a_device_abandoned(void **state)
{
	struct stand *stand = *state;
	struct dev *used = migrate(stand, TINY, KEEP).changes[PLACE_DB].dev;
	struct dev *fresh = sim_dev_add_side(stand->dev, TINY);
	struct super super, next;
	enum place place;
	bool degraded;

	assert_ok(super_read(stand->dev, &super, &degraded, &stand->error));
	assert_int_equal(side_examine(&super, fresh, &place), SIDE_FOREIGN);
	next = super;
	assert_ok(side_join(&next, PLACE_DB, fresh, fresh->name, TINY));
	assert_int_equal(side_examine(&super, fresh, &place), SIDE_ABANDONED);
	assert_int_equal(side_examine(&super, used, &place), SIDE_CURRENT);
	assert_int_equal(side_examine(&next, used, &place), SIDE_FOREIGN);
}

static void damaged_label_is_mended_from_its_copy(void **state)
{
	struct stand *stand = *state;
	struct dev *db = migrate(stand, TINY, KEEP).changes[PLACE_DB].dev;

	for (u32 copy = 0; copy < LABEL_COPIES; copy++) {
		stand_crash(stand, SIM_PROCESS_DEATH);
		sim_dev_flip(db, label_offset(copy) + 100, 1);
		assert_ok(stand_open(stand));
	}
	stand_crash(stand, SIM_PROCESS_DEATH);
	for (u32 copy = 0; copy < LABEL_COPIES; copy++)
		sim_dev_flip(db, label_offset(copy) + 100, 1);
	assert_int_equal(stand_open(stand), -EMEDIUMTYPE);
	assert_non_null(strstr(stand->error.text, "are damaged"));
}

static void lifetime_figures_add_up_across_crashes(void **state)
{
	struct stand *stand = *state;

	for (u64 round = 1; round <= 4; round++) {
		assert_ok(stand_fill(stand, 0, MiB, round));
		stand_settle(stand);
		assert_ok(stand_fill(stand, 0, MiB, round));
		stand_crash(stand, SIM_PROCESS_DEATH);
		assert_ok(stand_open(stand));
		assert_int_equal(
			stand_settle(stand)
				.lifetime.figures[LIFETIME_BYTES_WRITTEN],
			2 * round * MiB);
	}
}

#define TEST(name) \
	cmocka_unit_test_setup_teardown(name, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_device_gets_only_its_own_writes),
		TEST(commit_does_not_wait_for_the_main_device),
		TEST(flush_covers_the_data_and_the_log),
		TEST(spilled_records_survive_power_cuts),
		TEST(larger_device_ends_the_spill),
		TEST(moving_back_takes_room_or_is_refused),
		TEST(interrupted_move_to_new_devices_loses_nothing),
		TEST(interrupted_change_of_db_loses_nothing),
		TEST(interrupted_move_back_loses_nothing),
		TEST(interrupted_move_that_spills_loses_nothing),
		TEST(only_an_unfinished_move_leaves_a_device_abandoned),
		TEST(damaged_label_is_mended_from_its_copy),
		TEST(lifetime_figures_add_up_across_crashes),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
