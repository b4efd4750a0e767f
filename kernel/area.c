// SPDX-License-Identifier: GPL-2.0
#include <linux/bitmap.h>
#include <linux/gfp.h>
#include <urbd/protocol.h>

#include "area.h"

int urbd_area_init(struct urbd_area *area, u32 blocks)
{
	area->used = bitmap_zalloc(blocks, GFP_KERNEL);
	area->blocks = blocks;
	area->free = blocks;
	return area->used ? 0 : -ENOMEM;
}

void urbd_area_destroy(struct urbd_area *area)
{
	bitmap_free(area->used);
}

/* The lowest blocks are the likeliest to be in a cache. */
static bool take_run(struct urbd_area *area, u32 count, u32 *first)
{
	const unsigned long start = bitmap_find_next_zero_area(
		area->used, area->blocks, 0, count, 0);

	if (start >= area->blocks)
		return false;
	bitmap_set(area->used, start, count);
	area->free -= count;
	*first = start;
	return true;
}

u32 urbd_area_take(struct urbd_area *area, u32 held, u32 wanted, u32 *first)
{
	/* One block is set aside for each device that there could be. */
	const u32 spare =
		area->free - min_t(u32, area->free, URBD_MAX_ATTACHMENTS);
	u32 count = wanted;

	if (held) {
		if (held + 2 * count > spare || !take_run(area, count, first))
			return 0;
		return count;
	}
	count = clamp(spare / 2, 1U, wanted);
	while (count && !take_run(area, count, first))
		count /= 2;
	return count;
}

void urbd_area_give(struct urbd_area *area, u32 first, u32 count)
{
	bitmap_clear(area->used, first, count);
	area->free += count;
}
