// SPDX-License-Identifier: GPL-2.0
#include "store/home.h"

/* How far from its neighbours a block is still at home. */
#define REACH 128ULL
/* With less than one block in so many free, empty segments last too briefly. */
#define NEARLY_FULL 6
#define SAMPLES 8
/* Coprime with PAGE_SLOTS, so that all of a page's blocks stay together. */
#define STRIDE 7

static bool seeks_home(const struct request *request)
{
	const struct alloc *alloc = &request->volume->store->alloc;

	return request->end - request->block < LARGE_WRITE &&
	       (alloc->free < alloc->blocks / NEARLY_FULL ||
		!alloc_is_roomy(alloc));
}

bool home_prepare(struct request *request)
{
	const struct index *index = &request->volume->store->index;
	struct page *pages[LOOKUP_PAGES];

	return !seeks_home(request) ||
	       index->cache.count + LOOKUP_PAGES > index->cache_limit ||
	       request_pages(request, PLANE_BLOCKS, request->block,
			     request->end, pages);
}

static u64 distance(u64 a, u64 b)
{
	return MIN(MAX(a, b) - MIN(a, b), REACH);
}

/* The address that is nearest to the others, among some of the page's; or 0. */
static u64 find_home(const struct page *page, u64 block)
{
	u64 addrs[SAMPLES], home = 0, least = UINT64_MAX;
	u32 count = 0;

	for (u32 i = 0; i < SAMPLES; i++) {
		addrs[count] =
			page->entries[(block + i * STRIDE) % PAGE_SLOTS].addr;
		count += addr_is_data(addrs[count]);
	}
	for (u32 i = 0; i < count; i++) {
		u64 sum = 0;

		for (u32 j = 0; j < count; j++)
			sum += distance(addrs[i], addrs[j]);
		if (sum < least) {
			least = sum;
			home = addrs[i];
		}
	}
	return least < (count - 1) * REACH ? home : 0;
}

struct run home_take(const struct request *request, u64 block, u64 most)
{
	struct store *store = request->volume->store;
	const struct page *page =
		seeks_home(request) ?
			index_cached(&store->index, &request->volume->view,
				     PLANE_BLOCKS, block / PAGE_SLOTS) :
			NULL;
	const u64 home = page ? find_home(page, block) : 0;
	struct run run = { 0 };

	if (home)
		run = alloc_take_near(&store->alloc, home, REACH, most);
	return run.count ? run : alloc_take(&store->alloc, most);
}
