// SPDX-License-Identifier: GPL-2.0
/* Discarding freed space on the device. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tests/support/stand.h"

#include <cmocka.h>

#define FREED (100 * MiB)

static void (*start_job)(struct sched *sched, enum lane lane, struct job *job);
static struct job *stuck;
static u32 refusals;

static u64 discarded(struct stand *stand)
{
	return sim_dev_stats(stand->dev).bytes_discarded;
}

static void free_some_space(struct stand *stand)
{
	assert_int_equal(stand_fill(stand, 0, FREED + MiB, 1), 0);
	stand_settle(stand);
	assert_int_equal(stand_io(stand, IO_ZERO, 0, FREED, NULL), 0);
	stand_settle(stand);
	sim_sleep(&stand->sim, 10 * SEC);
}

static void nothing_is_discarded_unless_the_device_wants_it(void **state)
{
	free_some_space(*state);
	assert_int_equal(discarded(*state), 0);
}

static void exactly_the_freed_space_is_discarded(void **state)
{
	struct stand *stand = *state;

	stand->dev->discards = true;
	free_some_space(stand);
	assert_int_equal(discarded(stand), FREED);
	assert_int_equal(stand_check(stand, FREED, MiB, 1), 0);
}

static void hold_discard(struct sched *sched, enum lane lane, struct job *job)
{
	if (lane != LANE_CONTROL) {
		start_job(sched, lane, job);
		return;
	}
	assert_null(stuck);
	stuck = job;
}

/* Writes until one has to wait. Gives where that is. */
static u64 fill_until_stalled(struct stand *stand, struct stand_io *io)
{
	static u8 twos[MiB] __attribute__((aligned(BLOCK_BYTES)));
	u64 at = GiB;

	memset(twos, 2, sizeof(twos));
	for (;; at += MiB) {
		stand_start(stand->volume, io, IO_WRITE, at, MiB, twos);
		if (stand_wait(stand, io) == -ETIMEDOUT)
			return at;
		assert_int_equal(io->err, 0);
	}
}

static void a_write_waits_for_the_blocks_of_a_discard_in_flight(void **state)
{
	struct stand *stand = *state;
	struct store_stats stats;
	struct stand_io io;
	u64 end;

	stand->dev->discards = true;
	start_job = stand->sim.sched.start_job;
	stand->sim.sched.start_job = hold_discard;
	free_some_space(stand);
	assert_non_null(stuck);
	store_stats(stand->store, &stats);
	assert_int_equal(stats.data, MiB);

	end = fill_until_stalled(stand, &io);
	stand->sim.sched.start_job = start_job;
	sched_job(&stand->sim.sched, LANE_CONTROL, stuck);
	assert_int_equal(stand_wait(stand, &io), 0);
	assert_int_equal(stand_check(stand, GiB, end + MiB - GiB, 2), 0);
	assert_in_range(discarded(stand), MiB, FREED);
}

static int refuse(struct dev *dev, u64 offset, u64 len)
{
	refusals++;
	return -EOPNOTSUPP;
}

static void a_device_that_cannot_discard_is_asked_once(void **state)
{
	static struct dev_ops ops;
	struct stand *stand = *state;

	ops = *stand->dev->ops;
	ops.discard = refuse;
	stand->dev->ops = &ops;
	stand->dev->discards = true;
	free_some_space(stand);
	assert_int_equal(refusals, 1);
	assert_int_equal(stand_fill(stand, 0, 2 * FREED - 20 * MiB, 3), 0);
}

#define TEST(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(nothing_is_discarded_unless_the_device_wants_it),
		TEST(exactly_the_freed_space_is_discarded),
		TEST(a_write_waits_for_the_blocks_of_a_discard_in_flight),
		TEST(a_device_that_cannot_discard_is_asked_once),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
