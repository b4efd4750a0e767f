// SPDX-License-Identifier: GPL-2.0
/*
 * Stacks of layers against a model: reads, scans and merges, through crashes.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/stand.h"

#include <cmocka.h>

#define B BLOCK_BYTES
#define OBJECT_BLOCKS (1ULL << (STAND_ORDER - BLOCK_SHIFT))
#define BLOCKS (3 * OBJECT_BLOCKS)
#define MAX_DEPTH 8
#define UNTOUCHED (-1)
#define assert_ok(call) assert_int_equal(call, 0)

/* As in a volume, the newest layer is first. */
static struct {
	size_t depth;
	u64 ids[MAX_DEPTH];
	short values[MAX_DEPTH][BLOCKS];
	bool merged;
	u64 survivor;
} model;

static u8 expected(size_t from, u64 block)
{
	for (size_t i = from; i < model.depth; i++)
		if (model.values[i][block] != UNTOUCHED)
			return model.values[i][block];
	return 0;
}

static void restack(struct stand *stand)
{
	volume_restack(stand->volume, model.ids, model.depth);
}

static void push_layer(struct stand *stand)
{
	memmove(model.ids + 1, model.ids, model.depth * sizeof(u64));
	memmove(model.values + 1, model.values,
		model.depth++ * sizeof(model.values[0]));
	memset(model.values[0], UNTOUCHED, sizeof(model.values[0]));
	model.ids[0] = store_new_layer(stand->store);
	restack(stand);
}

static void change_something(struct stand *stand, struct rng *rng)
{
	const u64 first = rng_below(rng, BLOCKS);
	const bool zero = rng_one_in(rng, 4);
	const u64 count =
		rng_scale(rng, MIN(BLOCKS - first, zero ? BLOCKS : 300));
	const u8 value = zero ? 0 : rng_below(rng, 9);

	assert_ok(zero ? stand_io(stand, IO_ZERO, first * B, count * B, NULL) :
			 stand_fill(stand, first * B, count * B, value));
	for (u64 block = first; block < first + count; block++)
		model.values[0][block] = value;
}

static void check_reads(struct stand *stand)
{
	for (u64 first = 0, end; first < BLOCKS; first = end) {
		for (end = first;
		     end < BLOCKS && expected(0, end) == expected(0, first);)
			end++;
		assert_ok(stand_check(stand, first * B, (end - first) * B,
				      expected(0, first)));
	}
}

static void set_flag(void *arg, int err)
{
	assert_ok(err);
	*(bool *)arg = true;
}

static void check_scan(struct stand *stand, size_t depth)
{
	static struct layer_scan scan;
	static bool changed[BLOCKS];
	bool done = false;

	scan = (struct layer_scan){ .layers = model.ids,
				    .count = model.depth,
				    .depth = depth / 2,
				    .others = model.ids + depth / 2,
				    .nr_others = depth - depth / 2,
				    .end = BLOCKS };
	store_scan(stand->store, &scan, set_flag, &done);
	assert_true(sim_run_until(&stand->sim, &done));
	assert_int_equal(scan.next, BLOCKS);
	memset(changed, 0, sizeof(changed));
	for (size_t i = 0; i < scan.nr_words * 64; i++) {
		const struct scan_word *word = &scan.words[i / 64];
		const u64 block = word->first + i % 64;

		changed[block] = word->changed >> i % 64 & 1;
		assert_int_equal(word->present >> i % 64 & 1,
				 changed[block] && expected(0, block));
	}
	for (u64 block = 0; block < BLOCKS; block++) {
		bool touched = false;

		for (size_t i = 0; i < depth; i++)
			touched |= model.values[i][block] != UNTOUCHED;
		assert_true(changed[block] ? touched :
					     expected(0, block) ==
						     expected(depth, block));
	}
}

static void check_space(struct stand *stand)
{
	u64 blocks = 0;

	for (size_t i = 0; i < model.depth; i++)
		for (u64 block = 0; block < BLOCKS; block++)
			blocks += model.values[i][block] > 0;
	assert_int_equal(stand_settle(stand).data, blocks * B);
}

static void merged(void *arg, int err, u64 survivor)
{
	assert_ok(err);
	model.merged = true;
	model.survivor = survivor;
}

static void start_merge(struct stand *stand, size_t upper)
{
	const struct layer_pair pair = {
		.lower = model.ids[upper + 1],
		.upper = model.ids[upper],
		.lower_is_root = upper + 2 == model.depth,
		.upper_is_written = !upper,
	};

	model.merged = false;
	store_merge(stand->store, &pair, merged, NULL);
}

static void crash(struct stand *stand)
{
	store_cancel_merge(stand->store);
	stand_crash(stand, SIM_PROCESS_DEATH);
	assert_ok(stand_open(stand));
	restack(stand);
}

static void merge_layers(struct stand *stand, struct rng *rng, size_t upper)
{
	start_merge(stand, upper);
	while (!model.merged) {
		change_something(stand, rng);
		if (model.merged || !rng_one_in(rng, 4))
			continue;
		crash(stand);
		check_reads(stand);
		start_merge(stand, upper);
	}
	for (u64 block = 0; block < BLOCKS; block++)
		if (model.values[upper][block] != UNTOUCHED)
			model.values[upper + 1][block] =
				model.values[upper][block];
	model.ids[upper + 1] = model.survivor;
	model.depth--;
	for (size_t i = upper; i < model.depth; i++) {
		model.ids[i] = model.ids[i + 1];
		memcpy(model.values[i], model.values[i + 1],
		       sizeof(model.values[0]));
	}
	restack(stand);
}

static void random_stacks_match_the_model(void **state)
{
	struct stand *stand = *state;
	struct rng rng = { 1 };

	model.depth = 0;
	push_layer(stand);
	for (u32 round = 0; round < 60; round++) {
		for (u64 n = rng_scale(&rng, 12); n; n--)
			change_something(stand, &rng);
		if (model.depth > 1 + rng_below(&rng, MAX_DEPTH - 1))
			merge_layers(stand, &rng,
				     rng_below(&rng, model.depth - 1));
		else
			push_layer(stand);
		if (rng_one_in(&rng, 4))
			crash(stand);
		check_reads(stand);
		check_space(stand);
		check_scan(stand, rng_below(&rng, model.depth + 1));
	}
}

static void a_snapshot_keeps_the_cache(void **state)
{
	struct stand *stand = *state;
	u64 cached;

	model.depth = 0;
	push_layer(stand);
	assert_ok(stand_fill(stand, 0, 8 * MiB, 1));
	assert_ok(stand_check(stand, 0, 8 * MiB, 1));
	cached = stand_settle(stand).index_bytes;
	for (u32 i = 0; i < 3; i++) {
		push_layer(stand);
		assert_ok(stand_check(stand, 0, 8 * MiB, 1));
	}
	assert_int_equal(stand_settle(stand).index_bytes, cached);
}

static void a_long_scan_comes_in_ordered_stretches(void **state)
{
	static struct layer_scan scan;
	struct stand *stand = *state;
	u64 found = 0;

	model.depth = 0;
	for (u64 layer = 0; layer < 3; layer++) {
		push_layer(stand);
		for (u64 i = layer; i < 3 * (SCAN_WORDS + 100ULL); i += 3)
			assert_ok(stand_fill(stand, i * MiB, B, 1));
	}
	stand_settle(stand);
	scan = (struct layer_scan){
		.layers = model.ids, .count = 3, .depth = 3, .end = 1ULL << 40
	};
	while (scan.next < scan.end) {
		bool done = false;

		store_scan(stand->store, &scan, set_flag, &done);
		assert_true(sim_run_until(&stand->sim, &done));
		for (size_t i = 0; i < scan.nr_words; i++) {
			assert_int_equal(scan.words[i].first * B,
					 found++ * MiB);
			assert_int_equal(scan.words[i].present, 1);
		}
	}
	assert_int_equal(found, 3 * (SCAN_WORDS + 100));
}

#define test(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(random_stacks_match_the_model),
		test(a_snapshot_keeps_the_cache),
		test(a_long_scan_comes_in_ordered_stretches),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
