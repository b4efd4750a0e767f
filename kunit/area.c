// SPDX-License-Identifier: GPL-2.0
#include "../kernel/area.c"

#include "random.h"

#define BLOCKS (URBD_MIN_AREA / URBD_AREA_BLOCK)
#define MOST (URBD_MAX_TRANSFER / URBD_AREA_BLOCK)

static void
every_device_gets_a_block_however_greedy_the_rest(struct kunit *test)
{
	struct urbd_area area;
	u32 total = 0;

	KUNIT_ASSERT_EQ(test, urbd_area_init(&area, BLOCKS), 0);
	for (u32 device = 0; device < URBD_MAX_ATTACHMENTS; device++) {
		u32 held = 0, count, first;

		do {
			const u32 wanted =
				1 + urbd_random_below(test, held ? 4 : MOST);

			count = urbd_area_take(&area, held, wanted, &first);
			held += count;
		} while (count);
		KUNIT_EXPECT_GE(test, held, 1);
		KUNIT_EXPECT_LE(test, held,
				(BLOCKS - URBD_MAX_ATTACHMENTS) / 2);
		total += held;
	}
	KUNIT_EXPECT_EQ(test, bitmap_weight(area.used, BLOCKS), total);
	urbd_area_destroy(&area);
}

static void scattered_space_gives_shorter_runs(struct kunit *test)
{
	struct urbd_area area;
	u32 first;

	KUNIT_ASSERT_EQ(test, urbd_area_init(&area, BLOCKS), 0);
	while (urbd_area_take(&area, 0, 1, &first))
		;
	for (u32 block = 0; block + 9 <= BLOCKS; block += 10)
		urbd_area_give(&area, block, 9);

	KUNIT_EXPECT_EQ(test, urbd_area_take(&area, 1, 10, &first), 0);
	KUNIT_EXPECT_EQ(test, urbd_area_take(&area, 0, 64, &first), 8);
	KUNIT_EXPECT_EQ(test, first, 0);
	KUNIT_EXPECT_EQ(test, urbd_area_take(&area, 8, 9, &first), 9);
	KUNIT_EXPECT_EQ(test, first, 10);
	urbd_area_destroy(&area);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_device_gets_a_block_however_greedy_the_rest),
	KUNIT_CASE(scattered_space_gives_shorter_runs),
	{},
};

static struct kunit_suite area_suite = {
	.name = "urbd_area",
	.init = urbd_random_init,
	.test_cases = cases,
};

kunit_test_suite(area_suite);
