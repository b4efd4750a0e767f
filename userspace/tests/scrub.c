// SPDX-License-Identifier: GPL-2.0
/* Scrubbing: what it names, its pace, and what may happen meanwhile. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "image/scrub.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define SIZE (4 * MiB)

struct watched {
	struct scrub scrub;
	struct outcome outcome;
	bool interrupted;
	char faults[512];
};

static u8 data[SIZE];

static void note_fault(struct scrub *scrub, const struct scrub_fault *fault)
{
	struct watched *watched = container_of(scrub, struct watched, scrub);
	const size_t len = strlen(watched->faults);

	snprintf(watched->faults + len, sizeof(watched->faults) - len,
		 "%s %llu+%llu;", fault->spec, fault->offset, fault->length);
}

static bool proceed(struct scrub *scrub)
{
	return !container_of(scrub, struct watched, scrub)->interrupted;
}

static void note_end(struct scrub *scrub, int err)
{
	outcome_set(&container_of(scrub, struct watched, scrub)->outcome, err);
}

static void start(struct rig *rig, struct watched *watched, const char *spec)
{
	*watched = (struct watched){
		.scrub = { .rate = MiB,
			   .fault = note_fault,
			   .proceed = proceed,
			   .done = note_end },
	};
	assert_int_equal(
		scrub_start(&watched->scrub, rig->catalog, spec, &rig->error),
		0);
}

/* Writes @bytes of new data at the end of a new image. */
static void make(struct rig *rig, const char *spec, u64 size,
		 struct urbd_layout layout, u64 bytes)
{
	struct image_options options = rig_options(rig, size);

	options.layout = layout;
	rng_fill(&rig->sim.rng, data, bytes);
	assert_int_equal(rig_create(rig, spec, &options), 0);
	assert_int_equal(
		rig_transfer(rig, spec, IO_WRITE, size - bytes, bytes, data),
		0);
}

static void damage(struct rig *rig, const void *block)
{
	u64 offset = 0;

	assert_true(sim_dev_find(rig->dev, block, &offset));
	sim_dev_flip(rig->dev, offset + 100, 3);
}

static const struct urbd_layout plain = { 22, 4 * MiB, 1 };

static void each_bad_block_is_named_by_its_offset_in_the_image(void **state)
{
	struct rig *rig = rig_new(1);
	struct watched watched;
	u8 block[BLOCK_BYTES];

	make(rig, "a", 2 * MiB + 8192, (struct urbd_layout){ 18, 65536, 3 },
	     2 * MiB + 8192);
	damage(rig, data + 999424);
	damage(rig, data + 2 * MiB + 4096);
	make(rig, "b", 5120 * GiB, plain, MiB);
	damage(rig, data + MiB - 4096);
	/* Units smaller than a block: one block holds two pieces. */
	make(rig, "c", 8192, (struct urbd_layout){ 12, 2048, 2 }, 8192);
	memcpy(mempcpy(block, data + 2048, 2048), data + 6144, 2048);
	damage(rig, block);
	make(rig, "empty", 0, plain, 0);

	start(rig, &watched, NULL);
	assert_int_equal(rig_wait(rig, &watched.outcome), 0);
	assert_string_equal(watched.faults,
			    "rbd/a 999424+4096;rbd/a 2101248+4096;"
			    "rbd/b 5497558134784+4096;"
			    "rbd/c 2048+2048;rbd/c 6144+2048;");
	assert_int_equal(watched.scrub.images, 4);
	assert_int_equal(watched.scrub.bytes, 3 * MiB + 16384);

	start(rig, &watched, "b");
	assert_int_equal(rig_wait(rig, &watched.outcome), 0);
	assert_string_equal(watched.faults, "rbd/b 5497558134784+4096;");
	rig_free(rig);
}

static void all_scrubs_together_keep_to_the_pace(void **state)
{
	struct rig *rig = rig_new(1);
	struct watched one, two;
	u64 began;

	make(rig, "a", SIZE, plain, SIZE);
	began = rig->sim.now;
	start(rig, &one, "a");
	start(rig, &two, NULL);
	assert_int_equal(rig_wait(rig, &one.outcome), 0);
	assert_int_equal(rig_wait(rig, &two.outcome), 0);
	assert_in_range(rig->sim.now - began, 7900 * MSEC, 9 * SEC);
	rig_free(rig);
}

static void images_may_shrink_and_vanish_under_a_scrub(void **state)
{
	struct rig *rig = rig_new(1);
	struct watched watched;

	make(rig, "a", SIZE, plain, SIZE);
	make(rig, "b", SIZE, plain, SIZE);
	make(rig, "c", SIZE, plain, 4096);
	damage(rig, data);
	start(rig, &watched, NULL);
	while (!watched.scrub.opener.image)
		sim_step(&rig->sim);
	assert_int_equal(rig_remove(rig, "a"), 0);
	sim_sleep(&rig->sim, 1500 * MSEC);
	assert_string_equal(watched.scrub.spec, "rbd/b");
	assert_int_equal(rig_resize(rig, "b", 1000), 0);
	assert_int_equal(rig_wait(rig, &watched.outcome), 0);
	assert_string_equal(watched.faults, "rbd/c 4190208+4096;");
	rig_free(rig);
}

static void an_interrupted_scrub_leaves_nothing_behind(void **state)
{
	struct rig *rig = rig_new(1);
	struct watched watched;

	make(rig, "a", SIZE, plain, SIZE);
	start(rig, &watched, "a");
	sim_sleep(&rig->sim, 1500 * MSEC);
	watched.interrupted = true;
	assert_int_equal(rig_wait(rig, &watched.outcome), -ECANCELED);
	assert_int_equal(watched.scrub.percent, 25);
	assert_int_equal(rig_remove(rig, "a"), 0);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			each_bad_block_is_named_by_its_offset_in_the_image),
		cmocka_unit_test(all_scrubs_together_keep_to_the_pace),
		cmocka_unit_test(images_may_shrink_and_vanish_under_a_scrub),
		cmocka_unit_test(an_interrupted_scrub_leaves_nothing_behind),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
