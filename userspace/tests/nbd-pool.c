// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "front/nbd/pool.h"
#include "tests/sim/sim.h"

#include <cmocka.h>

#define BLOCKS 300
#define USERS 8

struct user {
	struct task retry;
	struct borrower borrower;
	bool called;
	u8 *buffer;
	size_t bytes;
};

static struct sim sim;
static struct pool pool;
static struct user users[USERS];
static u32 times_stuck;

static void called(struct task *task)
{
	container_of(task, struct user, retry)->called = true;
}

static void stuck(struct pool *which)
{
	times_stuck++;
}

static bool borrow(struct user *user, size_t bytes)
{
	user->bytes = bytes;
	user->buffer = pool_borrow(&pool, &user->borrower, bytes);
	return user->buffer;
}

static void give_back(struct user *user)
{
	if (user->buffer)
		pool_return(&pool, &user->borrower, user->buffer, user->bytes);
	user->buffer = NULL;
	sim_drain(&sim);
}

static int start(void **state)
{
	sim_init(&sim, 1);
	pool_init(&pool, &sim.sched, BLOCKS * BLOCK_BYTES, stuck);
	times_stuck = 0;
	for (u32 i = 0; i < USERS; i++)
		users[i] = (struct user){ .retry.run = called,
					  .borrower.retry = &users[i].retry };
	return 0;
}

static int finish(void **state)
{
	for (u32 i = 0; i < USERS; i++) {
		pool_leave(&pool, &users[i].borrower);
		give_back(&users[i]);
	}
	pool_destroy(&pool);
	return 0;
}

static void buffers_are_aligned_and_never_overlap(void **state)
{
	for (u32 round = 0; round < 5000; round++) {
		const u8 id = rng_below(&sim.rng, USERS);
		struct user *user = &users[id];

		for (size_t i = 0; user->buffer && i < user->bytes; i += 512)
			assert_int_equal(user->buffer[i], id);
		give_back(user);
		if (borrow(user, rng_scale(&sim.rng, BLOCKS * BLOCK_BYTES)))
			memset(user->buffer, id, user->bytes);
		assert_int_equal((uintptr_t)user->buffer % BLOCK_BYTES, 0);
		pool_leave(&pool, &user->borrower);
	}
}

static void a_greedy_borrower_leaves_half(void **state)
{
	void *buffers[BLOCKS];
	u32 count = 0;

	while ((buffers[count] = pool_borrow(&pool, &users[0].borrower, 1)))
		count++;
	assert_int_equal(count, BLOCKS / 2);
	assert_true(borrow(&users[1], BLOCKS / 2 * BLOCK_BYTES));
	while (count--)
		pool_return(&pool, &users[0].borrower, buffers[count], 1);
}

static void small_requests_do_not_overtake_a_waiting_one(void **state)
{
	assert_true(borrow(&users[0], 200 * BLOCK_BYTES));
	assert_false(borrow(&users[1], 200 * BLOCK_BYTES));
	assert_false(borrow(&users[2], 1));
	give_back(&users[0]);
	assert_true(users[1].called && !users[2].called);
	assert_true(borrow(&users[1], 200 * BLOCK_BYTES));
	sim_drain(&sim);
	assert_true(users[2].called && borrow(&users[2], 1));
}

static void only_a_line_that_stands_still_is_stuck(void **state)
{
	assert_true(borrow(&users[0], BLOCKS * BLOCK_BYTES));
	for (u32 i = 1; i < USERS; i++)
		assert_false(borrow(&users[i], BLOCKS * BLOCK_BYTES));
	for (u32 i = 1; i < USERS - 1; i++) {
		sim_sleep(&sim, POOL_PATIENCE / 2);
		give_back(&users[i - 1]);
		assert_true(borrow(&users[i], BLOCKS * BLOCK_BYTES));
	}
	assert_int_equal(times_stuck, 0);
	sim_sleep(&sim, POOL_PATIENCE * 5 / 2);
	assert_int_equal(times_stuck, 2);
	pool_leave(&pool, &users[USERS - 1].borrower);
	assert_false(sim_step(&sim));
}

#define pool_test(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		pool_test(buffers_are_aligned_and_never_overlap),
		pool_test(a_greedy_borrower_leaves_half),
		pool_test(small_requests_do_not_overtake_a_waiting_one),
		pool_test(only_a_line_that_stands_still_is_stuck),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
