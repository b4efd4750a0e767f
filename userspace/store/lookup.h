/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the saved index on a helper thread, for the I/O thread. */
#ifndef STORE_LOOKUP_H
#define STORE_LOOKUP_H

#include "store/index.h"
#include "store/waiter.h"

/* The most pages that one lookup may ask for. */
#define LOOKUP_PAGES 16ULL

/*
 * Sets @pages to those that hold the entries [@first, @end) and gives true, if
 * all are cached. Otherwise loads them, and wakes @waiter, which finds
 * them if it asks again at once.
 */
bool lookup_pages(struct index *index, const struct view *view,
		  enum plane plane, u64 first, u64 end, struct page **pages,
		  struct waiter *waiter);

/* Finds the first map page from @number on that any layer has, or @limit. */
void lookup_next_map(struct index *index, const struct view *view, u64 number,
		     u64 limit, u64 *found, struct waiter *waiter);

#endif
