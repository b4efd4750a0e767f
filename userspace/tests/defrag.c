// SPDX-License-Identifier: GPL-2.0
/* Aged stores: where blocks lie, what it costs to read them, and mending it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "array/array.h"
#include "base/counter.h"
#include "image/upkeep.h"
#include "store/request.h"
#include "tests/support/diff-rig.h"

#include <cmocka.h>

#define SIZE (16 * MiB)
#define BLOCKS (SIZE / BLOCK_BYTES)
#define QUIET (10 * SEC)

struct run_of_defrag {
	struct defragment job;
	struct outcome outcome;
	u32 steps_left;
};

static u8 data[SIZE], old[SIZE], seen[SIZE];

static bool proceed(struct defragment *job)
{
	return container_of(job, struct run_of_defrag, job)->steps_left--;
}

static void ended(struct defragment *job, int err)
{
	outcome_set(&container_of(job, struct run_of_defrag, job)->outcome,
		    err);
}

static struct defrag_tally try_defrag(struct rig *rig, const char *spec,
				      u32 steps, int expected)
{
	struct run_of_defrag run = {
		.job = { .thorough = true,
			 .proceed = proceed,
			 .done = ended,
			 .error = &rig->error },
		.steps_left = steps,
	};
	const struct image_info *info = NULL;

	if (spec)
		assert_int_equal(
			catalog_find(rig->catalog, spec, &info, &rig->error),
			0);
	defragment_start(&run.job, rig->catalog, info);
	assert_int_equal(rig_wait(rig, &run.outcome), expected);
	return run.job.tally;
}

static struct defrag_tally defrag(struct rig *rig, const char *spec)
{
	return try_defrag(rig, spec, 1000, 0);
}

static void create(struct rig *rig, const char *spec, u64 size)
{
	const struct image_options options = rig_options(rig, size);

	assert_int_equal(rig_create(rig, spec, &options), 0);
}

static void make(struct rig *rig, const char *spec)
{
	create(rig, spec, SIZE);
	rng_fill(&rig->sim.rng, data, SIZE);
	assert_int_equal(rig_transfer(rig, spec, IO_WRITE, 0, SIZE, data), 0);
}

static void scatter(struct rig *rig, const char *spec, u64 writes)
{
	while (writes--) {
		const u64 at = rng_below(&rig->sim.rng, BLOCKS) * BLOCK_BYTES;

		rng_fill(&rig->sim.rng, data + at, 64);
		assert_int_equal(rig_transfer(rig, spec, IO_WRITE, at,
					      BLOCK_BYTES, data + at),
				 0);
	}
}

static struct store_stats settled(struct rig *rig)
{
	struct outcome outcome = { 0 };
	struct store_stats stats;

	array_settle(rig->array, true, outcome_set, &outcome);
	assert_int_equal(rig_wait(rig, &outcome), 0);
	array_stats(rig->array, &stats);
	return stats;
}

/* Takes all but @left bytes of the available space. */
static void add_ballast(struct rig *rig, u64 left)
{
	const u64 bytes = ROUND_DOWN(settled(rig).avail - left, MiB);

	create(rig, "ballast", bytes);
	memset(seen, 7, MiB);
	for (u64 at = 0; at < bytes; at += MiB)
		assert_int_equal(
			rig_transfer(rig, "ballast", IO_WRITE, at, MiB, seen),
			0);
}

static u64 device_reads(void)
{
	struct tally tally;
	u64 reads = 0;

	tally_read(&tally);
	for (u32 i = 0; i < LATENCY_BUCKETS; i++)
		reads += tally.latencies[TIME_device_read].buckets[i];
	return reads;
}

static u64 bytes_moved(void)
{
	struct tally tally;

	tally_read(&tally);
	return tally.counts[COUNT_store_defrag_bytes];
}

/* Gives the device reads that a MiB took. */
static u64 expect(struct rig *rig, const char *spec, const u8 *contents)
{
	const u64 before = device_reads();

	assert_int_equal(rig_transfer(rig, spec, IO_READ, 0, SIZE, seen), 0);
	assert_int_equal(memcmp(seen, contents, SIZE), 0);
	return (device_reads() - before) / (SIZE / MiB);
}

static void a_scattered_image_is_put_in_order(void **state)
{
	struct rig *rig = rig_new(1);
	struct defrag_tally tally;

	make(rig, "a");
	assert_int_equal(defrag(rig, "a").moved, 0);
	scatter(rig, "a", BLOCKS / 2);
	assert_true(expect(rig, "a", data) > 40);
	try_defrag(rig, "a", 1, -ECANCELED);
	tally = defrag(rig, "a");
	assert_int_equal(tally.blocks, BLOCKS);
	assert_in_range(tally.moved, BLOCKS / 2, BLOCKS - 256);
	assert_in_range(tally.pieces_after, 16, 32);
	assert_int_equal(expect(rig, "a", data), 1);
	assert_int_equal(settled(rig).data, SIZE);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(expect(rig, "a", data), 1);
	assert_int_equal(defrag(rig, NULL).moved, 0);
	rig_free(rig);
}

static void shared_blocks_stay_shared_and_have_one_place(void **state)
{
	struct rig *rig = rig_new(2);
	const struct image_options options = rig_options(rig, SIZE);
	struct opener snapshot = { .kind = OPENER_DAEMON };
	static u8 head[SIZE];
	u64 used;

	make(rig, "a");
	scatter(rig, "a", 500);
	assert_int_equal(rig_snapshot(rig, "a@first"), 0);
	scatter(rig, "a", 500);
	assert_int_equal(rig_snapshot(rig, "a@fork"), 0);
	assert_int_equal(rig_clone(rig, "a@fork", "b", &options), 0);
	memcpy(old, data, SIZE);
	scatter(rig, "a", 500);
	memcpy(head, data, SIZE);
	memcpy(data, old, SIZE);
	scatter(rig, "b", 500);
	/* All three caches hold the addresses that are about to be freed. */
	assert_int_equal(
		image_open(rig->catalog, "a@fork", &snapshot, &rig->error), 0);
	expect(rig, "a", head);
	expect(rig, "a@fork", old);
	expect(rig, "b", data);

	used = settled(rig).data;
	assert_true(defrag(rig, "b").moved > BLOCKS);
	assert_in_range(defrag(rig, "a").moved, 400, 500);
	assert_int_equal(defrag(rig, NULL).moved, 0);
	assert_int_equal(settled(rig).data, used);
	add_ballast(rig, 0);
	assert_in_range(expect(rig, "a@fork", old), 1, 2);
	assert_in_range(expect(rig, "a", head), 2, 24);
	assert_in_range(expect(rig, "b", data), 2, 24);
	image_close(&snapshot);
	rig_free(rig);
}

/* Reads the blocks in which @data differs from @old. */
static void expect_changed(struct rig *rig, const char *spec)
{
	for (u64 at = 0; at < SIZE; at += BLOCK_BYTES) {
		if (!memcmp(data + at, old + at, 64))
			continue;
		assert_int_equal(
			rig_transfer(rig, spec, IO_READ, at, BLOCK_BYTES, seen),
			0);
		assert_memory_equal(seen, data + at, BLOCK_BYTES);
	}
}

static void the_top_of_a_deep_stack_follows_moves_and_merges(void **state)
{
	static const char *const older[] = { "a@1", "a@2", "a@3",
					     "a@4", "a@5", "a@6" };
	struct rig *rig = rig_new(10);
	struct opener top = { .kind = OPENER_DAEMON };
	const struct volume *volume;

	make(rig, "a");
	for (size_t i = 0; i < ARRAY_SIZE(older); i++) {
		assert_int_equal(rig_snapshot(rig, older[i]), 0);
		memcpy(old, data, SIZE);
		scatter(rig, "a", 100);
	}
	assert_int_equal(rig_snapshot(rig, "a@top"), 0);
	assert_int_equal(image_open(rig->catalog, "a@top", &top, &rig->error),
			 0);
	expect_changed(rig, "a@top");
	volume = container_of(rig->store->volumes.prev, struct volume, link);
	assert_int_equal(defrag(rig, "a").moved, BLOCKS);
	add_ballast(rig, 0);
	expect_changed(rig, "a@top");
	assert_int_equal(volume->view.nr_layers, 2);

	for (size_t i = ARRAY_SIZE(older); i--;) {
		assert_int_equal(rig_remove_snapshot(rig, older[i]), 0);
		expect_changed(rig, "a@top");
	}
	expect(rig, "a@top", data);
	image_close(&top);
	rig_free(rig);
}

static void a_damaged_block_stays_and_is_counted(void **state)
{
	struct rig *rig = rig_new(3);
	u64 offset = 0;

	make(rig, "a");
	scatter(rig, "a", 1000);
	assert_true(sim_dev_find(rig->dev, data + 5 * MiB, &offset));
	sim_dev_flip(rig->dev, offset + 100, 3);
	assert_int_equal(defrag(rig, "a").damaged, 1);
	assert_int_equal(rig_transfer(rig, "a", IO_READ, 5 * MiB, 4096, seen),
			 -EIO);
	sim_dev_flip(rig->dev, offset + 100, 3);
	expect(rig, "a", data);
	rig_free(rig);
}

static const struct dev_ops *real_ops;
static struct dev_io *held_read;

static void hold_a_read(struct dev *dev, struct dev_io *io)
{
	held_read = io;
	dev->ops = real_ops;
}

static void a_slow_read_keeps_the_place_that_it_found(void **state)
{
	struct rig *rig = rig_new(8);
	struct run_of_defrag run = {
		.job = { .thorough = true, .proceed = proceed, .done = ended },
		.steps_left = 1000,
	};
	struct opener opener = { .kind = OPENER_NBD };
	struct dev_ops holding = *rig->dev->ops;
	struct rig_io read;

	make(rig, "a");
	scatter(rig, "a", 1000);
	expect(rig, "a", data);
	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	defragment_start(&run.job, rig->catalog, NULL);
	while (!rig->store->defrag.held)
		sim_step(&rig->sim);
	real_ops = rig->dev->ops;
	holding.submit = hold_a_read;
	rig->dev->ops = &holding;
	rig_submit(&opener, &read,
		   (struct io){ .op = IO_READ, .length = 4096, .buf = seen });
	sim_sleep(&rig->sim, 10 * SEC);
	assert_false(run.outcome.done);
	real_ops->submit(rig->dev, held_read);
	assert_int_equal(rig_wait(rig, &read.outcome), 0);
	assert_int_equal(rig_wait(rig, &run.outcome), 0);
	assert_memory_equal(seen, data, 4096);
	image_close(&opener);
	rig_free(rig);
}

static void in_a_full_store_overwrites_stay_near_their_neighbours(void **state)
{
	struct rig *rig = rig_new(4);

	make(rig, "a");
	add_ballast(rig, 0);
	scatter(rig, "a", 3 * BLOCKS);
	assert_in_range(expect(rig, "a", data), 4, 100);
	try_defrag(rig, "a", 1000, -ENOSPC);
	assert_non_null(strstr(rig->error.text, "4 MiB of free space"));
	rig_discard(rig, "ballast", 0, 5 * MiB);
	defrag(rig, "a");
	assert_in_range(expect(rig, "a", data), 1, 4);
	rig_free(rig);
}

/* Each block goes to the next free place, in no order at all. */
static void fill_at_random(struct rig *rig, u64 blocks)
{
	struct opener opener = { .kind = OPENER_NBD };
	struct rig_io requests[64];

	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	memset(data, 1, BLOCK_BYTES);
	for (u64 done = 0; done < blocks; done += ARRAY_SIZE(requests)) {
		for (u32 i = 0; i < ARRAY_SIZE(requests); i++) {
			const u64 block = (done + i) * 2654435761 % blocks;

			rig_submit(&opener, &requests[i],
				   (struct io){ .op = IO_WRITE,
						.object = block / 1024,
						.offset = block % 1024 * 4096,
						.length = BLOCK_BYTES,
						.buf = data });
		}
		for (u32 i = 0; i < ARRAY_SIZE(requests); i++)
			assert_int_equal(rig_wait(rig, &requests[i].outcome),
					 0);
	}
	image_close(&opener);
}

static void a_full_store_with_no_order_left_is_swept(void **state)
{
	struct rig *rig = rig_new(9);
	const u64 mebibytes = settled(rig).avail / MiB * 85 / 100;
	struct defrag_tally tally;
	u64 offset = 0;

	create(rig, "a", mebibytes * MiB);
	fill_at_random(rig, mebibytes * 256);
	assert_true(sim_dev_find(rig->dev, data, &offset));
	sim_dev_flip(rig->dev, offset + 100, 3);
	tally = defrag(rig, "a");
	/* The last pass does not read it. */
	assert_int_equal(tally.damaged, 1);
	assert_true(tally.pieces_before > 200 * mebibytes);
	assert_in_range(tally.pieces_after, mebibytes, 3 * mebibytes);
	assert_true(tally.moved < 3 * tally.blocks);
	rig_free(rig);
}

static void the_work_follows_the_data_and_not_the_size(void **state)
{
	struct rig *rig = rig_new(5);

	create(rig, "a", 1ULL << 60);
	memset(data, 1, BLOCK_BYTES);
	for (u64 i = 0; i < 200; i++)
		assert_int_equal(rig_transfer(rig, "a", IO_WRITE,
					      (i % 100 << 53) + i / 100 * 8192,
					      BLOCK_BYTES, data),
				 0);
	assert_int_equal(try_defrag(rig, "a", 2, 0).pieces_after, 100);
	rig_free(rig);
}

static void read_at_random(struct rig *rig, u64 reads, u64 pause)
{
	for (; reads--; sim_sleep(&rig->sim, pause))
		assert_int_equal(rig_transfer(rig, "a", IO_READ,
					      reads * 7 % BLOCKS * BLOCK_BYTES,
					      BLOCK_BYTES, seen),
				 0);
}

static void idle_time_mends_only_what_was_read_in_order(void **state)
{
	struct rig *rig = rig_new(6);
	const u64 before = bytes_moved();

	upkeep_start(rig->catalog, QUIET);
	make(rig, "a");
	scatter(rig, "a", BLOCKS / 2);
	read_at_random(rig, 2 * BLOCKS, 0);
	sim_sleep(&rig->sim, 6 * QUIET);
	assert_int_equal(bytes_moved(), before);

	expect(rig, "a", data);
	read_at_random(rig, 3000, 10 * MSEC);
	assert_int_equal(bytes_moved(), before);
	read_at_random(rig, 300, 100 * MSEC);
	assert_int_equal(bytes_moved(), before + SIZE);
	assert_int_equal(expect(rig, "a", data), 1);

	/* Its turn is due again, as the image goes. */
	assert_int_equal(rig_remove(rig, "a"), 0);
	sim_sleep(&rig->sim, 6 * QUIET);
	assert_true(upkeep_stop(rig->catalog));
	rig_free(rig);
}

static void flush_many_at_once(struct rig *rig)
{
	struct opener opener = { .kind = OPENER_NBD };
	struct rig_io requests[32];

	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	for (u32 i = 0; i < ARRAY_SIZE(requests); i++)
		rig_submit(&opener, &requests[i],
			   (struct io){ .op = IO_FLUSH });
	for (u32 i = 0; i < ARRAY_SIZE(requests); i++)
		assert_int_equal(rig_wait(rig, &requests[i].outcome), 0);
	image_close(&opener);
}

static void idle_work_gives_way_and_comes_back(void **state)
{
	struct rig *rig = rig_new(7);
	const u64 before = bytes_moved();

	upkeep_start(rig->catalog, QUIET);
	make(rig, "a");
	scatter(rig, "a", BLOCKS / 2);
	expect(rig, "a", data);
	while (bytes_moved() == before)
		assert_true(sim_step(&rig->sim));
	flush_many_at_once(rig);
	read_at_random(rig, 3000, 10 * MSEC);
	assert_true(bytes_moved() < before + SIZE);
	sim_sleep(&rig->sim, 6 * QUIET);
	assert_int_equal(bytes_moved(), before + SIZE);
	assert_true(upkeep_stop(rig->catalog));
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scattered_image_is_put_in_order),
		cmocka_unit_test(shared_blocks_stay_shared_and_have_one_place),
		cmocka_unit_test(
			the_top_of_a_deep_stack_follows_moves_and_merges),
		cmocka_unit_test(a_damaged_block_stays_and_is_counted),
		cmocka_unit_test(
			in_a_full_store_overwrites_stay_near_their_neighbours),
		cmocka_unit_test(a_slow_read_keeps_the_place_that_it_found),
		cmocka_unit_test(a_full_store_with_no_order_left_is_swept),
		cmocka_unit_test(the_work_follows_the_data_and_not_the_size),
		cmocka_unit_test(idle_time_mends_only_what_was_read_in_order),
		cmocka_unit_test(idle_work_gives_way_and_comes_back),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
