// SPDX-License-Identifier: GPL-2.0
/* libaio's back-off, with a kernel that answers EAGAIN and timers hurried. */
#include <libaio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device/file.h"

#include <cmocka.h>

#define PENDING 1

struct rig {
	char path[32];
	struct loop *loop;
	struct dev *dev;
	struct iovec block;
	struct dev_io io;
	int err;
};

static u32 refusals; /* still to come */

/* Takes the place of the library's. */
int io_submit(io_context_t ctx, long nr, struct iocb *ios[])
{
	long taken;

	if (refusals) {
		refusals--;
		return -EAGAIN;
	}
	taken = syscall(SYS_io_submit, ctx, nr, ios);
	return taken < 0 ? -errno : (int)taken;
}

static u64 stopped_clock(struct sched *sched)
{
	return 0;
}

static void note_end(struct dev_io *io, int err)
{
	container_of(io, struct rig, io)->err = err;
}

/* Reads a block, and gives how long the pauses would have taken. */
static u64 read_block(struct rig *rig)
{
	struct sched *sched = loop_sched(rig->loop);
	u64 (*const now)(struct sched *) = sched->now;
	struct iovec iov = rig->block;
	u64 paused = 0;

	rig->io = (struct dev_io){
		.op = DEV_READ, .iov = &iov, .nr_iov = 1, .done = note_end
	};
	rig->err = PENDING;
	sched->now = stopped_clock;
	dev_submit(rig->dev, &rig->io);
	sched_run_tasks(sched);
	while (sched_next_due(sched) != UINT64_MAX) {
		paused += sched_next_due(sched);
		sched_run_timers(sched, sched_next_due(sched));
	}
	sched->now = now;
	while (rig->err == PENDING)
		loop_turn(rig->loop);
	return paused;
}

static void pauses_double_and_start_afresh_after_a_success(void **state)
{
	struct rig *rig = *state;

	for (int round = 0; round < 2; round++) {
		refusals = 3;
		assert_int_equal(read_block(rig), (125 + 250 + 500) * USEC);
		assert_int_equal(rig->err, 0);
	}
}

static void lasting_refusal_fails_the_request_after_16_pauses(void **state)
{
	struct rig *rig = *state;

	refusals = 17;
	assert_int_equal(read_block(rig), 125 * USEC * ((1 << 16) - 1));
	assert_int_equal(rig->err, -EBUSY);
	assert_int_equal(read_block(rig), 0);
	assert_int_equal(rig->err, 0);
}

static int set_up(void **state)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));
	struct error error;
	int fd;

	*rig = (struct rig){ .path = "/var/tmp/urbd-XXXXXX",
			     .block = { xalloc_blocks(1), BLOCK_BYTES } };
	fd = mkstemp(rig->path);
	if (fd < 0 || ftruncate(fd, MiB) || close(fd))
		return -1;
	loop_forbid_ring();
	return loop_create(0, &rig->loop, &error) ?:
		       dev_file_open(rig->path, rig->loop, &rig->dev, &error);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;
	const int err = unlink(rig->path);

	rig->dev->ops->close(rig->dev);
	loop_destroy(rig->loop);
	free(rig->block.iov_base);
	free(rig);
	return err;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(pauses_double_and_start_afresh_after_a_success),
		TEST(lasting_refusal_fails_the_request_after_16_pauses),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
