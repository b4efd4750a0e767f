// SPDX-License-Identifier: GPL-2.0
/* Resizing images: what stays, what goes, and crashes on the way. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "image/snapshot.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define SIZE (192 * KiB)

static u8 written[SIZE];

static void make_filled(struct rig *rig, struct urbd_layout layout)
{
	struct image_options options = rig_options(rig, SIZE);

	options.layout = layout;
	memset(written, 0xa5, SIZE);
	assert_int_equal(rig_create(rig, "a", &options), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, 0, SIZE, written), 0);
}

/* Whether the image has its data up to @kept, and zeros from there. */
static bool keeps_only(struct rig *rig, u64 kept)
{
	static u8 got[SIZE], expected[SIZE];

	memset(mempcpy(expected, written, kept), 0, SIZE - kept);
	assert_int_equal(rig_transfer(rig, "a", IO_READ, 0, SIZE, got), 0);
	return !memcmp(got, expected, SIZE);
}

static u64 size_now(struct rig *rig)
{
	const struct image_info *info;

	assert_int_equal(catalog_find(rig->catalog, "a", &info, &rig->error),
			 0);
	return info->size;
}

static void regrown_space_reads_as_zeros_in_every_layout(void **state)
{
	struct rig *rig = rig_new(1);

	for (u64 seed = 0; seed < 40; seed++) {
		struct rng rng = { seed };
		const u32 order = rng_range(&rng, 12, 17);
		const u64 step = rng_scale(&rng, 8) * 512 - seed % 2;
		const u64 kept =
			seed ? ROUND_DOWN(rng_below(&rng, SIZE), step) : 0;

		make_filled(rig,
			    (struct urbd_layout){
				    order, 1U << rng_range(&rng, 10, order),
				    rng_scale(&rng, 40) });
		assert_int_equal(rig_resize(rig, "a", kept), 0);
		assert_int_equal(rig_resize(rig, "a", SIZE), 0);
		if (!keeps_only(rig, kept))
			fail_msg("seed %llu", seed);
		assert_int_equal(rig_remove(rig, "a"), 0);
	}
	rig_free(rig);
}

static void the_largest_image_shrinks_and_grows(void **state)
{
	const u64 last = URBD_MAX_IMAGE_SIZE - 1;
	struct rig *rig = rig_new(1);
	u8 byte = 1;

	make_filled(rig, (struct urbd_layout){ 12, 4096, 3 });
	assert_int_equal(rig_resize(rig, "a", last + 2), -EINVAL);
	assert_int_equal(rig_resize(rig, "a", last + 1), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, last, 1, &byte), 0);
	assert_int_equal(rig_resize(rig, "a", 5000), 0);
	assert_int_equal(rig_resize(rig, "a", last + 1), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_READ, last, 1, &byte), 0);
	assert_int_equal(byte, 0);
	assert_true(keeps_only(rig, 5000));
	rig_free(rig);
}

static void a_shrink_is_whole_wherever_the_power_fails(void **state)
{
	const u64 kept = 70000;
	struct rig *rig = rig_new(1);
	u32 resumed = 0;
	int err = -EIO;

	for (u64 point = 1; err; point++) {
		make_filled(rig, (struct urbd_layout){ 15, 8192, 3 });
		sim_dev_freeze_after(rig->dev, point);
		err = rig_resize(rig, "a", kept);
		rig_crash(rig, SIM_POWER_CUT);
		resumed += !catalog_idle(rig->catalog);
		if (size_now(rig) == kept) {
			assert_int_equal(rig_resize(rig, "a", SIZE), 0);
			if (!keeps_only(rig, kept))
				fail_msg("stale bytes after point %llu", point);
		} else {
			assert_int_not_equal(err, 0);
			assert_true(keeps_only(rig, SIZE));
		}
		assert_int_equal(rig_remove(rig, "a"), 0);
	}
	assert_int_not_equal(resumed, 0);
	rig_free(rig);
}

static void a_bad_block_at_the_new_end_only_stops_growth(void **state)
{
	struct outcome settled = { 0 };
	struct rig *rig = rig_new(1);
	struct store_stats stats;
	u64 offset = 0;

	make_filled(rig, (struct urbd_layout){ 12, 4096, 1 });
	written[4096] = 1;
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, 0, 8192, written), 0);
	assert_true(sim_dev_find(rig->dev, written + 4096, &offset));
	sim_dev_flip(rig->dev, offset, 0);
	assert_int_equal(rig_resize(rig, "a", 5000), -EIO);
	assert_int_equal(rig_resize(rig, "a", SIZE), -EIO);
	assert_int_equal(size_now(rig), 5000);
	store_settle(rig->store, true, outcome_set, &settled);
	assert_int_equal(rig_wait(rig, &settled), 0);
	store_stats(rig->store, &stats);
	assert_int_equal(stats.data, 8192);
	assert_int_equal(rig_resize(rig, "a", 4096), 0);
	assert_int_equal(rig_resize(rig, "a", SIZE), 0);
	assert_true(keeps_only(rig, 4096));
	rig_free(rig);
}

/* Keeps writes to the tail in flight until they are refused. */
struct hammer {
	struct image_io io;
	struct opener *opener;
	struct outcome outcome;
};

static void strike(struct image_io *io, int err)
{
	struct hammer *hammer = container_of(io, struct hammer, io);

	if (err)
		outcome_set(&hammer->outcome, err);
	else
		image_submit(hammer->opener, io);
}

/* Its requests run as many pieces, so they outlast the shrink's own. */
static void make_split_clone(struct rig *rig, bool parent_exists)
{
	struct image_options options = rig_options(rig, SIZE);
	struct outcome frozen = { 0 }, cloned = { 0 };

	if (!parent_exists) {
		options.layout = (struct urbd_layout){ 12, 512, 2 };
		assert_int_equal(rig_create(rig, "p", &options), 0);
		snapshot_create(rig->catalog, "p@s", 0, &rig->error,
				outcome_set, &frozen);
		assert_int_equal(rig_wait(rig, &frozen), 0);
	}
	options = rig_options(rig, SIZE);
	image_clone(rig->catalog, "a", "p@s", &options, &rig->error,
		    outcome_set, &cloned);
	assert_int_equal(rig_wait(rig, &cloned), 0);
	memset(written, 0xa5, SIZE);
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, 0, 4096, written), 0);
}

static void writes_that_race_a_shrink_do_not_come_back(void **state)
{
	struct rig *rig = rig_new(1);

	for (int round = 0; round < 3; round++) {
		struct opener opener = { 0 };
		struct hammer hammers[16];

		make_split_clone(rig, round);
		assert_int_equal(
			image_open(rig->catalog, "a", &opener, &rig->error), 0);
		for (u32 i = 0; i < ARRAY_SIZE(hammers); i++) {
			hammers[i] = (struct hammer){
				.io.io = { .op = IO_WRITE,
					   .offset = 8192 + 1024 * i,
					   .length = 30000,
					   .buf = written },
				.io.done = strike,
				.opener = &opener,
			};
			strike(&hammers[i].io, 0);
		}
		assert_int_equal(rig_resize(rig, "a", 4096), 0);
		for (u32 i = 0; i < ARRAY_SIZE(hammers); i++) {
			assert_true(hammers[i].outcome.done);
			assert_int_equal(hammers[i].outcome.err, -EINVAL);
		}
		image_close(&opener);
		assert_int_equal(rig_resize(rig, "a", SIZE), 0);
		assert_true(keeps_only(rig, 4096));
		assert_int_equal(rig_remove(rig, "a"), 0);
	}
	rig_free(rig);
}

static struct {
	void (*done)(void *arg);
	void *arg;
	u64 size;
} told;

static void note_size(struct opener *opener, void (*done)(void *arg), void *arg)
{
	told.done = done;
	told.arg = arg;
	told.size = image_info(opener)->size;
}

static void a_resize_returns_once_openers_show_it(void **state)
{
	const struct opener_ops ops = { .resized = note_size };
	struct opener opener = { .ops = &ops };
	struct outcome resized = { 0 };
	struct rig *rig = rig_new(1);

	make_filled(rig, (struct urbd_layout){ 22, 4 * MiB, 1 });
	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	image_resize(rig->catalog, "a", GiB, false, &rig->error, outcome_set,
		     &resized);
	sim_drain(&rig->sim);
	assert_int_equal(told.size, GiB);
	assert_false(resized.done);
	told.done(told.arg);
	assert_int_equal(rig_wait(rig, &resized), 0);
	image_close(&opener);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(regrown_space_reads_as_zeros_in_every_layout),
		cmocka_unit_test(the_largest_image_shrinks_and_grows),
		cmocka_unit_test(a_shrink_is_whole_wherever_the_power_fails),
		cmocka_unit_test(a_bad_block_at_the_new_end_only_stops_growth),
		cmocka_unit_test(writes_that_race_a_shrink_do_not_come_back),
		cmocka_unit_test(a_resize_returns_once_openers_show_it),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
