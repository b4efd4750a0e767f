// SPDX-License-Identifier: GPL-2.0
/* Particular behaviours of the store. The simulator mixes them at random. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "store/engine.h"
#include "tests/support/rig.h"

#include <cmocka.h>

#define B BLOCK_BYTES
#define TiB (1024 * GiB)
#define assert_ok(call) assert_int_equal(call, 0)

static int flush(struct rig *rig)
{
	return rig_io(rig, IO_FLUSH, 0, 0, NULL);
}

static void restart(struct rig *rig, enum sim_crash crash)
{
	rig_crash(rig, crash);
	if (rig_open(rig))
		fail_msg("%s", rig->error.text);
}

static u64 find_block(struct rig *rig, u8 value)
{
	u8 block[B];
	u64 offset = 0;

	assert_true(sim_dev_find(rig->dev, memset(block, value, B), &offset));
	return offset;
}

static void a_flush_is_one_barrier_and_a_second_is_none(void **state)
{
	struct rig *rig = *state;
	const u64 before = rig->dev->barriers;

	assert_ok(rig_fill(rig, 0, 2 * MiB, 1));
	assert_ok(flush(rig));
	assert_ok(flush(rig));
	assert_int_equal(rig->dev->barriers - before, 1);
	restart(rig, SIM_POWER_CUT);
	assert_ok(rig_check(rig, 0, 2 * MiB, 1));
}

static void writes_that_arrive_together_share_two_device_writes(void **state)
{
	struct rig *rig = *state;
	u8 *data = memset(xalloc_blocks(32), 7, 32 * B);
	const u64 before = sim_dev_stats(rig->dev).changes;
	struct rig_io ios[32];

	for (u64 i = 0; i < 32; i++)
		rig_start(rig->volume, &ios[i], IO_WRITE, i * 5 * B, B,
			  data + i * B);
	for (u32 i = 0; i < 32; i++)
		assert_ok(rig_wait(rig, &ios[i]));
	assert_int_equal(sim_dev_stats(rig->dev).changes - before, 2);
	free(data);
}

static void zeros_take_no_space(void **state)
{
	struct rig *rig = *state;

	assert_ok(rig_fill(rig, 0, 4 * MiB, 1));
	assert_int_equal(rig_settle(rig).data, 4 * MiB);
	assert_ok(rig_fill(rig, MiB, 300 * MiB, 0));
	assert_int_equal(rig_settle(rig).data, MiB);
	assert_ok(rig_check(rig, MiB, 3 * MiB, 0));
}

static void damage_to_flushed_data_is_eio_and_never_the_old_data(void **state)
{
	struct rig *rig = *state;

	assert_ok(rig_fill(rig, 0, 3 * B, 1));
	assert_ok(rig_fill(rig, B, B, 2));
	assert_ok(flush(rig));
	sim_sleep(&rig->sim, 100 * MSEC);
	rig_crash(rig, SIM_PROCESS_DEATH);
	sim_dev_flip(rig->dev, find_block(rig, 2) + 99, 3);
	assert_ok(rig_open(rig));
	assert_int_equal(rig_check(rig, B, B, 2), -EIO);
	assert_ok(rig_check(rig, 0, B, 1));
	assert_ok(rig_check(rig, 2 * B, B, 1));
	assert_int_equal(rig_settle(rig).bad_reads, 1);
	assert_ok(rig_fill(rig, B, B, 3));
	assert_ok(rig_check(rig, B, B, 3));
}

static void a_gap_below_the_watermark_refuses_the_store(void **state)
{
	struct rig *rig = *state;
	const u64 first = log_offset(&rig->store->super, rig->store->log.next);

	assert_ok(rig_fill(rig, 0, B, 1));
	assert_ok(flush(rig));
	assert_ok(rig_fill(rig, B, B, 2));
	rig_crash(rig, SIM_PROCESS_DEATH);
	sim_dev_flip(rig->dev, first + 50, 0);
	assert_int_equal(rig_open(rig), -EUCLEAN);
	assert_non_null(strstr(rig->error.text, "the log is damaged"));
}

static void a_failed_barrier_sticks_and_reads_go_on(void **state)
{
	const struct sim_faults faults = { .fail_barrier = 1 };
	struct rig *rig = *state;

	assert_ok(rig_fill(rig, 0, B, 1));
	sim_dev_faults(rig->dev, &faults, NULL);
	assert_int_equal(flush(rig), -EIO);
	sim_dev_faults(rig->dev, NULL, NULL);
	assert_int_equal(flush(rig), -EIO);
	assert_int_equal(rig_fill(rig, B, B, 1), -EIO);
	assert_ok(rig_check(rig, 0, B, 1));
	assert_non_null(rig_settle(rig).failure);
}

static void zeroing_a_vast_range_costs_only_what_it_holds(void **state)
{
	struct rig *rig = *state;
	u64 before;

	for (u64 i = 0; i < 8; i++) {
		assert_ok(rig_fill(rig, i * 1000 * TiB, 2 * B, 1));
		if (i == 3)
			rig_settle(rig);
	}
	before = rig->store->log.next;
	assert_ok(rig_io(rig, IO_ZERO, B, 7000 * TiB, NULL));
	assert_int_equal(rig->store->log.next - before, 8);
	assert_int_equal(rig_settle(rig).data, 2 * B);
	assert_ok(rig_check(rig, 0, B, 1));
	assert_ok(rig_check(rig, 7000 * TiB, B, 0));
	assert_ok(rig_check(rig, 7000 * TiB + B, B, 1));
}

static void assert_run(struct rig *rig, u64 offset, u64 length, bool hole)
{
	struct rig_io io;

	rig_start(rig->volume, &io, IO_EXTENT, offset, 100 * TiB, NULL);
	assert_ok(rig_wait(rig, &io));
	assert_int_equal(io.io.run.length, length);
	assert_int_equal(io.io.run.hole, hole);
}

static void extents_leap_over_missing_objects(void **state)
{
	struct rig *rig = *state;

	assert_ok(rig_fill(rig, 9 * TiB + B, 2 * B, 1));
	assert_run(rig, 5, 9 * TiB - 5, true);
	assert_run(rig, 9 * TiB, B, true);
	assert_run(rig, 9 * TiB + B + 1, 2 * B - 1, false);
	assert_run(rig, 10 * TiB, 100 * TiB, true);
}

/* Gives how many bytes fitted. */
static u64 fill_store(struct rig *rig)
{
	u64 end = 0;

	for (u64 step = MiB; step >= B; step /= 16)
		while (!rig_fill(rig, end, step, 1))
			end += step;
	assert_int_equal(rig_fill(rig, end, B, 1), -ENOSPC);
	return end;
}

static void a_full_store_overwrites_discards_and_restarts(void **state)
{
	struct rig *rig = *state;
	const u64 avail = rig_settle(rig).avail;
	const u64 end = fill_store(rig);

	assert_int_equal(end, avail);
	restart(rig, SIM_PROCESS_DEATH);
	assert_ok(rig_fill(rig, 0, 40 * MiB, 2));
	assert_int_equal(rig_fill(rig, end, B, 1), -ENOSPC);
	for (u64 i = 0; i < 256; i++)
		assert_ok(rig_io(rig, IO_ZERO, i * 3 * B, B, NULL));
	assert_ok(rig_fill(rig, ROUND_UP(end, MiB), MiB, 3));
	assert_int_equal(rig_settle(rig).avail, 0);
	assert_ok(rig_check(rig, 4 * MiB, 36 * MiB, 2));
}

static void committed(void *arg, int err)
{
	assert_ok(err);
	*(bool *)arg = true;
}

static void reclaiming_a_layer_resumes_after_a_crash(void **state)
{
	struct rig *rig = *state;
	const u64 avail = rig_settle(rig).avail;
	struct txn *txn;
	bool done = false;

	for (u64 i = 0; i < 3000; i++)
		assert_ok(rig_fill(rig, i * GiB, B, 1));
	txn = txn_begin(rig->store);
	txn_drop_layer(txn, rig->layer);
	txn_commit(txn, committed, &done);
	assert_true(sim_run_until(&rig->sim, &done));
	rig->layer = 0;
	restart(rig, SIM_POWER_CUT);
	assert_int_equal(rig_settle(rig).avail, avail);
	restart(rig, SIM_POWER_CUT);
	assert_int_equal(rig_settle(rig).avail, avail);
}

static void memory_stays_within_its_setting(void **state)
{
	struct rig *rig = *state;

	for (u64 i = 0; i < 3000; i++) {
		assert_ok(rig_fill(rig, i * GiB, B, 1 + i % 200));
		assert_ok(rig_check(rig, i / 2 * GiB, B, 1 + i / 2 % 200));
	}
	assert_true(rig_settle(rig).index_bytes <= STORE_MIN_MEMORY * 3 / 4);
}

#define test(f) cmocka_unit_test_setup_teardown(f, rig_setup, rig_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(a_flush_is_one_barrier_and_a_second_is_none),
		test(writes_that_arrive_together_share_two_device_writes),
		test(zeros_take_no_space),
		test(damage_to_flushed_data_is_eio_and_never_the_old_data),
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
