// SPDX-License-Identifier: GPL-2.0
/* The room that is kept for thick images, and the times of reads and writes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/family.h"
#include "image/snapshot.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define THICK (16 * MiB)
#define PIECE (256 * KiB)
#define THICK_PIECES (THICK / PIECE)

static struct store_stats settled(struct rig *rig)
{
	struct store_stats stats;

	do {
		struct outcome outcome = { 0 };

		sim_drain(&rig->sim);
		array_settle(catalog_array(rig->catalog), true, outcome_set,
			     &outcome);
		assert_int_equal(rig_wait(rig, &outcome), 0);
	} while (catalog_reaping(rig->catalog));
	array_stats(catalog_array(rig->catalog), &stats);
	assert_int_equal(stats.total, stats.data + stats.metadata +
					      stats.reserve + stats.pledged +
					      stats.avail);
	return stats;
}

static void expect_owed(struct rig *rig, u64 bytes)
{
	const u64 blocks = bytes / BLOCK_BYTES;

	assert_int_equal(settled(rig).pledged,
			 (blocks + blocks / 64) * BLOCK_BYTES);
}

static int create(struct rig *rig, const char *spec, u64 size, bool thick)
{
	struct image_options options = rig_options(rig, size);

	options.thick = thick;
	return rig_create(rig, spec, &options);
}

static int put(struct rig *rig, const char *spec, enum io_op op, u64 piece)
{
	static u8 data[PIECE];

	return rig_transfer(rig, spec, op, piece * PIECE, PIECE,
			    memset(data, 0x5a, PIECE));
}

static void put_all(struct rig *rig, enum io_op op)
{
	for (u64 piece = 0; piece < THICK_PIECES; piece++)
		assert_int_equal(put(rig, "thick", op, piece), 0);
}

/* Writes to the thin image from @piece on, and gives where the room ended. */
static u64 fill(struct rig *rig, u64 piece)
{
	int err;

	while (!(err = put(rig, "thin", IO_WRITE, piece)))
		piece++;
	assert_int_equal(err, -ENOSPC);
	assert_true(settled(rig).avail < PIECE);
	return piece;
}

/* A second thick image, never written, leaves so much free. That saves time. */
static struct rig *cramped_rig(u64 seed, u64 room)
{
	struct rig *rig = rig_new(seed);

	assert_int_equal(create(rig, "thick", THICK, true), 0);
	assert_int_equal(create(rig, "thin", GiB, false), 0);
	assert_int_equal(create(rig, "ballast",
				(settled(rig).avail - room) / 65 * 64, true),
			 0);
	return rig;
}

static void
a_thick_image_can_be_written_whole_in_a_store_that_others_filled(void **state)
{
	struct rig *rig = rig_new(1);
	u64 end;

	assert_int_equal(create(rig, "thick", THICK, true), 0);
	assert_int_equal(create(rig, "thin", GiB, false), 0);
	end = fill(rig, 0);
	assert_int_equal(create(rig, "more", MiB, true), -ENOSPC);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(put(rig, "thin", IO_WRITE, end), -ENOSPC);
	put_all(rig, IO_WRITE);
	put_all(rig, IO_WRITE);
	end = fill(rig, end);
	put_all(rig, IO_ZERO);
	assert_int_equal(fill(rig, end), end);
	assert_int_equal(put(rig, "thin", IO_WRITE, 0), 0);
	put_all(rig, IO_WRITE);
	rig_free(rig);
}

static void what_would_need_more_room_than_there_is_is_refused(void **state)
{
	struct rig *rig = cramped_rig(2, THICK / 2);
	const u64 avail = settled(rig).avail;

	assert_int_equal(RIG_RUN(rig, snapshot_create, "thick@empty", 0), 0);
	assert_int_equal(settled(rig).avail, avail);
	put_all(rig, IO_WRITE);
	assert_int_equal(RIG_RUN(rig, snapshot_create, "thick@full", 0),
			 -ENOSPC);
	assert_int_equal(RIG_RUN(rig, view_create, "thick@view"), -ENOSPC);
	assert_int_equal(rig_resize(rig, "thick", 2 * THICK), -ENOSPC);
	assert_int_equal(settled(rig).avail, avail + THICK / 64);

	/* What a rollback drops is all the room that it needs. */
	fill(rig, 0);
	assert_int_equal(RIG_RUN(rig, snapshot_rollback, "thick@empty"), 0);
	put_all(rig, IO_WRITE);
	assert_int_equal(RIG_RUN(rig, image_make_thin, "thick"), 0);
	assert_int_equal(RIG_RUN(rig, snapshot_create, "thick@full", 0), 0);
	rig_free(rig);
}

/* Which pieces the head's own layer holds, and which its one snapshot does. */
struct model {
	u64 own, frozen, touched;
	u64 pieces;
	bool snapshot;
};

static u64 below(u64 pieces)
{
	return pieces < 64 ? (1ULL << pieces) - 1 : UINT64_MAX;
}

static void toggle_snapshot(struct rig *rig, struct model *model)
{
	if (model->snapshot) {
		model->snapshot = false;
		assert_int_equal(RIG_RUN(rig, snapshot_remove, "thick@s"), 0);
		model->own |= model->frozen & ~model->touched;
		settled(rig);
	} else {
		assert_int_equal(RIG_RUN(rig, snapshot_create, "thick@s", 0),
				 0);
		*model = (struct model){ .frozen = model->own,
					 .pieces = model->pieces,
					 .snapshot = true };
	}
}

static void act(struct rig *rig, struct model *model)
{
	struct rng *rng = &rig->sim.rng;
	const u64 piece = rng_below(rng, model->pieces);
	const u64 pieces = rng_range(rng, 32, THICK_PIECES);
	const u64 choice = rng_below(rng, 24);

	if (choice == 0) {
		rig_crash(rig, SIM_PROCESS_DEATH);
	} else if (choice == 1) {
		toggle_snapshot(rig, model);
	} else if (choice == 2 && pieces != model->pieces) {
		assert_int_equal(rig_resize(rig, "thick", pieces * PIECE), 0);
		model->pieces = pieces;
		model->own &= below(pieces);
		model->touched |= ~below(pieces);
	} else {
		assert_int_equal(put(rig, "thick",
				     choice < 8 ? IO_ZERO : IO_WRITE, piece),
				 0);
		model->own = (model->own & ~(1ULL << piece)) |
			     (u64)(choice >= 8) << piece;
		model->touched |= 1ULL << piece;
	}
}

static void the_store_keeps_exactly_what_the_head_does_not_hold(void **state)
{
	struct model model = { .pieces = THICK_PIECES };
	struct rig *rig = rig_new(3);

	assert_int_equal(create(rig, "thick", THICK, true), 0);
	for (u32 i = 0; i < (getenv("URBD_SOAK") ? 20000 : 300); i++) {
		act(rig, &model);
		if (rng_one_in(&rig->sim.rng, 4))
			expect_owed(rig, (model.pieces -
					  __builtin_popcountll(model.own)) *
						 PIECE);
	}
	if (model.snapshot)
		toggle_snapshot(rig, &model);
	assert_int_equal(rig_remove(rig, "thick"), 0);
	expect_owed(rig, 0);
	assert_int_equal(settled(rig).data, 0);
	rig_free(rig);
}

/* Writes at random places, so many times. */
struct writer {
	struct image_io io;
	struct opener *opener;
	struct rng *rng;
	u32 left;
	u32 *running;
	int err;
};

static void write_again(struct image_io *io, int err)
{
	static u8 data[PIECE] __attribute__((
		aligned(BLOCK_BYTES))) = { [0 ... PIECE - 1] = 1 };
	struct writer *writer = container_of(io, struct writer, io);
	const u64 at = rng_below(writer->rng, THICK_PIECES) * PIECE;

	writer->err = writer->err ?: err;
	if (!writer->left--) {
		--*writer->running;
		return;
	}
	writer->io = (struct image_io){
		.io = { .op = rng_one_in(writer->rng, 4) ? IO_ZERO : IO_WRITE,
			.object = at / (4 * MiB),
			.offset = at % (4 * MiB),
			.length = PIECE,
			.buf = data },
		.done = write_again,
	};
	image_submit(writer->opener, &writer->io);
}

static void
thin_writes_that_race_a_thick_image_s_never_take_its_room(void **state)
{
	struct rig *rig = cramped_rig(4, THICK / 4);
	struct opener openers[2] = { { .kind = OPENER_NBD },
				     { .kind = OPENER_NBD } };
	struct writer writers[16];
	u32 running = ARRAY_SIZE(writers);
	const struct image_info *ballast;
	int thin = 0;

	assert_int_equal(
		image_open(rig->catalog, "thick", &openers[0], &rig->error), 0);
	assert_int_equal(
		image_open(rig->catalog, "thin", &openers[1], &rig->error), 0);
	for (u32 i = 0; i < ARRAY_SIZE(writers); i++) {
		writers[i] = (struct writer){ .opener = &openers[i % 2],
					      .rng = &rig->sim.rng,
					      .left = 40,
					      .running = &running };
		write_again(&writers[i].io, 0);
	}
	while (running)
		assert_true(sim_step(&rig->sim));
	for (u32 i = 0; i < ARRAY_SIZE(writers); i += 2) {
		assert_int_equal(writers[i].err, 0);
		thin = thin ?: writers[i + 1].err;
	}
	assert_int_equal(thin, -ENOSPC);
	image_close(&openers[0]);
	image_close(&openers[1]);
	put_all(rig, IO_WRITE);
	assert_int_equal(
		catalog_find(rig->catalog, "ballast", &ballast, &rig->error),
		0);
	expect_owed(rig, ROUND_UP(ballast->size, BLOCK_BYTES));
	rig_free(rig);
}

static u64 wall;

static u64 read_wall(void)
{
	return wall;
}

static void expect_times(struct rig *rig, u64 accessed, u64 modified)
{
	const struct image_info *info;

	assert_int_equal(catalog_find(rig->catalog, "a", &info, &rig->error),
			 0);
	assert_int_equal(info->accessed, accessed);
	assert_int_equal(info->modified, modified);
}

static void
times_follow_io_within_a_second_and_are_saved_within_a_minute(void **state)
{
	struct rig *rig = rig_new(5);
	u8 block[BLOCK_BYTES];

	assert_int_equal(create(rig, "a", THICK, false), 0);
	catalog_keep_times(rig->catalog, read_wall);
	wall = 100;
	assert_int_equal(put(rig, "a", IO_WRITE, 0), 0);
	expect_times(rig, 0, 100);
	sim_sleep(&rig->sim, SEC);
	wall = 200;
	assert_int_equal(
		rig_transfer(rig, "a", IO_READ, 0, sizeof(block), block), 0);
	expect_times(rig, 200, 100);
	sim_sleep(&rig->sim, SEC);
	wall = 300;
	assert_int_equal(put(rig, "a", IO_ZERO, 0), 0);
	sim_sleep(&rig->sim, 60 * SEC);
	sim_drain(&rig->sim);
	rig_crash(rig, SIM_POWER_CUT);
	expect_times(rig, 200, 300);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_thick_image_can_be_written_whole_in_a_store_that_others_filled),
		cmocka_unit_test(
			what_would_need_more_room_than_there_is_is_refused),
		cmocka_unit_test(
			the_store_keeps_exactly_what_the_head_does_not_hold),
		cmocka_unit_test(
			thin_writes_that_race_a_thick_image_s_never_take_its_room),
		cmocka_unit_test(
			times_follow_io_within_a_second_and_are_saved_within_a_minute),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
