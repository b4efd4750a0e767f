// SPDX-License-Identifier: GPL-2.0
/* The device layer, and the simulated device that other tests rely on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "tests/sim/sim.h"

#include <cmocka.h>

#define BLOCKS 16
#define BYTES (BLOCKS * BLOCK_BYTES)

struct fixture {
	struct sim sim;
	struct dev *dev;
	u8 *data, *back;
};

struct waiter {
	struct dev_io io;
	struct iovec iov[3];
	bool done;
	int err;
};

static int set_up(void **state)
{
	struct fixture *f = xzalloc(sizeof(*f));

	sim_init(&f->sim, 1);
	f->dev = sim_dev_new(&f->sim, GiB);
	f->data = xalloc_blocks(BLOCKS);
	f->back = xalloc_blocks(BLOCKS);
	rng_fill(&f->sim.rng, f->data, BYTES);
	*state = f;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	f->dev->ops->close(f->dev);
	free(f->data);
	free(f->back);
	free(f);
	return 0;
}

static void note_end(struct dev_io *io, int err)
{
	struct waiter *waiter = container_of(io, struct waiter, io);

	assert_false(waiter->done);
	waiter->done = true;
	waiter->err = err;
}

static void start(struct fixture *f, struct waiter *waiter, enum dev_op op,
		  void *memory, u64 offset)
{
	u8 *buf = memory;

	*waiter = (struct waiter){
		.io = { .op = op, .offset = offset, .done = note_end },
	};
	if (buf) {
		waiter->iov[0] = (struct iovec){ buf, 4 * KiB };
		waiter->iov[1] = (struct iovec){ buf + 4 * KiB, 12 * KiB };
		waiter->iov[2] =
			(struct iovec){ buf + 16 * KiB, BYTES - 16 * KiB };
		waiter->io.iov = waiter->iov;
		waiter->io.nr_iov = ARRAY_SIZE(waiter->iov);
	}
	dev_submit(f->dev, &waiter->io);
	assert_false(waiter->done);
}

static int run(struct fixture *f, enum dev_op op, u8 *buf, u64 offset)
{
	struct waiter waiter;

	start(f, &waiter, op, buf, offset);
	assert_true(sim_run_until(&f->sim, &waiter.done));
	return waiter.err;
}

static bool holds_data(struct fixture *f, u64 offset)
{
	assert_int_equal(dev_read(f->dev, f->back, BYTES, offset), 0);
	return !memcmp(f->data, f->back, BYTES);
}

static void short_and_interrupted_transfers_continue(void **state)
{
	const struct sim_faults faults = { .shorten = 2 };
	struct fixture *f = *state;

	sim_dev_faults(f->dev, &faults, &faults);
	for (u64 at = 0; at < 200 * BYTES; at += 2 * BYTES) {
		assert_int_equal(run(f, DEV_WRITE, f->data, at), 0);
		assert_true(holds_data(f, at));
		assert_int_equal(dev_write(f->dev, f->data, BYTES, at + BYTES),
				 0);
		memset(f->back, 0, BYTES);
		assert_int_equal(run(f, DEV_READ, f->back, at + BYTES), 0);
		assert_memory_equal(f->back, f->data, BYTES);
		assert_int_equal(run(f, DEV_BARRIER, NULL, 0), 0);
		assert_int_equal(dev_barrier(f->dev), 0);
	}
	assert_int_equal(sim_dev_counts(f->dev)->bytes_written, 200 * BYTES);
	assert_int_equal(sim_dev_counts(f->dev)->bytes_read, 200 * BYTES);
	assert_int_equal(sim_dev_counts(f->dev)->barriers, 200);
}

static void failed_barrier_fails_all_later_ones(void **state)
{
	const struct sim_faults faults = { .fail_barrier = 1 };
	struct fixture *f = *state;

	for (int blocking = 0; blocking < 2; blocking++) {
		sim_dev_faults(f->dev, &faults, &faults);
		assert_int_equal(blocking ? dev_barrier(f->dev) :
					    run(f, DEV_BARRIER, NULL, 0),
				 -EIO);
		sim_dev_faults(f->dev, NULL, NULL);
		assert_int_equal(dev_barrier(f->dev), -EIO);
		assert_int_equal(run(f, DEV_BARRIER, NULL, 0), -EIO);
		assert_int_equal(run(f, DEV_READ, f->back, 0), 0);
		sim_dev_restart(f->dev, SIM_PROCESS_DEATH);
		assert_int_equal(dev_barrier(f->dev), 0);
	}
}

static void failed_transfer_fails_no_other(void **state)
{
	const struct sim_faults faults = { .fail_read = 1, .fail_write = 1 };
	struct fixture *f = *state;

	sim_dev_faults(f->dev, &faults, &faults);
	assert_int_equal(run(f, DEV_WRITE, f->data, 0), -EIO);
	assert_int_equal(dev_read(f->dev, f->back, BYTES, 0), -EIO);
	sim_dev_faults(f->dev, NULL, NULL);
	assert_int_equal(run(f, DEV_WRITE, f->data, 0), 0);
	assert_true(holds_data(f, 0));
}

static void power_cut_keeps_tears_or_drops_only_the_unflushed(void **state)
{
	struct fixture *f = *state;
	u32 kept = 0, torn = 0, dropped = 0;

	for (u64 at = 0; at < 200 * BYTES; at += 2 * BYTES) {
		run(f, DEV_WRITE, f->data, at);
		run(f, DEV_BARRIER, NULL, 0);
		run(f, DEV_WRITE, f->data, at + BYTES);
		sim_dev_restart(f->dev, SIM_PROCESS_DEATH);
		assert_true(holds_data(f, at + BYTES));
		sim_dev_restart(f->dev, SIM_POWER_CUT);
		assert_true(holds_data(f, at));
		if (holds_data(f, at + BYTES))
			kept++;
		else if (block_is_zero(f->back))
			dropped++;
		else if (memcmp(f->back, f->data, BLOCK_BYTES) != 0)
			torn++;
	}
	assert_true(kept && torn && dropped);
}

static void barrier_does_not_cover_a_write_in_flight(void **state)
{
	struct fixture *f = *state;
	u32 lost = 0;

	for (u64 at = 0; at < 100 * BYTES; at += BYTES) {
		struct waiter write, barrier;

		start(f, &write, DEV_WRITE, f->data, at);
		start(f, &barrier, DEV_BARRIER, NULL, 0);
		while (!write.done)
			sim_step(&f->sim);
		if (!barrier.done) {
			sim_drain(&f->sim);
			sim_dev_restart(f->dev, SIM_POWER_CUT);
			lost += !holds_data(f, at);
		}
	}
	assert_true(lost);
}

static void write_in_flight_at_a_crash_may_land(void **state)
{
	struct fixture *f = *state;
	u32 landed = 0;

	for (u64 at = 0; at < 100 * BYTES; at += BYTES) {
		struct waiter write;

		start(f, &write, DEV_WRITE, f->data, at);
		sim_dev_freeze(f->dev);
		sim_drain(&f->sim);
		assert_int_equal(write.err, -EIO);
		sim_dev_restart(f->dev, SIM_PROCESS_DEATH);
		landed += holds_data(f, at);
	}
	assert_in_range(landed, 1, 99);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(short_and_interrupted_transfers_continue),
		TEST(failed_barrier_fails_all_later_ones),
		TEST(failed_transfer_fails_no_other),
		TEST(power_cut_keeps_tears_or_drops_only_the_unflushed),
		TEST(barrier_does_not_cover_a_write_in_flight),
		TEST(write_in_flight_at_a_crash_may_land),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
