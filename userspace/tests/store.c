// SPDX-License-Identifier: GPL-2.0
/* Particular behaviours of the store. The simulator mixes them at random. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "store/engine.h"
#include "tests/support/stand.h"

#include <cmocka.h>

#define B BLOCK_BYTES
#define TiB (1024 * GiB)
#define assert_ok(call) assert_int_equal(call, 0)

static int flush(struct stand *stand)
{
	return stand_io(stand, IO_FLUSH, 0, 0, NULL);
}

static void restart(struct stand *stand, enum sim_crash crash)
{
	stand_crash(stand, crash);
	if (stand_open(stand))
		fail_msg("%s", stand->error.text);
}

static u64 find_block(struct stand *stand, u8 value)
{
	u8 block[B];
	u64 offset = 0;

	assert_true(sim_dev_find(stand->dev, memset(block, value, B), &offset));
	return offset;
}

static void a_flush_is_one_barrier_and_a_second_is_none(void **state)
{
	struct stand *stand = *state;
	const u64 before = sim_dev_counts(stand->dev)->barriers;

	assert_ok(stand_fill(stand, 0, 2 * MiB, 1));
	assert_ok(flush(stand));
	assert_ok(flush(stand));
	assert_int_equal(sim_dev_counts(stand->dev)->barriers - before, 1);
	restart(stand, SIM_POWER_CUT);
	assert_ok(stand_check(stand, 0, 2 * MiB, 1));
}

static void a_habit_of_flushing_starts_the_barrier_early(void **state)
{
	struct stand *stand = *state;
	u64 before;

	for (u32 i = 0; i < 8; i++) {
		assert_ok(stand_fill(stand, 0, B, 1));
		assert_ok(flush(stand));
	}
	before = sim_dev_counts(stand->dev)->barriers;
	assert_ok(stand_fill(stand, 0, B, 2));
	sim_drain(&stand->sim);
	assert_int_equal(sim_dev_counts(stand->dev)->barriers - before, 1);
	assert_ok(flush(stand));
	assert_int_equal(sim_dev_counts(stand->dev)->barriers - before, 1);

	/* A broken habit costs one barrier. */
	assert_ok(stand_fill(stand, B, 4 * MiB, 3));
	assert_int_equal(sim_dev_counts(stand->dev)->barriers - before, 2);
	restart(stand, SIM_POWER_CUT);
	assert_ok(stand_check(stand, 0, B, 2));
}

static void writes_that_arrive_together_share_two_device_writes(void **state)
{
	struct stand *stand = *state;
	u8 *data = memset(xalloc_blocks(32), 7, 32 * B);
	const u64 before = sim_dev_stats(stand->dev).changes;
	struct stand_io ios[32];

	for (u64 i = 0; i < 32; i++)
		stand_start(stand->volume, &ios[i], IO_WRITE, i * 5 * B, B,
			    data + i * B);
	for (u32 i = 0; i < 32; i++)
		assert_ok(stand_wait(stand, &ios[i]));
	assert_int_equal(sim_dev_stats(stand->dev).changes - before, 2);
	free(data);
}

static void zeros_take_no_space(void **state)
{
	struct stand *stand = *state;

	assert_ok(stand_fill(stand, 0, 4 * MiB, 1));
	assert_int_equal(stand_settle(stand).data, 4 * MiB);
	assert_ok(stand_fill(stand, MiB, 300 * MiB, 0));
	assert_int_equal(stand_settle(stand).data, MiB);
	assert_ok(stand_check(stand, MiB, 3 * MiB, 0));
}

static void damage_to_flushed_data_is_eio_and_never_the_old_data(void **state)
{
	struct stand *stand = *state;

	assert_ok(stand_fill(stand, 0, 3 * B, 1));
	assert_ok(stand_fill(stand, B, B, 2));
	assert_ok(flush(stand));
	sim_sleep(&stand->sim, 100 * MSEC);
	stand_crash(stand, SIM_PROCESS_DEATH);
	sim_dev_flip(stand->dev, find_block(stand, 2) + 99, 3);
	assert_ok(stand_open(stand));
	assert_int_equal(stand_check(stand, B, B, 2), -EIO);
	assert_ok(stand_check(stand, 0, B, 1));
	assert_ok(stand_check(stand, 2 * B, B, 1));
	assert_int_equal(stand_settle(stand).bad_reads, 1);
	assert_ok(stand_fill(stand, B, B, 3));
	assert_ok(stand_check(stand, B, B, 3));
}

static void a_read_that_goes_wrong_once_is_repeated_and_counted(void **state)
{
	const struct sim_faults faults = { .flip_read = 32 };
	struct stand *stand = *state;
	struct store_stats stats;

	assert_ok(stand_fill(stand, 0, B, 1));
	sim_dev_faults(stand->dev, &faults, NULL);
	while (sim_dev_stats(stand->dev).faults < 12)
		assert_ok(stand_check(stand, 0, B, 1));
	stats = stand_settle(stand);
	assert_int_equal(stats.read_retries, sim_dev_stats(stand->dev).faults);
	assert_int_equal(stats.bad_reads, 0);
}

static void a_gap_below_the_watermark_refuses_the_store(void **state)
{
	struct stand *stand = *state;
	const u64 first =
		log_offset(&stand->store->super, stand->store->log.next);

	assert_ok(stand_fill(stand, 0, B, 1));
	assert_ok(flush(stand));
	assert_ok(stand_fill(stand, B, B, 2));
	stand_crash(stand, SIM_PROCESS_DEATH);
	sim_dev_flip(stand->dev, first + 50, 0);
	assert_int_equal(stand_open(stand), -EUCLEAN);
	assert_non_null(strstr(stand->error.text, "the log is damaged"));
}

static void a_failed_barrier_sticks_and_reads_go_on(void **state)
{
	const struct sim_faults faults = { .fail_barrier = 1 };
	struct stand *stand = *state;

	assert_ok(stand_fill(stand, 0, B, 1));
	sim_dev_faults(stand->dev, &faults, NULL);
	assert_int_equal(flush(stand), -EIO);
	sim_dev_faults(stand->dev, NULL, NULL);
	assert_int_equal(flush(stand), -EIO);
	assert_int_equal(stand_fill(stand, B, B, 1), -EIO);
	assert_ok(stand_check(stand, 0, B, 1));
	assert_non_null(stand_settle(stand).failure);
}

static void zeroing_a_vast_range_costs_only_what_it_holds(void **state)
{
	struct stand *stand = *state;
	u64 before;

	for (u64 i = 0; i < 8; i++) {
		assert_ok(stand_fill(stand, i * 1000 * TiB, 2 * B, 1));
		if (i == 3)
			stand_settle(stand);
	}
	before = stand->store->log.next;
	assert_ok(stand_io(stand, IO_ZERO, B, 7000 * TiB, NULL));
	assert_int_equal(stand->store->log.next - before, 8);
	assert_int_equal(stand_settle(stand).data, 2 * B);
	assert_ok(stand_check(stand, 0, B, 1));
	assert_ok(stand_check(stand, 7000 * TiB, B, 0));
	assert_ok(stand_check(stand, 7000 * TiB + B, B, 1));
}

static void assert_run(struct stand *stand, u64 offset, u64 length, bool hole)
{
	struct stand_io io;

	stand_start(stand->volume, &io, IO_EXTENT, offset, 100 * TiB, NULL);
	assert_ok(stand_wait(stand, &io));
	assert_int_equal(io.io.run.length, length);
	assert_int_equal(io.io.run.hole, hole);
}

static void extents_leap_over_missing_objects(void **state)
{
	struct stand *stand = *state;

	assert_ok(stand_fill(stand, 9 * TiB + B, 2 * B, 1));
	assert_run(stand, 5, 9 * TiB - 5, true);
	assert_run(stand, 9 * TiB, B, true);
	assert_run(stand, 9 * TiB + B + 1, 2 * B - 1, false);
	assert_run(stand, 10 * TiB, 100 * TiB, true);
}

/* Gives how many bytes fitted. */
static u64 fill_store(struct stand *stand)
{
	u64 end = 0;

	for (u64 step = MiB; step >= B; step /= 16)
		while (!stand_fill(stand, end, step, 1))
			end += step;
	assert_int_equal(stand_fill(stand, end, B, 1), -ENOSPC);
	return end;
}

static void a_full_store_overwrites_discards_and_restarts(void **state)
{
	struct stand *stand = *state;
	const u64 avail = stand_settle(stand).avail;
	const u64 end = fill_store(stand);

	assert_int_equal(end, avail);
	restart(stand, SIM_PROCESS_DEATH);
	assert_ok(stand_fill(stand, 0, 40 * MiB, 2));
	assert_int_equal(stand_fill(stand, end, B, 1), -ENOSPC);
	for (u64 i = 0; i < 256; i++)
		assert_ok(stand_io(stand, IO_ZERO, i * 3 * B, B, NULL));
	assert_ok(stand_fill(stand, ROUND_UP(end, MiB), MiB, 3));
	assert_int_equal(stand_settle(stand).avail, 0);
	assert_ok(stand_check(stand, 4 * MiB, 36 * MiB, 2));
}

static void committed(void *arg, int err)
{
	assert_ok(err);
	*(bool *)arg = true;
}

static void reclaiming_a_layer_resumes_after_a_crash(void **state)
{
	struct stand *stand = *state;
	const u64 avail = stand_settle(stand).avail;
	struct txn *txn;
	bool done = false;

	for (u64 i = 0; i < 3000; i++)
		assert_ok(stand_fill(stand, i * GiB, B, 1));
	txn = txn_begin();
	txn_drop_layer(txn, stand->layer);
	store_commit(stand->store, txn, committed, &done);
	assert_true(sim_run_until(&stand->sim, &done));
	stand->layer = 0;
	restart(stand, SIM_POWER_CUT);
	assert_int_equal(stand_settle(stand).avail, avail);
	restart(stand, SIM_POWER_CUT);
	assert_int_equal(stand_settle(stand).avail, avail);
}

static void memory_stays_within_its_setting(void **state)
{
	struct stand *stand = *state;

	for (u64 i = 0; i < 3000; i++) {
		assert_ok(stand_fill(stand, i * GiB, B, 1 + i % 200));
		assert_ok(stand_check(stand, i / 2 * GiB, B, 1 + i / 2 % 200));
	}
	assert_true(stand_settle(stand).index_bytes <=
		    STORE_MIN_MEMORY * 3 / 4);
}

#define test(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(a_flush_is_one_barrier_and_a_second_is_none),
		test(a_habit_of_flushing_starts_the_barrier_early),
		test(writes_that_arrive_together_share_two_device_writes),
		test(zeros_take_no_space),
		test(damage_to_flushed_data_is_eio_and_never_the_old_data),
		test(a_read_that_goes_wrong_once_is_repeated_and_counted),
		test(a_gap_below_the_watermark_refuses_the_store),
		test(a_failed_barrier_sticks_and_reads_go_on),
		test(zeroing_a_vast_range_costs_only_what_it_holds),
		test(extents_leap_over_missing_objects),
		test(a_full_store_overwrites_discards_and_restarts),
		test(reclaiming_a_layer_resumes_after_a_crash),
		test(memory_stays_within_its_setting),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
