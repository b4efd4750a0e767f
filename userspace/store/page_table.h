/* SPDX-License-Identifier: GPL-2.0 */
/* A hash table of pages, which stay their caller's. */
#ifndef STORE_PAGE_TABLE_H
#define STORE_PAGE_TABLE_H

#include <stdlib.h>

#include "base/mempool.h"
#include "store/page.h"

struct page_table {
	struct page **buckets;
	u32 shift;
	u64 count;
};

/* It holds any number of pages, and is quick up to about @expected. */
static inline void page_table_init(struct page_table *table, u64 expected)
{
	const u32 shift = __builtin_clzll(expected | 1);

	table->shift = shift;
	table->buckets = mempool_area(MEMPOOL_index_tables,
				      sizeof(struct page *) << (64 - shift));
}

static inline void page_table_destroy(struct page_table *table)
{
	mempool_free(table->buckets);
}

static inline struct page **page_table_bucket(const struct page_table *table,
					      u64 owner, u64 number)
{
	return &table->buckets[page_bucket(owner, number, table->shift)];
}

/* The pointer that leads to the page, or the NULL that ends its chain. */
static inline struct page **page_table_slot(const struct page_table *table,
					    u64 owner, u64 number)
{
	struct page **slot = page_table_bucket(table, owner, number);

	while (*slot && ((*slot)->number != number || (*slot)->owner != owner))
		slot = &(*slot)->chain;
	return slot;
}

static inline struct page *page_table_find(const struct page_table *table,
					   u64 owner, u64 number)
{
	return *page_table_slot(table, owner, number);
}

static inline void page_table_add(struct page_table *table, struct page *page)
{
	page->chain = NULL;
	*page_table_slot(table, page->owner, page->number) = page;
	table->count++;
}

static inline void page_table_remove(struct page_table *table,
				     const struct page *page)
{
	*page_table_slot(table, page->owner, page->number) = page->chain;
	table->count--;
}

#endif
