// SPDX-License-Identifier: GPL-2.0
/* Histories of snapshots, clones and stages, against a copy of every byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/family.h"
#include "image/snapshot.h"
#include "image/stage.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define MAX_SIZE (96 * KiB)
#define IMAGES 4
#define SLOTS 4 /* the head, then its snapshots */

struct copy {
	bool exists;
	u64 size;
	u8 bytes[MAX_SIZE]; /* zeros beyond the size */
};

struct world {
	struct rig *rig;
	struct rng rng;
	u64 seed;
	struct copy copies[IMAGES][SLOTS];
};

static struct outcome outcome;

/* Calls a change, of which these are the first arguments, and waits for it. */
#define RUN(rig, change, ...)                                            \
	(outcome.done = false,                                           \
	 change((rig)->catalog, __VA_ARGS__, &(rig)->error, outcome_set, \
		&outcome),                                               \
	 rig_wait(rig, &outcome))

#define expect(world, condition)                                        \
	do {                                                            \
		if (!(condition))                                       \
			fail_msg("seed %llu: %s: %s", (world)->seed,    \
				 #condition, (world)->rig->error.text); \
	} while (0)

struct name {
	char text[16];
};

static struct name name(u32 image, u32 slot)
{
	struct name out;

	snprintf(out.text, sizeof(out.text), slot ? "%u@%u" : "%u", image,
		 slot);
	return out;
}

/* Runs a request without data over a range, and checks holes against @copy. */
static void span(struct world *world, const char *spec, enum io_op op,
		 struct urbd_span_walk walk, const struct copy *copy)
{
	struct opener opener = { 0 };
	const struct urbd_layout *layout;
	struct urbd_extent extent;
	struct rig_io request;

	expect(world, !image_open(world->rig->catalog, spec, &opener,
				  &world->rig->error));
	layout = &image_info(&opener)->layout;
	while (urbd_stripe_span(layout, &walk, &extent)) {
		const struct io *io = &request.io.io;

		rig_submit(&opener, &request,
			   (struct io){ .op = op,
					.object = extent.object,
					.offset = extent.offset,
					.length = extent.length });
		expect(world, !rig_wait(world->rig, &request.outcome));
		if (op != IO_EXTENT)
			continue;
		expect(world, io->run.length && io->run.length <= io->length);
		for (u64 at = io->offset;
		     io->run.hole && at < io->offset + io->run.length; at++)
			expect(world,
			       !copy->bytes[urbd_stripe_offset(
				       layout,
				       io->object + (at >> layout->order),
				       at % (1U << layout->order))]);
	}
	expect(world,
	       !rig_io(world->rig, &opener, (struct io){ .op = IO_FLUSH }));
	image_close(&opener);
}

static struct urbd_span_walk some_range(struct world *world, u64 size)
{
	const u64 step = rng_one_in(&world->rng, 2) ? 4096 : 1;
	const u64 offset = ROUND_DOWN(rng_below(&world->rng, size), step);
	const u64 length = ROUND_UP(rng_range(&world->rng, 1, size), step);

	return (struct urbd_span_walk){ .offset = offset,
					.end = MIN(offset + length, size) };
}

static void scribble(struct world *world, const char *spec, struct copy *copy)
{
	const struct urbd_span_walk range = some_range(world, copy->size);
	const u64 length = range.end - range.offset;
	u8 *bytes = copy->bytes + range.offset;

	if (rng_one_in(&world->rng, 3)) {
		memset(bytes, 0, length);
		span(world, spec, IO_ZERO, range, copy);
		return;
	}
	rng_fill(&world->rng, bytes, length);
	expect(world, !rig_transfer(world->rig, spec, IO_WRITE, range.offset,
				    length, bytes));
}

static void resize(struct world *world, const char *spec, struct copy *copy)
{
	const u64 size = rng_range(&world->rng, 1, MAX_SIZE);

	expect(world,
	       size == copy->size || !rig_resize(world->rig, spec, size));
	memset(copy->bytes + size, 0, MAX_SIZE - size);
	copy->size = size;
}

static void verify(struct world *world, const char *spec,
		   const struct copy *copy)
{
	static u8 got[MAX_SIZE];
	const struct image_info *info;
	const int err = catalog_find(world->rig->catalog, spec, &info,
				     &world->rig->error);

	expect(world, err == (copy->exists ? 0 : -ENOENT));
	if (err)
		return;
	expect(world, info->size == copy->size);
	expect(world,
	       !rig_transfer(world->rig, spec, IO_READ, 0, copy->size, got));
	expect(world, !memcmp(got, copy->bytes, copy->size));
	span(world, spec, IO_EXTENT, some_range(world, copy->size), copy);
}

static void make(struct world *world, u32 image)
{
	const u32 parent = rng_below(&world->rng, IMAGES);
	const u32 slot = rng_range(&world->rng, 1, SLOTS - 1);
	const u32 order = rng_range(&world->rng, 12, 15);
	struct image_options options = rig_options(world->rig, MAX_SIZE);
	const struct copy *source = &world->copies[parent][slot];

	if (!source->exists && image)
		return;
	options.layout =
		(struct urbd_layout){ order,
				      1U << rng_range(&world->rng, 11, order),
				      rng_range(&world->rng, 1, 3) };
	expect(world,
	       !RUN(world->rig, image_clone, name(image, 0).text,
		    source->exists ? name(parent, slot).text : NULL, &options));
	world->copies[image][0] =
		source->exists ?
			*source :
			(struct copy){ .exists = true, .size = MAX_SIZE };
}

/* An import onto the image, which is committed, dropped or cut short. */
static void import(struct world *world, u32 image, u32 slot)
{
	static struct copy staged;
	struct copy *copies = world->copies[image];
	struct rig *rig = world->rig;
	const struct image_options options = rig_options(rig, 0);
	const bool snap = !copies[slot].exists;
	char spec[32];

	snprintf(spec, sizeof(spec), "stage %llx", rng_next(&world->rng));
	staged = copies[0];
	expect(world, !RUN(rig, stage_create_on, spec, name(image, 0).text,
			   options.uuid));
	resize(world, spec, &staged);
	scribble(world, spec, &staged);
	expect(world, rig_transfer(rig, name(image, 0).text, IO_WRITE, 0, 1,
				   staged.bytes) == -EPERM);
	verify(world, name(image, 0).text, &copies[0]);
	if (rng_one_in(&world->rng, 5)) {
		rig_crash(rig, SIM_POWER_CUT);
	} else if (rng_one_in(&world->rng, 4)) {
		stage_drop(rig->catalog, spec);
	} else {
		expect(world,
		       !RUN(rig, stage_commit, spec,
			    snap ? strchr(name(image, slot).text, '@') + 1 :
				   NULL,
			    false, 0));
		copies[0] = staged;
		copies[snap ? slot : 0] = staged;
	}
}

static void write_under_view(struct world *world, u32 image)
{
	static struct copy before;
	const struct name view = name(image, SLOTS);

	before = world->copies[image][0];
	expect(world, !RUN(world->rig, view_create, view.text));
	scribble(world, name(image, 0).text, &world->copies[image][0]);
	verify(world, view.text, &before);
	view_drop(world->rig->catalog, view.text);
}

static void change_snapshot(struct world *world, u32 image, u32 slot)
{
	struct copy *copies = world->copies[image];
	const struct name spec = name(image, slot);

	if (!copies[slot].exists) {
		expect(world, !RUN(world->rig, snapshot_create, spec.text, 0));
		copies[slot] = copies[0];
	} else if (rng_one_in(&world->rng, 3)) {
		expect(world, !RUN(world->rig, snapshot_rollback, spec.text));
		copies[0] = copies[slot];
	} else {
		expect(world, !RUN(world->rig, snapshot_remove, spec.text));
		copies[slot].exists = false;
	}
}

static void try_remove(struct world *world, u32 image)
{
	const int err = rig_remove(world->rig, name(image, 0).text);

	expect(world, !err || err == -ENOTEMPTY);
	world->copies[image][0].exists = err;
}

/* The power fails somewhere in the background work, if there is any. */
static void cut_power(struct world *world)
{
	sim_dev_freeze_after(world->rig->dev, rng_scale(&world->rng, 40));
	sim_sleep(&world->rig->sim, 50 * MSEC);
	rig_crash(world->rig, SIM_POWER_CUT);
}

static void act(struct world *world, u32 image)
{
	const u32 slot = rng_range(&world->rng, 1, SLOTS - 1);
	const u64 dice = rng_below(&world->rng, 20);
	struct copy *head = &world->copies[image][0];
	const struct name spec = name(image, 0);

	if (!head->exists)
		make(world, image);
	else if (dice < 5)
		scribble(world, spec.text, head);
	else if (dice < 11)
		change_snapshot(world, image, slot);
	else if (dice < 13)
		resize(world, spec.text, head);
	else if (dice < 15)
		try_remove(world, image);
	else if (dice < 16)
		import(world, image, slot);
	else if (dice < 17)
		write_under_view(world, image);
	else if (dice < 19)
		expect(world, !RUN(world->rig, image_flatten, spec.text) ||
				      outcome.err == -EINVAL);
	else
		cut_power(world);
}

static u64 settled_data(struct rig *rig)
{
	struct store_stats stats;

	do {
		outcome.done = false;
		store_settle(rig->store, true, outcome_set, &outcome);
		assert_int_equal(rig_wait(rig, &outcome), 0);
	} while (catalog_reaping(rig->catalog));
	store_stats(rig->store, &stats);
	return stats.data;
}

static void remove_everything(struct world *world)
{
	for (u32 round = 0; round < IMAGES; round++) {
		for (u32 i = 0; i < IMAGES * SLOTS; i++) {
			const u32 image = i / SLOTS,
				  slot = SLOTS - 1 - i % SLOTS;

			while (slot && world->copies[image][slot].exists)
				change_snapshot(world, image, slot);
			if (!slot && world->copies[image][0].exists)
				try_remove(world, image);
		}
	}
	expect(world, !settled_data(world->rig));
}

static void every_history_matches_the_model_and_frees_all_space(void **state)
{
	const u64 seeds = getenv("URBD_SOAK") ? 200 : 6;

	for (u64 seed = 1; seed <= seeds; seed++) {
		struct world *world = xzalloc(sizeof(*world));

		world->rig = rig_new(seed);
		world->rng.state = seed;
		world->seed = seed;
		for (u32 step = 1; step <= 200; step++) {
			act(world, rng_below(&world->rng, IMAGES));
			for (u32 i = 0; step % 10 == 0 && i < IMAGES * SLOTS;
			     i++)
				verify(world, name(i / SLOTS, i % SLOTS).text,
				       &world->copies[i / SLOTS][i % SLOTS]);
		}
		remove_everything(world);
		rig_free(world->rig);
		free(world);
	}
}

static void a_chain_of_300_clones_reads_flattens_and_comes_apart(void **state)
{
	static u8 bytes[300 * 512], got[sizeof(bytes)];
	struct rig *rig = rig_new(1);
	const struct image_info *info;
	u32 percent;

	rng_fill(&rig->sim.rng, bytes, sizeof(bytes));
	for (u32 i = 0; i < 300; i++) {
		const struct image_options options =
			rig_options(rig, sizeof(bytes));

		assert_int_equal(RUN(rig, image_clone, name(i, 0).text,
				     i ? name(i - 1, 1).text : NULL, &options),
				 0);
		assert_int_equal(rig_transfer(rig, name(i, 0).text, IO_WRITE,
					      512ULL * i, 512,
					      bytes + 512ULL * i),
				 0);
		assert_int_equal(RUN(rig, snapshot_create, name(i, 1).text, 0),
				 0);
	}
	assert_int_equal(RUN(rig, image_flatten, "299"), 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(catalog_find(rig->catalog, "299", &info, &rig->error),
			 0);
	while (image_flatten_state(info, &percent) == -EINPROGRESS)
		assert_true(sim_step(&rig->sim));
	assert_null(image_parent(info));
	for (u32 i = 299; i--;) {
		assert_int_equal(RUN(rig, snapshot_remove, name(i, 1).text), 0);
		assert_int_equal(rig_remove(rig, name(i, 0).text), 0);
	}
	assert_int_equal(settled_data(rig),
			 ROUND_UP(sizeof(bytes), BLOCK_BYTES));
	assert_int_equal(
		rig_transfer(rig, "299@1", IO_READ, 0, sizeof(got), got), 0);
	assert_memory_equal(got, bytes, sizeof(bytes));
	rig_free(rig);
}

/* Writes its count to its block, again and again. */
struct counter {
	struct image_io io;
	struct opener *opener;
	u64 count;
	bool stop;
};

static void count_on(struct image_io *io, int err)
{
	struct counter *counter = container_of(io, struct counter, io);

	assert_int_equal(err, 0);
	counter->count += !counter->stop;
	if (!counter->stop)
		image_submit(counter->opener, io);
}

static void a_snapshot_under_load_never_changes(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, MiB);
	struct opener opener = { 0 };
	struct counter counters[8];
	u64 first[ARRAY_SIZE(counters)], later[ARRAY_SIZE(counters)];

	assert_int_equal(rig_create(rig, "0", &options), 0);
	assert_int_equal(image_open(rig->catalog, "0", &opener, &rig->error),
			 0);
	for (u32 i = 0; i < ARRAY_SIZE(counters); i++) {
		counters[i] = (struct counter){
			.io.io = { .op = IO_WRITE,
				   .offset = 8 * i,
				   .length = 8,
				   .buf = &counters[i].count },
			.io.done = count_on,
			.opener = &opener
		};
		count_on(&counters[i].io, 0);
	}
	for (u32 slot = 1; slot <= 5; slot++) {
		const u64 completed = counters[0].count - 1;
		const struct name snap = name(0, slot);

		assert_int_equal(RUN(rig, snapshot_create, snap.text, 0), 0);
		assert_int_equal(rig_transfer(rig, snap.text, IO_READ, 0,
					      sizeof(first), first),
				 0);
		assert_in_range(first[0], completed, counters[0].count - 1);
		while (counters[0].count < first[0] + 3)
			sim_step(&rig->sim);
		assert_int_equal(rig_transfer(rig, snap.text, IO_READ, 0,
					      sizeof(later), later),
				 0);
		assert_memory_equal(first, later, sizeof(first));
	}
	for (u32 i = 0; i < ARRAY_SIZE(counters); i++)
		counters[i].stop = true;
	sim_drain(&rig->sim);
	image_close(&opener);
	rig_free(rig);
}

static void a_staged_image_appears_whole_or_not_at_all(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_info *info;
	u8 byte = 7;

	for (int commits = 0; commits < 2; commits++) {
		const struct image_options options = rig_options(rig, MiB);

		assert_int_equal(
			RUN(rig, stage_create, "s", "a", NULL, &options), 0);
		assert_int_equal(rig_transfer(rig, "s", IO_WRITE, 0, 1, &byte),
				 0);
		assert_int_equal(RUN(rig, snapshot_create, "s@1", 0), 0);
		if (commits)
			assert_int_equal(
				RUN(rig, stage_commit, "s", NULL, false, 0), 0);
		rig_crash(rig, SIM_POWER_CUT);
		sim_drain(&rig->sim);
		assert_int_equal(
			catalog_find(rig->catalog, "s", &info, &rig->error),
			-ENOENT);
		assert_int_equal(rig_transfer(rig, "a@1", IO_READ, 0, 1, &byte),
				 commits ? 0 : -ENOENT);
		assert_int_equal(settled_data(rig), commits * BLOCK_BYTES);
	}
	assert_int_equal(byte, 7);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			every_history_matches_the_model_and_frees_all_space),
		cmocka_unit_test(
			a_chain_of_300_clones_reads_flattens_and_comes_apart),
		cmocka_unit_test(a_snapshot_under_load_never_changes),
		cmocka_unit_test(a_staged_image_appears_whole_or_not_at_all),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
