// SPDX-License-Identifier: GPL-2.0
#include "base/resident.h"
#include "store/index.h"
#include "store/kv/kv.h"

#define PAGE_BYTES (sizeof(struct page) + 4 * sizeof(void *))
/* The most changes that one batch of RocksDB's can save take no more. */
#define MAX_CHANGED_PAGES 8192
#define STEPS 16 /* in which the cache's limit moves */
#define LEAST_STEPS 2
/* With fewer entries than this, a page is several times smaller in RocksDB. */
#define SPARSE_ENTRIES (PAGE_SLOTS / 4)
/* Reading so much for each page, RocksDB is short of memory. */
#define STARVED_BYTES (BLOCK_BYTES / 16)

struct share share_plan(u64 memory)
{
	const u64 pages = memory / 4 * 3 / PAGE_BYTES;
	const u64 changed = MIN(pages / 4, MAX_CHANGED_PAGES);

	return (struct share){
		.kv_bytes = memory / 4,
		.changed_pages = changed,
		.cached_pages = pages - 2 * changed,
	};
}

static u64 step_pages(const struct share *share)
{
	return share->cached_pages / STEPS;
}

static void lend(struct index *index)
{
	struct share *share = &index->share;
	const u64 all = share->cached_pages + 2 * share->changed_pages;

	share->kept_pages = index->nr_pages + step_pages(share);
	kv_set_memory(index->kv,
		      share->kv_bytes +
			      (all - MIN(all, share->kept_pages)) * PAGE_BYTES);
}

void share_grown(struct index *index)
{
	if (index->kv && index->nr_pages > index->share.kept_pages)
		lend(index);
}

/* What eviction would leave is spread over nearly all pages of the heap. */
static void give_back(struct index *index)
{
	index_resize(index, 0);
	kv_set_memory(index->kv, 0);
	resident_trim();
}

void share_set(struct index *index, struct share plan)
{
	if (plan.kv_bytes < index->share.kv_bytes)
		give_back(index);
	index->share = plan;
	index_resize(index, plan.cached_pages);
	lend(index);
}

static void decide(struct index *index)
{
	struct share *share = &index->share;
	const u64 bytes_read = kv_stats(index->kv).bytes_read;
	const u64 step = step_pages(share);
	const bool starved =
		bytes_read - share->bytes_read > share->pages * STARVED_BYTES;
	const bool sparse = share->entries < share->pages * SPARSE_ENTRIES;

	if (starved && sparse && index->cache.count >= index->cache_limit)
		index->cache_limit =
			MAX(index->cache_limit - step, LEAST_STEPS * step);
	else
		index->cache_limit =
			MIN(index->cache_limit + step, share->cached_pages);
	if (starved)
		index_resize(index, index->cache_limit);
	lend(index);
	share->pages = share->entries = 0;
	share->bytes_read = bytes_read;
}

void share_note(struct index *index, const struct page *page)
{
	struct share *share = &index->share;

	for (u32 slot = 0; slot < PAGE_SLOTS; slot++)
		share->entries += page->entries[slot].addr != ADDR_NONE;
	if (++share->pages >= step_pages(share))
		decide(index);
}
