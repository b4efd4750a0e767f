// SPDX-License-Identifier: GPL-2.0
#include <linux/bitmap.h>
#include <linux/sizes.h>

#include "random.h"

#define ROUNDS 200
#define MAX_LENGTH 40000

struct place {
	u64 object;
	u64 offset;
};

/* The definition, a division at a time, with none of the header's shortcuts. */
static struct place place_of(const struct urbd_layout *layout, u64 byte)
{
	const u64 rows = (1U << layout->order) / layout->stripe_unit;
	u64 inside, column, row;
	const u64 unit = div64_u64_rem(byte, layout->stripe_unit, &inside);
	const u64 stripe = div64_u64_rem(unit, layout->stripe_count, &column);
	const u64 set = div64_u64_rem(stripe, rows, &row);

	return (struct place){ set * layout->stripe_count + column,
			       row * layout->stripe_unit + inside };
}

/* Anywhere in the largest image, and half the time near a set's border. */
static u64 random_offset(struct kunit *test, const struct urbd_layout *layout)
{
	const u64 set_size = (u64)layout->stripe_count << layout->order;
	const u64 offset =
		urbd_random_below(test, 2ULL << urbd_random_below(test, 59));
	const u64 border = div64_u64(offset, set_size) * set_size;

	if (urbd_random_below(test, 2))
		return offset;
	return border - min(border, urbd_random_below(test, 8) * 512);
}

static void a_write_reaches_four_objects(struct kunit *test)
{
	static const struct urbd_layout layout = { 22, SZ_64K, 4 };
	static const struct urbd_extent expected[] = {
		{ .object = 3, .offset = 213568, .length = 48576 },
		{ .object = 0, .offset = 262144, .length = 65536 },
		{ .object = 1, .offset = 262144, .length = 65536 },
		{ .object = 2, .offset = 262144, .length = 65536 },
		{ .object = 3, .offset = 262144, .length = 54816 },
	};
	u64 offset = 1000000, left = 300000;

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct urbd_extent piece =
			urbd_stripe_piece(&layout, offset, left);

		KUNIT_EXPECT_EQ(test, piece.object, expected[i].object);
		KUNIT_EXPECT_EQ(test, piece.offset, expected[i].offset);
		KUNIT_EXPECT_EQ(test, piece.length, expected[i].length);
		offset += piece.length;
		left -= piece.length;
	}
	KUNIT_EXPECT_EQ(test, left, 0);
}

static bool piece_is_right(const struct urbd_layout *layout,
			   const struct urbd_extent *piece, u64 offset)
{
	for (u64 i = 0; i < piece->length; i++) {
		const struct place place = place_of(layout, offset + i);

		if (place.object != piece->object ||
		    place.offset != piece->offset + i ||
		    urbd_stripe_offset(layout, place.object, place.offset) !=
			    offset + i)
			return false;
	}
	return piece->length;
}

static void pieces_and_their_inverse_agree_with_each_byte(struct kunit *test)
{
	for (int round = 0; round < ROUNDS; round++) {
		const struct urbd_layout layout = urbd_random_layout(test);
		u64 offset = random_offset(test, &layout);
		u64 left = 1 + urbd_random_below(test, MAX_LENGTH / 4);

		while (left) {
			const struct urbd_extent piece =
				urbd_stripe_piece(&layout, offset, left);

			KUNIT_ASSERT_LE(test, piece.length, left);
			KUNIT_ASSERT_TRUE_MSG(
				test, piece_is_right(&layout, &piece, offset),
				"round %d", round);
			offset += piece.length;
			left -= piece.length;
		}
	}
}

/* Marks the bytes of @span, which must be new ones and within the range. */
static bool mark_span(const struct urbd_layout *layout,
		      const struct urbd_extent *span, u64 start, u64 length,
		      unsigned long *seen)
{
	for (u64 at = span->offset; at < span->offset + span->length; at++) {
		const u64 object = span->object + (at >> layout->order);
		const u32 offset = at & ((1U << layout->order) - 1);
		const u64 byte = urbd_stripe_offset(layout, object, offset);

		if (byte - start >= length ||
		    __test_and_set_bit(byte - start, seen))
			return false;
	}
	return span->length;
}

static void spans_cover_each_byte_once(struct kunit *test)
{
	unsigned long *seen = kunit_kcalloc(test, BITS_TO_LONGS(MAX_LENGTH),
					    sizeof(long), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, seen);
	for (int round = 0; round < ROUNDS; round++) {
		const struct urbd_layout layout = urbd_random_layout(test);
		const u64 start = random_offset(test, &layout);
		const u64 length = 1 + urbd_random_below(test, MAX_LENGTH);
		struct urbd_span_walk walk = { start, start + length };
		struct urbd_extent span;
		u64 count = 0;

		bitmap_zero(seen, MAX_LENGTH);
		for (; urbd_stripe_span(&layout, &walk, &span); count++)
			KUNIT_ASSERT_TRUE_MSG(
				test,
				mark_span(&layout, &span, start, length, seen),
				"round %d", round);
		KUNIT_ASSERT_TRUE_MSG(test, bitmap_full(seen, length),
				      "round %d", round);
		KUNIT_ASSERT_LE(test, count, 2ULL * layout.stripe_count + 1);
	}
}

static void whole_sets_are_one_span(struct kunit *test)
{
	static const struct urbd_layout layout = { 22, SZ_64K, 4 };
	struct urbd_span_walk walk = { SZ_16M, 5ULL << 40 };
	struct urbd_extent span;

	KUNIT_ASSERT_TRUE(test, urbd_stripe_span(&layout, &walk, &span));
	KUNIT_EXPECT_EQ(test, span.object, 4);
	KUNIT_EXPECT_EQ(test, span.length, (5ULL << 40) - SZ_16M);
	KUNIT_EXPECT_FALSE(test, urbd_stripe_span(&layout, &walk, &span));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_write_reaches_four_objects),
	KUNIT_CASE(pieces_and_their_inverse_agree_with_each_byte),
	KUNIT_CASE(spans_cover_each_byte_once),
	KUNIT_CASE(whole_sets_are_one_span),
	{},
};

static struct kunit_suite stripe_suite = {
	.name = "urbd_stripe",
	.init = urbd_random_init,
	.test_cases = cases,
};

kunit_test_suite(stripe_suite);
