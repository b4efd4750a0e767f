// SPDX-License-Identifier: GPL-2.0
/*
 * Diffs of random histories against a model of their bytes, and their limits.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/geometry.h"
#include "image/unstripe.h"
#include "tests/support/diff-rig.h"

#include <cmocka.h>

#define MAX_SIZE (384 * KiB)
#define SECTOR 512ULL
#define MAX_POINTS 16
#define STEPS 45
#define TiB (1024 * GiB)

/* An image's head or one of its snapshots. */
struct point {
	char spec[24];
	struct point *head; /* NULL once it is removed */
	struct urbd_layout layout;
	u64 size;
	u8 bytes[MAX_SIZE]; /* zeros beyond the size */
	u8 steps[MAX_SIZE / SECTOR]; /* the last one that touched each sector */
};

struct history {
	struct rig *rig;
	u64 seed;
	struct rng rng;
	u8 step;
	size_t count;
	struct point points[MAX_POINTS]; /* oldest first */
};

#define expect(history, condition)                                             \
	do {                                                                   \
		if (!(condition))                                              \
			fail_msg("seed %llu, step %u: %s (%s)",                \
				 (history)->seed, (history)->step, #condition, \
				 (history)->rig->error.text);                  \
	} while (0)

static struct urbd_layout any_layout(struct rng *rng)
{
	const u32 order = rng_range(rng, 12, 19);

	return (struct urbd_layout){
		order, 1U << rng_range(rng, rng_one_in(rng, 4) ? 9 : 12, order),
		rng_one_in(rng, 2) ? 1 : rng_scale(rng, 40)
	};
}

/* Up to @most, on a boundary of some size, and now and then on none. */
static u64 any_offset(struct rng *rng, u64 most)
{
	const u64 grain = rng_one_in(rng, 8) ? 1 : SECTOR << rng_below(rng, 8);

	return ROUND_DOWN(rng_range(rng, 0, most), grain);
}

static struct point *any_point(struct history *history)
{
	struct point *point;

	do
		point = &history->points[rng_below(&history->rng,
						   history->count)];
	while (!point->head);
	return point;
}

static void touch(struct history *history, struct point *head, u64 offset,
		  u64 end, u8 value)
{
	memset(head->bytes + offset, value, end - offset);
	memset(head->steps + offset / SECTOR, history->step,
	       DIV_ROUND_UP(end, SECTOR) - offset / SECTOR);
}

static void write_or_discard(struct history *history, struct point *head)
{
	struct rng *rng = &history->rng;
	const u64 offset = any_offset(rng, head->size);
	const u64 most = rng_scale(rng, 64) * 4 * KiB;
	const u64 length = any_offset(rng, MIN(most, head->size - offset));
	const u64 kind = rng_below(rng, 6);

	if (!length)
		return;
	touch(history, head, offset, offset + length,
	      kind > 2 ? history->step : 0);
	if (kind < 2)
		rig_discard(history->rig, head->spec, offset, length);
	else
		expect(history,
		       !rig_transfer(history->rig, head->spec, IO_WRITE, offset,
				     length, head->bytes + offset));
}

static void resize(struct history *history, struct point *head)
{
	const u64 size = rng_one_in(&history->rng, 2) ?
				 MAX_SIZE :
				 any_offset(&history->rng, MAX_SIZE);

	if (size == head->size)
		return;
	if (size < head->size)
		touch(history, head, size, MAX_SIZE, 0);
	head->size = size;
	expect(history, !rig_resize(history->rig, head->spec, size));
}

static void take_snapshot(struct history *history, struct point *head)
{
	struct point *snap = &history->points[history->count++];

	*snap = *head;
	snprintf(snap->spec + strlen(snap->spec), 8, "@s%u", history->step);
	expect(history, !rig_snapshot(history->rig, snap->spec));
}

static void make_clone(struct history *history, const struct point *snap)
{
	struct point *head = &history->points[history->count++];
	struct image_options options = rig_options(history->rig, snap->size);

	*head = *snap;
	head->head = head;
	if (rng_one_in(&history->rng, 2))
		head->layout = any_layout(&history->rng);
	options.layout = head->layout;
	snprintf(head->spec, sizeof(head->spec), "c%u", history->step);
	expect(history,
	       !rig_clone(history->rig, snap->spec, head->spec, &options));
}

static void roll_back(struct history *history, const struct point *snap)
{
	struct point *head = snap->head;

	head->size = snap->size;
	memcpy(head->bytes, snap->bytes, sizeof(head->bytes));
	memcpy(head->steps, snap->steps, sizeof(head->steps));
	expect(history, !rig_rollback(history->rig, snap->spec));
}

static void change_snapshot(struct history *history, struct point *snap)
{
	const u64 kind = rng_below(&history->rng, 3);

	if (kind == 0 && history->count < MAX_POINTS) {
		make_clone(history, snap);
	} else if (kind == 1) {
		roll_back(history, snap);
	} else {
		expect(history, !rig_remove_snapshot(history->rig, snap->spec));
		snap->head = NULL;
	}
}

/* It goes on in the background, so later diffs race it. */
static void flatten(struct history *history, const struct point *head)
{
	const int err = rig_flatten(history->rig, head->spec);

	expect(history, !err || err == -EINVAL); /* it has no parent */
}

static void change(struct history *history)
{
	struct point *point = any_point(history), *head = point->head;
	const u64 kind = rng_below(&history->rng, 20);

	if (kind < 4 && history->count < MAX_POINTS)
		take_snapshot(history, head);
	else if (kind < 9 && point != head)
		change_snapshot(history, point);
	else if (kind == 9 || kind == 10)
		resize(history, head);
	else if (kind == 11 && head != history->points)
		flatten(history, head);
	else
		write_or_discard(history, head);
}

static bool applies(const struct extent_list *list, const struct point *from,
		    const struct point *to)
{
	static u8 bytes[MAX_SIZE];

	memset(bytes, 0, sizeof(bytes));
	if (from)
		memcpy(bytes, from->bytes, sizeof(bytes));
	for (size_t i = 0; i < list->count; i++) {
		const struct diff_extent *extent = &list->items[i];

		if (extent->offset + extent->length > to->size)
			return false;
		if (extent->exists)
			memcpy(bytes + extent->offset,
			       to->bytes + extent->offset, extent->length);
		else
			memset(bytes + extent->offset, 0, extent->length);
	}
	return !memcmp(bytes, to->bytes, to->size);
}

/* Whether the block with the byte @offset was touched, and is of that kind. */
static bool block_fits(const struct urbd_layout *storage,
		       const struct point *from, const struct point *to,
		       u64 offset, bool exists)
{
	static const u8 zeros[SECTOR];
	const struct urbd_extent piece = urbd_stripe_piece(storage, offset, 1);
	bool touched = !from && exists, data = false;

	for (u64 i = 0; i < BLOCK_BYTES; i += SECTOR) {
		const u64 at = urbd_stripe_offset(
			storage, piece.object,
			ROUND_DOWN(piece.offset, BLOCK_BYTES) + i);

		if (at >= MAX_SIZE)
			break;
		data |= memcmp(to->bytes + at, zeros, SECTOR) != 0;
		touched |= from &&
			   from->steps[at / SECTOR] != to->steps[at / SECTOR];
	}
	return touched && data == exists;
}

static bool is_exact(const struct extent_list *list,
		     const struct urbd_layout *storage,
		     const struct point *from, const struct point *to)
{
	const u64 stride = MIN(urbd_stripe_unit(storage), BLOCK_BYTES);

	for (size_t i = 0; i < list->count; i++) {
		const struct diff_extent *extent = &list->items[i];

		for (u64 at = 0; at < extent->length; at += stride) {
			if (!block_fits(storage, from, to, extent->offset + at,
					extent->exists))
				return false;
		}
	}
	return true;
}

static bool is_cut_from(const struct extent_list *part,
			const struct extent_list *whole, u64 offset, u64 end)
{
	size_t n = 0;

	for (size_t i = 0; i < whole->count; i++) {
		const struct diff_extent *extent = &whole->items[i];
		const u64 from = MAX(extent->offset, offset);
		const u64 to = MIN(extent->offset + extent->length, end);

		if (from >= to)
			continue;
		if (n == part->count || part->items[n].offset != from ||
		    part->items[n].length != to - from ||
		    part->items[n++].exists != extent->exists)
			return false;
	}
	return n == part->count;
}

/* Whether each object is listed wholly and as one kind, or not at all. */
static bool is_whole_objects(const struct extent_list *list,
			     const struct point *to)
{
	u64 listed[2][MAX_SIZE / SECTOR] = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		const struct diff_extent *extent = &list->items[i];
		struct urbd_extent piece;

		for (u64 at = 0; at < extent->length; at += piece.length) {
			piece = urbd_stripe_piece(&to->layout,
						  extent->offset + at,
						  extent->length - at);
			listed[extent->exists][piece.object] += piece.length;
		}
	}
	for (u64 object = 0; object < ARRAY_SIZE(*listed); object++) {
		const u64 bytes = object_bytes(&to->layout, to->size, object);

		if (bytes &&
		    (listed[0][object] % bytes || listed[1][object] % bytes))
			return false;
	}
	return true;
}

static void check_diff(struct history *history, const struct point *from,
		       const struct point *to, bool whole_object)
{
	const char *origin = from ? from->spec : NULL;
	struct diff diff = { .whole_object = whole_object };
	const struct extent_list all =
		rig_diff(history->rig, to->spec, origin, diff);
	struct extent_list part;

	expect(history, applies(&all, from, to));
	if (whole_object)
		expect(history, is_whole_objects(&all, to));
	else
		expect(history,
		       is_exact(&all, &history->points->layout, from, to));
	diff.offset = any_offset(&history->rng, MAX_SIZE);
	diff.end = diff.offset + 1 + any_offset(&history->rng, MAX_SIZE);
	part = rig_diff(history->rig, to->spec, origin, diff);
	expect(history, is_cut_from(&part, &all, diff.offset, diff.end));
	free(part.items);
	free(all.items);
}

static void check(struct history *history)
{
	const struct point *to = any_point(history), *from = NULL;

	for (u32 i = 0; i < 6 && !from; i++) {
		from = any_point(history);
		if (from->head != to->head || from == to->head ||
		    (to != to->head && from > to))
			from = NULL;
	}
	check_diff(history, from, to, false);
	check_diff(history, from, to, true);
	if (rng_one_in(&history->rng, 4))
		expect(history, !rig_audit(history->rig, to->spec, false));
}

static void run_history(u64 seed)
{
	struct history *history = xzalloc(sizeof(*history));
	struct point *root = &history->points[history->count++];
	struct image_options options;

	history->rig = rig_new(seed);
	history->seed = history->rng.state = seed;
	options = rig_options(history->rig, MAX_SIZE);
	options.layout = root->layout = any_layout(&history->rng);
	root->spec[0] = 'a';
	root->head = root;
	root->size = MAX_SIZE;
	expect(history, !rig_create(history->rig, "a", &options));
	for (history->step = 1; history->step <= STEPS; history->step++) {
		change(history);
		if (rng_one_in(&history->rng, 2))
			check(history);
	}
	rig_free(history->rig);
	free(history);
}

static void diffs_of_random_histories_are_exact(void **state)
{
	const u64 seeds = getenv("URBD_SOAK") ? 1000 : 24;

	for (u64 seed = 1; seed <= seeds; seed++)
		run_history(seed);
	/* This one audits a root layer that a merge has left with holes. */
	run_history(130);
}

static void put_block(struct rig *rig, const char *spec, u64 offset)
{
	static u8 block[BLOCK_BYTES];

	memset(block, 0xa5, sizeof(block));
	assert_int_equal(
		rig_transfer(rig, spec, IO_WRITE, offset, sizeof(block), block),
		0);
}

static void expect_blocks(struct extent_list list, const u64 *offsets,
			  size_t count)
{
	assert_int_equal(list.count, count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(list.items[i].offset, offsets[i]);
		assert_int_equal(list.items[i].length, BLOCK_BYTES);
		assert_true(list.items[i].exists);
	}
	free(list.items);
}

/* A walk over every object would never end. The objects are blocks here. */
static void the_largest_image_diffs_by_what_it_holds(void **state)
{
	static const u64 offsets[] = { 2 * GiB - 4096, 4 * GiB, 2 * TiB,
				       URBD_MAX_IMAGE_SIZE - 4096 };
	struct rig *rig = rig_new(1);
	struct image_options options = rig_options(rig, URBD_MAX_IMAGE_SIZE);

	options.layout = (struct urbd_layout){ 20, 8192, 3 };
	assert_int_equal(rig_create(rig, "a", &options), 0);
	assert_int_equal(rig_snapshot(rig, "a@s"), 0);
	options = rig_options(rig, URBD_MAX_IMAGE_SIZE);
	options.layout = (struct urbd_layout){ 12, 4096, 5 };
	assert_int_equal(rig_clone(rig, "a@s", "b", &options), 0);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		put_block(rig, "a", offsets[i]);
		put_block(rig, "b", offsets[i]);
	}
	expect_blocks(rig_diff(rig, "a", "a@s", (struct diff){ 0 }), offsets,
		      ARRAY_SIZE(offsets));
	expect_blocks(
		rig_diff(rig, "b", NULL, (struct diff){ .whole_object = true }),
		offsets, ARRAY_SIZE(offsets));
	assert_int_equal(rig_audit(rig, "b", false), 0);
	rig_free(rig);
}

/* More pages than a stretch has, and more objects than a window. */
static void long_diffs_go_on_from_stretch_to_stretch(void **state)
{
	static const struct urbd_layout layouts[] = { { 12, 4096, 1 },
						      { 22, 4096, 7 },
						      { 25, 65536, 64 } };
	static u64 offsets[SCAN_WORDS + 300];

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct rig *rig = rig_new(1);
		struct image_options options = rig_options(rig, 8 * GiB);

		options.layout = layouts[i];
		assert_int_equal(rig_create(rig, "a", &options), 0);
		for (size_t n = 0; n < ARRAY_SIZE(offsets); n++)
			put_block(rig, "a", offsets[n] = n * 211 * BLOCK_BYTES);
		assert_int_equal(rig_snapshot(rig, "a@s"), 0);
		options = rig_options(rig, 8 * GiB);
		options.layout = (struct urbd_layout){ 12, 4096, 3 };
		assert_int_equal(rig_clone(rig, "a@s", "b", &options), 0);
		for (u32 whole = 0; whole < 2; whole++)
			expect_blocks(rig_diff(rig, "b", NULL,
					       (struct diff){ .whole_object =
								      whole }),
				      offsets, ARRAY_SIZE(offsets));
		rig_free(rig);
	}
}

/* Every other row of one set is data, and the rest zeros. */
static void a_set_beyond_memory_takes_several_rounds(void **state)
{
	const u64 objects = 2 * UNSTRIPE_CURSORS + 64, row = objects * 4096;
	struct unstripe unstripe = { .layout = { 13, 4096, objects },
				     .shift = BLOCK_SHIFT,
				     .end = 2 * row };
	struct layer_scan *scan = xzalloc(sizeof(*scan));
	struct diff_extent extent;
	u64 next = 0, rounds = 0;

	for (; unstripe.offset < unstripe.end; rounds++) {
		unstripe_begin(&unstripe, scan);
		do {
			for (scan->nr_words = 0;
			     scan->nr_words < 100 && scan->next < scan->end;
			     scan->next += 64)
				scan->words[scan->nr_words++] =
					(struct scan_word){ scan->next, ~0ULL,
							    ~0ULL / 3 };
		} while (!unstripe_add(&unstripe, scan));
		assert_true(unstripe.room <= UNSTRIPE_CURSORS);
		for (; unstripe_take(&unstripe, &extent);
		     next += extent.length) {
			assert_int_equal(extent.offset, next);
			assert_int_equal(extent.exists, next < row);
		}
	}
	assert_int_equal(next, 2 * row);
	assert_in_range(rounds, 4, 9);
	unstripe_destroy(&unstripe);
	free(scan);
}

static void a_diff_reads_no_data(void **state)
{
	static const u64 offset = 8 * KiB;
	const struct sim_faults unreadable = { .fail_read = 1 };
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, MiB);
	u8 byte;

	assert_int_equal(rig_create(rig, "a", &options), 0);
	put_block(rig, "a", offset);
	sim_dev_faults(rig->dev, &unreadable, NULL);
	expect_blocks(rig_diff(rig, "a", NULL, (struct diff){ 0 }), &offset, 1);
	assert_int_equal(sim_dev_stats(rig->dev).faults, 0);
	assert_int_equal(rig_transfer(rig, "a", IO_READ, offset, 1, &byte),
			 -EIO);
	rig_free(rig);
}

static void a_clone_without_its_parent_lists_its_holes(void **state)
{
	struct rig *rig = rig_new(1);
	struct image_options options = rig_options(rig, MiB);
	struct extent_list list;

	assert_int_equal(rig_create(rig, "a", &options), 0);
	put_block(rig, "a", 0);
	put_block(rig, "a", 64 * KiB);
	assert_int_equal(rig_snapshot(rig, "a@s"), 0);
	options = rig_options(rig, MiB);
	assert_int_equal(rig_clone(rig, "a@s", "b", &options), 0);
	rig_discard(rig, "b", 64 * KiB, BLOCK_BYTES);
	list = rig_diff(rig, "b", NULL,
			(struct diff){ .without_parent = true });
	assert_int_equal(list.count, 1);
	assert_int_equal(list.items->offset, 64 * KiB);
	assert_false(list.items->exists);
	free(list.items);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(diffs_of_random_histories_are_exact),
		cmocka_unit_test(the_largest_image_diffs_by_what_it_holds),
		cmocka_unit_test(long_diffs_go_on_from_stretch_to_stretch),
		cmocka_unit_test(a_set_beyond_memory_takes_several_rounds),
		cmocka_unit_test(a_diff_reads_no_data),
		cmocka_unit_test(a_clone_without_its_parent_lists_its_holes),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
