// SPDX-License-Identifier: GPL-2.0
/* Work and memory under many snapshots, counted in keys and in layers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "image/private.h"
#include "image/scrub.h"
#include "image/snapshot.h"
#include "image/usage.h"
#include "tests/support/diff-rig.h"

#include <cmocka.h>

#define SNAPSHOTS 520ULL
/* A miss loads a page with its neighbours, here from two layers or so. */
#define KEYS_OF_A_MISS 64
#define assert_ok(call) assert_int_equal(call, 0)

struct name {
	char text[32];
};

static struct name name(const char *stem, u64 n)
{
	struct name out;

	snprintf(out.text, sizeof(out.text), "%s%llu", stem, n);
	return out;
}

/* Snapshot n adds block n, which begins with n + 1. */
static int make_history(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, GiB);
	u64 block[BLOCK_BYTES / sizeof(u64)] = { 0 };

	assert_ok(rig_create(rig, "a", &options));
	for (u64 n = 0; n < SNAPSHOTS; n++) {
		block[0] = n + 1;
		assert_ok(rig_transfer(rig, "a", IO_WRITE, n * BLOCK_BYTES,
				       BLOCK_BYTES, block));
		assert_ok(rig_snapshot(rig, name("a@", n).text));
	}
	*state = rig;
	return 0;
}

static int free_history(void **state)
{
	rig_free(*state);
	return 0;
}

static struct kv_stats kv_work(struct rig *rig)
{
	struct store_stats stats;

	store_stats(rig->store, &stats);
	return stats.kv;
}

static u64 keys_asked(struct rig *rig)
{
	return kv_work(rig).lookups;
}

static u64 first_word(struct rig *rig, const char *spec, u64 n)
{
	u64 block[BLOCK_BYTES / sizeof(u64)];

	assert_ok(rig_transfer(rig, spec, IO_READ, n * BLOCK_BYTES, BLOCK_BYTES,
			       block));
	return block[0];
}

static void reading_what_a_snapshot_changed_asks_no_older_layers(void **state)
{
	struct rig *rig = *state;
	const u64 before = keys_asked(rig);

	for (u64 n = 0; n < SNAPSHOTS; n++)
		assert_int_equal(first_word(rig, name("a@", n).text, n), n + 1);
	assert_in_range(keys_asked(rig) - before, 1,
			SNAPSHOTS * KEYS_OF_A_MISS);
}

static void a_read_finds_its_block_at_any_depth(void **state)
{
	struct rig *rig = *state;
	const struct name last = name("a@", SNAPSHOTS - 1);

	for (u64 depth = 1; depth <= SNAPSHOTS; depth += 1 + depth / 8)
		assert_int_equal(first_word(rig, last.text, SNAPSHOTS - depth),
				 SNAPSHOTS - depth + 1);
	assert_int_equal(first_word(rig, last.text, SNAPSHOTS), 0);
}

static struct outcome outcome;

static void no_fault(struct scrub *scrub, const struct scrub_fault *fault)
{
	fail_msg("%s is damaged", fault->spec);
}

static bool keep_scrubbing(struct scrub *scrub)
{
	return true;
}

static void scrubbed(struct scrub *scrub, int err)
{
	outcome_set(&outcome, err);
}

static void a_scrub_asks_in_proportion_to_the_snapshots(void **state)
{
	struct rig *rig = *state;
	const u64 before = keys_asked(rig);
	struct scrub scrub = { .rate = GiB,
			       .fault = no_fault,
			       .proceed = keep_scrubbing,
			       .done = scrubbed };

	outcome.done = false;
	assert_ok(scrub_start(&scrub, rig->catalog, "a", &rig->error));
	assert_ok(rig_wait(rig, &outcome));
	assert_int_equal(scrub.bytes, 2 * SNAPSHOTS * BLOCK_BYTES);
	assert_in_range(keys_asked(rig) - before, 1,
			SNAPSHOTS * KEYS_OF_A_MISS);
}

static void check_row(struct usage *usage, const struct image_info *info,
		      u64 bytes)
{
	assert_int_equal(bytes, info->snap_id ? BLOCK_BYTES : 0);
	assert_true(!info->snap_id || !face_of(info)->volume);
}

static bool keep_measuring(struct usage *usage)
{
	return true;
}

static void measured(struct usage *usage, int err)
{
	outcome_set(&outcome, err);
}

static void du_stacks_no_snapshots_layers(void **state)
{
	struct rig *rig = *state;
	struct usage usage = { .exact = true,
			       .row = check_row,
			       .proceed = keep_measuring,
			       .done = measured,
			       .error = &rig->error };

	outcome.done = false;
	assert_ok(catalog_find(rig->catalog, "a", &usage.last, &rig->error));
	usage_start(&usage);
	assert_ok(rig_wait(rig, &outcome));
}

static struct image *the_image(struct rig *rig)
{
	const struct image_info *info;

	assert_ok(catalog_find(rig->catalog, "a", &info, &rig->error));
	return face_of(info)->image;
}

/* A walk over the older snapshots or layers would meet what is hidden here. */
static void a_new_snapshot_looks_at_no_older_one(void **state)
{
	struct rig *rig = *state;
	struct image *image = the_image(rig);
	const size_t depth = image->head.depth;
	struct list older;

	list_init(&older);
	list_take(&older, &image->snapshots);
	assert_int_equal(rig_snapshot(rig, "a@7"), -EEXIST);
	list_take(&image->snapshots, &older);

	oldest_layer(image)->empty = true;
	assert_ok(rig_snapshot(rig, "a@new"));
	assert_int_equal(image->head.depth, depth + 1);
	oldest_layer(image)->empty = false;
	assert_int_equal(first_word(rig, "a", 0), 1);
}

static void a_snapshot_past_the_limit_is_refused(void **state)
{
	struct rig *rig = *state;
	const u32 others =
		CATALOG_MAX_SNAPSHOTS - 1 - rig->catalog->nr_snapshots;

	rig->catalog->nr_snapshots += others;
	assert_ok(rig_snapshot(rig, "a@last"));
	assert_int_equal(rig_snapshot(rig, "a@more"), -EDQUOT);
	rig->catalog->nr_snapshots -= others;
}

static void idle_clones_of_a_deep_snapshot_take_bounded_memory(void **state)
{
	struct rig *rig = *state;
	struct opener first = { 0 };
	u64 n;

	for (n = 0; n * SNAPSHOTS <= KEPT_LAYERS; n++) {
		const struct image_options options = rig_options(rig, GiB);
		const struct name clone = name("clone", n);

		assert_ok(rig_clone(rig, name("a@", SNAPSHOTS - 1).text,
				    clone.text, &options));
		if (!n)
			assert_ok(image_open(rig->catalog, clone.text, &first,
					     &rig->error));
		assert_int_equal(first_word(rig, clone.text, SNAPSHOTS - 1),
				 SNAPSHOTS);
	}
	sim_sleep(&rig->sim, MSEC);
	assert_in_range(rig->catalog->volumes.layers, KEPT_LAYERS / 2,
			KEPT_LAYERS);
	assert_non_null(first.face->volume);
	image_close(&first);
	assert_int_equal(first_word(rig, "clone1", 0), 1);
}

static void a_diff_does_not_read_a_block_for_each_layer(void **state)
{
	struct rig *rig = *state;
	struct extent_list list;
	u64 before;

	rig_crash(rig, SIM_PROCESS_DEATH);
	before = kv_work(rig).bytes_read;
	list = rig_diff(rig, "a", NULL, (struct diff){ 0 });
	assert_int_equal(list.count, 1);
	assert_int_equal(list.items[0].length, SNAPSHOTS * BLOCK_BYTES);
	assert_in_range(kv_work(rig).bytes_read - before, 1,
			SNAPSHOTS * BLOCK_BYTES / 4);
	free(list.items);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			reading_what_a_snapshot_changed_asks_no_older_layers),
		cmocka_unit_test(a_read_finds_its_block_at_any_depth),
		cmocka_unit_test(a_scrub_asks_in_proportion_to_the_snapshots),
		cmocka_unit_test(du_stacks_no_snapshots_layers),
		cmocka_unit_test(a_new_snapshot_looks_at_no_older_one),
		cmocka_unit_test(a_snapshot_past_the_limit_is_refused),
		cmocka_unit_test(
			idle_clones_of_a_deep_snapshot_take_bounded_memory),
		cmocka_unit_test(a_diff_does_not_read_a_block_for_each_layer),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, make_history, free_history);
}
