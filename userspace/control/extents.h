/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Extents on control.sock. A diff may have millions, so they travel in pages,
 * each the reply to one call, and each page's in one string: "GAP+LENGTH" for
 * data and "GAP-LENGTH" for zeros, in hexadecimal, with a space after each. The
 * gap counts from the end of the page's previous extent, or from 0.
 */
#ifndef CONTROL_EXTENTS_H
#define CONTROL_EXTENTS_H

#include "image/diff.h"

#define EXTENT_PAGE_BYTES (512 * KiB)

/* It starts zeroed. */
struct extent_page {
	u64 end; /* of the last extent */
	size_t len;
	char text[EXTENT_PAGE_BYTES];
};

/* Gives false, and adds nothing, if the page is full. */
bool extent_page_add(struct extent_page *page,
		     const struct diff_extent *extent);

/*
 * Replaces @extent, which starts zeroed, with the one at *@text and moves past
 * it. Gives false if there is none.
 */
bool extent_page_next(const char **text, struct diff_extent *extent);

#endif
