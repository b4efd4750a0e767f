// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/extents.h"

#define MAX_DIGITS 16

/* Several times faster than printf(), which counts on the I/O thread. */
static void put_number(struct extent_page *page, u64 number, char after)
{
	for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0;
	     shift -= 4)
		page->text[page->len++] =
			"0123456789abcdef"[number >> shift & 15];
	page->text[page->len++] = after;
}

bool extent_page_add(struct extent_page *page, const struct diff_extent *extent)
{
	if (sizeof(page->text) - page->len <= MAX_DIGITS + MAX_DIGITS + 2)
		return false;
	put_number(page, extent->offset - page->end,
		   extent->exists ? '+' : '-');
	put_number(page, extent->length, ' ');
	page->end = extent->offset + extent->length;
	return true;
}

bool extent_page_next(const char **text, struct diff_extent *extent)
{
	char *sign, *space;
	const u64 gap = strtoull(*text, &sign, 16);

	if (*sign != '+' && *sign != '-')
		return false;
	extent->offset += extent->length + gap;
	extent->length = strtoull(sign + 1, &space, 16);
	extent->exists = *sign == '+';
	*text = space + (*space == ' ');
	return true;
}
