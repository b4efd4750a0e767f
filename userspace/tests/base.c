// SPDX-License-Identifier: GPL-2.0
/* Checksums, and the event loop on a real ring and on epoll. */
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/endian.h"
#include "base/loop.h"
#include "base/mempool.h"

#include <cmocka.h>

static void crc32c_gives_the_values_that_ceph_gives(void **state)
{
	static const u8 zeros[4096];

	assert_int_equal(crc32c(0xffffffff, "123456789", 9), 0x1cf96d7c);
	assert_int_equal(~crc32c(0xffffffff, "123456789", 9), 0xe3069283);
	assert_int_equal(crc32c(0xffffffff, zeros, sizeof(zeros)), 0x6706be76);
	assert_int_equal(crc32c(0, "ceph", 4), 0x575990d6);
}

static void seal_with_crc(u8 *block, u8 fill)
{
	__le32 crc;

	memset(block, fill, BLOCK_BYTES);
	crc = cpu_to_le32(crc32c(~0U, block, BLOCK_BYTES - sizeof(crc)));
	memcpy(block + BLOCK_BYTES - sizeof(crc), &crc, sizeof(crc));
}

static void blocks_that_end_in_their_own_crc_are_told_apart(void **state)
{
	u8 old[BLOCK_BYTES], new[BLOCK_BYTES];

	seal_with_crc(old, 1);
	seal_with_crc(new, 2);
	assert_int_equal(crc32c(~0U, old, BLOCK_BYTES),
			 crc32c(~0U, new, BLOCK_BYTES));
	assert_int_not_equal(block_checksum(CSUM_XXH3, old),
			     block_checksum(CSUM_XXH3, new));
}

static void any_set_bit_makes_a_block_not_zero(void **state)
{
	u8 block[BLOCK_BYTES] = { 0 };

	assert_true(block_is_zero(block));
	for (size_t i = 0; i < sizeof(block); i++) {
		block[i] = 0x80;
		assert_false(block_is_zero(block));
		block[i] = 0;
	}
}

static int make_loop(void **state)
{
	struct error error;

	return loop_create(50 * USEC, (struct loop **)state, &error);
}

static int destroy_loop(void **state)
{
	loop_destroy(*state);
	return 0;
}

struct probe {
	struct timer timer;
	struct job job;
	struct loop_op op;
	pthread_t worker;
	int result;
	u32 turn; /* when it was called, from 1 */
};

static u32 calls;

static void timer_fired(struct timer *timer)
{
	container_of(timer, struct probe, timer)->turn = ++calls;
}

static void timers_fire_in_order_unless_cancelled(void **state)
{
	static const u64 delays[] = { 30 * MSEC, 1 * MSEC, 2 * MSEC,
				      60 * MSEC };
	struct sched *sched = loop_sched(*state);
	const u64 start = sched_now(sched);
	struct probe probes[4] = { 0 };

	calls = 0;
	for (u32 i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i].timer.fire = timer_fired;
		sched_timer(sched, &probes[i].timer, delays[i]);
	}
	timer_cancel(&probes[2].timer);
	while (calls < 3)
		loop_turn(*state);
	assert_int_equal(probes[2].turn, 0);
	assert_true(probes[1].timer.due > probes[0].timer.due ||
		    probes[1].turn < probes[0].turn);
	assert_int_equal(probes[3].turn, 3);
	assert_true(sched_now(sched) - start >= 60 * MSEC);
}

static void job_work(struct job *job)
{
	container_of(job, struct probe, job)->worker = pthread_self();
}

static void job_done(struct job *job)
{
	struct probe *probe = container_of(job, struct probe, job);

	probe->result = !pthread_equal(probe->worker, pthread_self());
	probe->turn = ++calls;
}

static void jobs_work_elsewhere_and_finish_on_the_loop(void **state)
{
	static struct probe probes[1000];

	calls = 0;
	for (u32 i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i].job =
			(struct job){ .work = job_work, .done = job_done };
		sched_job(loop_sched(*state), i % LANES, &probes[i].job);
	}
	while (calls < ARRAY_SIZE(probes))
		loop_turn(*state);
	for (u32 i = 0; i < ARRAY_SIZE(probes); i++)
		assert_true(probes[i].result);
}

static struct sched *restless_sched;

static void run_again(struct task *task)
{
	sched_defer(restless_sched, task);
}

static void a_task_that_never_rests_starves_no_event(void **state)
{
	struct probe probe = { .job = { .work = job_work, .done = job_done } };
	struct task task = { .run = run_again };

	restless_sched = loop_sched(*state);
	run_again(&task);
	sched_job(restless_sched, LANE_CATALOG, &probe.job);
	while (!probe.turn)
		loop_turn(*state);
	assert_true(probe.result);
	task_cancel(&task);
}

static void op_done(struct loop_op *op, int result)
{
	struct probe *probe = container_of(op, struct probe, op);

	probe->result = result;
	probe->turn = ++calls;
}

static void more_operations_than_the_ring_holds_all_complete(void **state)
{
	static struct probe probes[20000];

	calls = 0;
	for (u32 i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i].op.done = op_done;
		io_uring_prep_nop(loop_sqe(*state, &probes[i].op));
	}
	while (calls < ARRAY_SIZE(probes))
		loop_turn(*state);
	for (u32 i = 0; i < ARRAY_SIZE(probes); i++)
		assert_int_not_equal(probes[i].turn, 0);
}

static void a_cancelled_operation_still_completes(void **state)
{
	struct probe probe = { .op.done = op_done };
	int fds[2];
	char byte;

	assert_int_equal(pipe(fds), 0);
	io_uring_prep_read(loop_sqe(*state, &probe.op), fds[0], &byte, 1, 0);
	loop_cancel(*state, &probe.op);
	while (!probe.turn)
		loop_turn(*state);
	assert_int_equal(probe.result, -ECANCELED);
	close(fds[0]);
	close(fds[1]);
}

static void ignore_timer(struct timer *timer)
{
}

static void await(struct loop *loop, const struct probe *probe)
{
	while (!probe->turn)
		loop_turn(loop);
}

/* The second pair has the first one's numbers. */
static void input_and_room_are_awaited_apart_on_one_socket(void **state)
{
	static char bytes[64 * KiB];

	for (u32 pair = 0; pair < 2; pair++) {
		struct probe input = { .op.done = op_done }, room = input;
		char byte = 0;
		int fds[2];

		assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
		while (send(fds[0], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
			continue;
		io_uring_prep_recv(loop_sqe(*state, &input.op), fds[0], &byte,
				   1, 0);
		io_uring_prep_poll_add(loop_sqe(*state, &room.op), fds[0],
				       POLLOUT);
		sched_timer(loop_sched(*state),
			    &(struct timer){ .fire = ignore_timer }, 0);
		loop_turn(*state);
		assert_false(input.turn || room.turn);

		assert_int_equal(write(fds[1], "x", 1), 1);
		await(*state, &input);
		assert_true(input.result == 1 && byte == 'x' && !room.turn);
		while (recv(fds[1], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
			continue;
		await(*state, &room);
		assert_true(room.result & POLLOUT);
		close(fds[0]);
		close(fds[1]);
	}
}

static void a_remapped_area_keeps_its_bytes_and_backs_no_others(void **state)
{
	const u64 before = mempool_committed();
	u8 *area = mempool_remap(MEMPOOL_allocator, NULL, 64 * MiB);
	struct memory_use use;

	area[MiB] = 7;
	area = mempool_remap(MEMPOOL_allocator, area, 128 * MiB);
	assert_int_equal(area[MiB], 7);
	assert_int_equal(area[128 * MiB - 1], 0);
	assert_int_equal(mempool_committed() - before, 128 * MiB);
	mempools_read(&use);
	assert_in_range(use.pools[MEMPOOL_allocator].bytes, 1, 8 * MiB);
	assert_null(mempool_remap(MEMPOOL_allocator, area, 0));
	assert_int_equal(mempool_committed(), before);
}

/* For good, so these tests come last. */
static int make_epoll_loop(void **state)
{
	loop_forbid_ring();
	return make_loop(state) ?: loop_has_ring(*state);
}

#define loop_test(f) cmocka_unit_test_setup_teardown(f, make_loop, destroy_loop)
#define epoll_test(f)                                                    \
	{                                                                \
#f "_with_epoll", f, make_epoll_loop, destroy_loop, NULL \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crc32c_gives_the_values_that_ceph_gives),
		cmocka_unit_test(
			blocks_that_end_in_their_own_crc_are_told_apart),
		cmocka_unit_test(any_set_bit_makes_a_block_not_zero),
		cmocka_unit_test(
			a_remapped_area_keeps_its_bytes_and_backs_no_others),
		loop_test(timers_fire_in_order_unless_cancelled),
		loop_test(jobs_work_elsewhere_and_finish_on_the_loop),
		loop_test(a_task_that_never_rests_starves_no_event),
		loop_test(more_operations_than_the_ring_holds_all_complete),
		loop_test(a_cancelled_operation_still_completes),
		loop_test(input_and_room_are_awaited_apart_on_one_socket),
		epoll_test(timers_fire_in_order_unless_cancelled),
		epoll_test(jobs_work_elsewhere_and_finish_on_the_loop),
		epoll_test(a_task_that_never_rests_starves_no_event),
		epoll_test(more_operations_than_the_ring_holds_all_complete),
		epoll_test(a_cancelled_operation_still_completes),
		epoll_test(input_and_room_are_awaited_apart_on_one_socket),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
