/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the saved index. Calls block, on any thread. */
#ifndef STORE_SAVED_H
#define STORE_SAVED_H

#include "store/kv/kv.h"
#include "store/page.h"

#define PAGE_NUMBER_LIMIT (BLOCK_NUMBER_LIMIT / PAGE_SLOTS)

/* As kv_get(), for pages. */
int saved_get(struct kv *kv, const struct page_key *keys, size_t count,
	      kv_found_fn *found, void *arg);

/* A walk over the pages [@next, @end) of one plane of one layer. */
struct page_walk {
	u64 owner;
	u64 next, end;
};

static inline struct page_walk walk_of(u64 layer, enum plane plane)
{
	return (struct page_walk){ page_owner(layer, plane), 0,
				   PAGE_NUMBER_LIMIT };
}

static inline bool walk_ended(const struct page_walk *walk)
{
	return walk->next >= walk->end;
}

/*
 * Visits up to @most pages, and leaves @walk at the first page that it did not
 * visit, or at its end. Returns how many it visited, or an error. @visit may be
 * NULL, and may change the page.
 */
int saved_walk(struct kv *kv, struct page_walk *walk, u32 most,
	       int (*visit)(void *arg, struct page *page), void *arg);

#endif
