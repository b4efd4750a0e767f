// SPDX-License-Identifier: GPL-2.0
/* The allocator, against a flag for each block. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "store/alloc.h"
#include "tests/support/rng.h"

#include <cmocka.h>

#define BLOCKS (200 * SEGMENT_BLOCKS)

static int make_alloc(void **state)
{
	*state = xzalloc(sizeof(struct alloc));
	alloc_grow(*state, BLOCKS);
	return 0;
}

static int free_alloc(void **state)
{
	alloc_destroy(*state);
	free(*state);
	return 0;
}

static void take_checked(struct alloc *alloc, bool *used, u64 most)
{
	const struct run run = alloc_take(alloc, most);

	assert_in_range(run.count, 1, most);
	for (u64 addr = run.addr; addr < run.addr + run.count; addr++) {
		assert_true(addr < alloc->blocks && !used[addr]);
		used[addr] = true;
	}
}

static void every_free_block_is_given_out_exactly_once(void **state)
{
	static bool used[2 * BLOCKS];
	struct alloc *alloc = *state;
	struct rng rng = { 1 };

	for (u32 round = 0; round < 8; round++) {
		u64 freed = 0;

		if (round == 4)
			alloc_grow(alloc, 2 * BLOCKS);
		while (alloc->free)
			take_checked(alloc, used, rng_scale(&rng, 300));
		for (u64 addr = 0; addr < alloc->blocks; addr++) {
			assert_true(used[addr]);
			if (!rng_one_in(&rng, 1 + addr / SEGMENT_BLOCKS % 40))
				continue;
			used[addr] = false;
			freed++;
			assert_int_equal(
				alloc_release(alloc, (struct run){ addr, 1 }),
				0);
		}
		assert_int_equal(alloc->free, freed);
	}
}

static void space_used_before_comes_first_and_gaps_come_last(void **state)
{
	const struct run second = { SEGMENT_BLOCKS, SEGMENT_BLOCKS };
	struct alloc *alloc = *state;

	for (u64 i = 0; i < 3; i++)
		assert_int_equal(alloc_take(alloc, SEGMENT_BLOCKS).addr,
				 i * SEGMENT_BLOCKS);
	assert_int_equal(alloc_release(alloc, (struct run){ 10, 100 }), 0);
	assert_int_equal(alloc_release(alloc, second), 0);
	assert_int_equal(alloc_take(alloc, SEGMENT_BLOCKS).addr, second.addr);
	assert_int_equal(alloc_take(alloc, 1).addr, 3 * SEGMENT_BLOCKS);
}

static void contradictions_are_refused(void **state)
{
	struct alloc *alloc = *state;

	assert_int_equal(alloc_claim(alloc, (struct run){ 60, 10 }), 0);
	assert_int_equal(alloc_claim(alloc, (struct run){ 69, 1 }), -EUCLEAN);
	assert_int_equal(alloc_release(alloc, (struct run){ 70, 1 }), -EUCLEAN);
	assert_int_equal(alloc_claim(alloc, (struct run){ BLOCKS, 1 }),
			 -EUCLEAN);
	assert_int_equal(alloc->free, BLOCKS - 10);
}

static void the_last_free_run_is_found(void **state)
{
	struct alloc *alloc = *state;
	struct run run = alloc_find_last(alloc, BLOCKS, 8, 1024);

	assert_int_equal(run.addr, BLOCKS - 1024);
	assert_int_equal(run.count, 1024);
	assert_int_equal(alloc_claim(alloc, (struct run){ 0, BLOCKS }), 0);
	assert_int_equal(alloc_release(alloc, (struct run){ 251, 11 }), 0);
	assert_int_equal(alloc_release(alloc, (struct run){ 900, 7 }), 0);
	run = alloc_find_last(alloc, BLOCKS, 8, 1024);
	assert_int_equal(run.addr, 251);
	assert_int_equal(run.count, 11);
	assert_int_equal(alloc_find_last(alloc, BLOCKS, 12, 1024).count, 0);
}

#define test(f) cmocka_unit_test_setup_teardown(f, make_alloc, free_alloc)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(every_free_block_is_given_out_exactly_once),
		test(space_used_before_comes_first_and_gaps_come_last),
		test(contradictions_are_refused),
		test(the_last_free_run_is_found),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
