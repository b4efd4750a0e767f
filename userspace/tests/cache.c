// SPDX-License-Identifier: GPL-2.0
/* What a cache does when it is full, damaged, in conflict or removed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/mempool.h"
#include "tests/support/cache-rig.h"

#include <cmocka.h>

static int set_up(void **state)
{
	*state = xzalloc(sizeof(struct cache_rig));
	cache_rig_start(*state, 1);
	return 0;
}

static int tear_down(void **state)
{
	cache_rig_stop(*state);
	free(*state);
	return 0;
}

static int put(struct cache_rig *rig, u64 block, u8 value)
{
	u8 data[BLOCK_BYTES];

	memset(data, value, sizeof(data));
	return cache_rig_io(rig, IO_WRITE, block * BLOCK_BYTES, BLOCK_BYTES,
			    data);
}

/* Gives the block's first byte, or an error. */
static int get(struct cache_rig *rig, u64 block)
{
	u8 byte = 0;

	return cache_rig_io(rig, IO_READ, block * BLOCK_BYTES, 1, &byte) ?:
									   byte;
}

static u8 in_cluster(struct cache_rig *rig, u64 block)
{
	sim_sleep(&rig->sim, 10 * SEC);
	return rig->image[block * BLOCK_BYTES];
}

/*
 * Blocks 1 to 3 get their numbers, but only in the cache. In the journal their
 * headers are blocks 2, 4 and 6.
 */
static void get_ahead(struct cache_rig *rig)
{
	assert_int_equal(put(rig, 0, 9), 0);
	assert_int_equal(in_cluster(rig, 0), 9);
	rig->away = true;
	for (u8 block = 1; block <= 3; block++) {
		assert_int_equal(put(rig, block, block), 0);
		assert_int_equal(cache_rig_io(rig, IO_FLUSH, 0, 0, NULL), 0);
	}
	assert_int_equal(cache_status(rig->cache).dirty_bytes, 3 * BLOCK_BYTES);
}

static void restart(struct cache_rig *rig)
{
	cache_rig_crash(rig, SIM_POWER_CUT);
	rig->away = false;
}

static void count(struct io *io, int err)
{
	io->object += !err;
}

static void a_full_cache_makes_writes_wait(void **state)
{
	struct cache_rig *rig = *state;
	struct io writes[8];
	u8 *data = memset(xzalloc(RIG_IMAGE_BYTES), 7, RIG_IMAGE_BYTES);

	get_ahead(rig);
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		writes[i] = (struct io){ .op = IO_WRITE,
					 .length = RIG_IMAGE_BYTES,
					 .buf = data,
					 .done = count };
		cache_submit(rig->cache, &writes[i], 0);
	}
	assert_int_equal(in_cluster(rig, 0), 9);
	assert_true(writes[2].object && !writes[3].object);
	assert_int_equal(get(rig, 1), 7);
	rig->away = false;
	assert_int_equal(in_cluster(rig, 0), 7);
	assert_true(writes[7].object);
	free(data);
}

static u64 memory_held(void)
{
	struct memory_use use;

	mempools_read(&use);
	return use.pools[MEMPOOL_persistent_cache].bytes;
}

/* The journal has room for them all. */
static void writes_wait_for_memory(void **state)
{
	struct cache_rig *rig = *state;
	struct io *writes = xreallocarray(NULL, 400, sizeof(*writes));
	u8 data[BLOCK_BYTES] = { 7 };

	get_ahead(rig);
	rig->host.memory = 64 * KiB;
	for (size_t i = 0; i < 400; i++) {
		writes[i] = (struct io){ .op = IO_WRITE,
					 .length = sizeof(data),
					 .buf = data,
					 .done = count };
		cache_submit(rig->cache, &writes[i], i % 256 * BLOCK_BYTES);
	}
	sim_step(&rig->sim);
	assert_in_range(memory_held(), 16 * KiB, rig->host.memory);
	assert_int_equal(in_cluster(rig, 0), 9);
	assert_true(writes[100].object && !writes[200].object);
	assert_in_range(memory_held(), 32 * KiB, rig->host.memory);
	rig->away = false;
	assert_int_equal(in_cluster(rig, 255), 7);
	assert_true(writes[399].object);
	assert_int_equal(memory_held(), 0);
	free(writes);
}

static void a_snapshot_waits_for_what_the_cache_holds(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	rig->remote->settle(rig->remote);
	assert_int_equal(in_cluster(rig, 3), 0);
	assert_int_equal(rig->snapshots, 0);
	rig->away = false;
	while (!rig->snapshots)
		assert_true(sim_step(&rig->sim));
	assert_int_equal(rig->image[3 * BLOCK_BYTES], 3);
}

static void another_writer_is_overwritten_only_by_force(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	restart(rig);
	rig->intruded = true;
	assert_int_equal(get(rig, 1), -EIO);
	assert_int_equal(put(rig, 1, 1), -EIO);
	cache_retry(rig->cache, false);
	assert_int_equal(in_cluster(rig, 1), 0);
	assert_int_equal(cache_status(rig->cache).condition, CACHE_CONFLICT);
	cache_retry(rig->cache, true);
	assert_int_equal(in_cluster(rig, 1), 1);
	assert_int_equal(get(rig, 3), 3);
}

static void a_fenced_cache_stays_out_even_if_it_is_empty(void **state)
{
	struct cache_rig *rig = *state;

	assert_int_equal(put(rig, 0, 9), 0);
	assert_int_equal(in_cluster(rig, 0), 9);
	rig->claimed = false;
	rig->intruded = true;
	assert_int_equal(get(rig, 0), -EIO);
	rig->in_use = false;
	cache_poke(rig->cache);
	sim_sleep(&rig->sim, 10 * SEC);
	assert_int_equal(cache_status(rig->cache).condition, CACHE_UNUSED);
}

static void damage_gives_errors_and_only_what_precedes_it_is_sent(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	restart(rig);
	rig->bad_block = 5;
	assert_int_equal(get(rig, 2), -EIO);
	assert_int_equal(in_cluster(rig, 1), 1);
	assert_int_equal(in_cluster(rig, 3), 0);
	assert_int_equal(cache_status(rig->cache).condition, CACHE_FAILED);
	assert_true(rig->marked);
	restart(rig);
	rig->bad_block = 0;
	assert_int_equal(in_cluster(rig, 3), 3);
}

static void damage_beyond_the_last_entry_does_no_harm(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	restart(rig);
	rig->bad_block = 20;
	assert_int_equal(get(rig, 3), 3);
}

static void no_write_succeeds_behind_one_that_failed(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	rig->bad_block = 8;
	assert_int_equal(put(rig, 4, 4), -EIO);
	assert_int_equal(put(rig, 5, 5), -EIO);
	restart(rig);
	rig->bad_block = 0;
	assert_int_equal(get(rig, 3), 3);
}

/* The module sends the same write again, which must not revive the next. */
static void what_lay_behind_a_lost_entry_stays_lost(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	restart(rig);
	memset(rig->medium + 5 * BLOCK_BYTES, 0, BLOCK_BYTES);
	assert_int_equal(get(rig, 3), 0);
	rig->away = true;
	assert_int_equal(put(rig, 2, 2), 0);
	assert_int_equal(cache_rig_io(rig, IO_FLUSH, 0, 0, NULL), 0);
	restart(rig);
	assert_int_equal(get(rig, 2), 2);
	assert_int_equal(get(rig, 3), 0);
}

static void a_leaving_cache_drains_before_writes_pass_it(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	rig->away = false;
	cache_leave(rig->cache);
	assert_int_equal(put(rig, 3, 8), 0);
	assert_false(rig->marked);
	assert_int_equal(rig->image[2 * BLOCK_BYTES], 2);
	assert_int_equal(in_cluster(rig, 3), 8);
	assert_int_equal(put(rig, 3, 7), 0);
	assert_true(rig->marked);
}

static void a_dropped_cache_sends_nothing_and_removes_its_mark(void **state)
{
	struct cache_rig *rig = *state;

	get_ahead(rig);
	restart(rig);
	cache_drop(rig->cache);
	assert_int_equal(in_cluster(rig, 1), 0);
	assert_null(rig->cache);
	assert_false(rig->marked);
}

/* As another client does it. */
static void resize(struct cache_rig *rig, u64 size)
{
	memset(rig->image + size, 0, RIG_IMAGE_BYTES - size);
	rig->remote->info.size = size;
	rig->remote->resized(rig->remote, size);
}

/* Block 1 is on its way meanwhile, and all but its first byte is cut off. */
static void shrink_and_grow(struct cache_rig *rig)
{
	get_ahead(rig);
	resize(rig, BLOCK_BYTES + 1);
	resize(rig, RIG_IMAGE_BYTES);
	sim_sleep(&rig->sim, SEC);
}

static void check_cut(struct cache_rig *rig)
{
	static const u8 expected[3 * BLOCK_BYTES] = { 1 };
	u8 found[sizeof(expected)];

	assert_int_equal(put(rig, 4, 4), 0);
	assert_int_equal(in_cluster(rig, 4), 4);
	assert_memory_equal(rig->image + BLOCK_BYTES, expected, sizeof(found));
	assert_int_equal(
		cache_rig_io(rig, IO_READ, BLOCK_BYTES, sizeof(found), found),
		0);
	assert_memory_equal(found, expected, sizeof(found));
}

static void what_a_shrink_cut_off_does_not_come_back(void **state)
{
	struct cache_rig *rig = *state;

	shrink_and_grow(rig);
	rig->away = false;
	assert_int_equal(get(rig, 3), 0);
	check_cut(rig);
}

static void a_shrink_is_remembered_through_a_power_cut(void **state)
{
	shrink_and_grow(*state);
	restart(*state);
	check_cut(*state);
}

static void a_write_that_a_shrink_overtook_fails(void **state)
{
	get_ahead(*state);
	resize(*state, 8 * BLOCK_BYTES);
	assert_int_equal(put(*state, 7, 7), 0);
	assert_int_equal(put(*state, 8, 8), -EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_full_cache_makes_writes_wait),
		TEST(writes_wait_for_memory),
		TEST(a_snapshot_waits_for_what_the_cache_holds),
		TEST(another_writer_is_overwritten_only_by_force),
		TEST(a_fenced_cache_stays_out_even_if_it_is_empty),
		TEST(damage_gives_errors_and_only_what_precedes_it_is_sent),
		TEST(damage_beyond_the_last_entry_does_no_harm),
		TEST(no_write_succeeds_behind_one_that_failed),
		TEST(what_lay_behind_a_lost_entry_stays_lost),
		TEST(a_leaving_cache_drains_before_writes_pass_it),
		TEST(a_dropped_cache_sends_nothing_and_removes_its_mark),
		TEST(what_a_shrink_cut_off_does_not_come_back),
		TEST(a_shrink_is_remembered_through_a_power_cut),
		TEST(a_write_that_a_shrink_overtook_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
