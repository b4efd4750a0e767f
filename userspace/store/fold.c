// SPDX-License-Identifier: GPL-2.0
#include "store/fold.h"
#include "store/used.h"

#define GROUP_PAGES 128
/* After this many operands a page is written whole, to keep its reads quick. */
#define MAX_MERGES 16
#define RECLAIM_PAGES 2048

struct fold {
	struct kv_batch *batch;
	struct runs flipped;
	struct runs *freed;
	/* Room in the batch for whole pages where operands were reckoned. */
	u64 spare;
	u64 pages_left; /* to reclaim in this step */
	struct dropped *dropped;
	struct page saved[GROUP_PAGES];
};

static struct fold *fold_begin(struct kv *kv, struct runs *freed)
{
	struct fold *fold = xzalloc(sizeof(*fold));

	fold->batch = kv_batch_new(kv);
	fold->freed = freed;
	return fold;
}

static int fold_end(struct fold *fold, int err)
{
	if (err) {
		kv_batch_free(fold->batch);
	} else {
		used_flip(fold->batch, &fold->flipped);
		err = kv_commit(fold->batch);
	}
	runs_destroy(&fold->flipped);
	free(fold);
	return err;
}

static void add_blocks(struct runs *runs, const struct page *page, u64 mask)
{
	for_each_bit(slot, page->mask & mask)
		if (addr_is_data(page->entries[slot].addr))
			runs_add(runs, page->entries[slot].addr, 1);
}

static void release_blocks(struct fold *fold, const struct page *page, u64 mask)
{
	add_blocks(&fold->flipped, page, mask);
	add_blocks(fold->freed, page, mask);
}

/* A few changes go as an operand, so that a random write does not cost a page.
 */
static bool write_whole(struct fold *fold, const struct page *page,
			const struct page *change)
{
	const u64 entries = __builtin_popcountll(page->mask);
	const u64 changed = __builtin_popcountll(change->mask);
	const u64 extra = (entries - MIN(changed, entries)) * PAGE_ENTRY_BYTES;

	if ((entries > 4 * changed && page->merges < MAX_MERGES) ||
	    extra > fold->spare)
		return false;
	fold->spare -= extra;
	return true;
}

static void fold_page(struct fold *fold, struct page *page,
		      const struct page *change)
{
	const struct page_key raw = page_key(change->owner, change->number);
	const struct slice key = page_key_slice(&raw);
	const bool existed = page->mask;
	u8 value[PAGE_MAX_BYTES];

	release_blocks(fold, page, change->mask);
	add_blocks(&fold->flipped, change, change->mask);
	page_overlay(page, change);
	page->mask |= change->mask;
	for_each_bit(slot, page->mask)
		if (page->entries[slot].addr == ADDR_NONE)
			page->mask &= ~(1ULL << slot);

	if (!page->mask) {
		if (existed)
			kv_delete(fold->batch, KV_INDEX, key);
	} else if (write_whole(fold, page, change)) {
		page->merges = 0;
		kv_put(fold->batch, KV_INDEX, key,
		       (struct slice){ value, page_encode(page, value) });
	} else {
		kv_merge(fold->batch, KV_INDEX, key,
			 (struct slice){ value, page_encode(change, value) });
	}
}

static int found_saved(void *arg, size_t i, struct slice value)
{
	struct fold *fold = arg;

	return page_decode(&fold->saved[i], value);
}

static int fold_group(struct fold *fold, struct kv *kv,
		      const struct page *const *changed, size_t count)
{
	struct page_key keys[GROUP_PAGES];
	struct slice slices[GROUP_PAGES] = { 0 };
	int err;

	for (size_t i = 0; i < count; i++) {
		keys[i] = page_key(changed[i]->owner, changed[i]->number);
		slices[i] = page_key_slice(&keys[i]);
		fold->saved[i].mask = 0;
		fold->saved[i].merges = 0;
	}
	err = kv_get(kv, KV_INDEX, slices, count, found_saved, fold);
	for (size_t i = 0; i < count && !err; i++)
		fold_page(fold, &fold->saved[i], changed[i]);
	return err;
}

static int by_key(const void *a, const void *b)
{
	const struct page *x = *(const struct page *const *)a;
	const struct page *y = *(const struct page *const *)b;

	if (x->owner != y->owner)
		return x->owner < y->owner ? -1 : 1;
	return (x->number > y->number) - (x->number < y->number);
}

static const struct page **sorted_pages(const struct changes *changes)
{
	const struct page **pages =
		xreallocarray(NULL, changes->table.count, sizeof(void *));
	const struct page *page;
	size_t count = 0;

	for (u32 plane = 0; plane < ARRAY_SIZE(changes->pages); plane++)
		list_for_each_entry(page, &changes->pages[plane], link)
			pages[count++] = page;
	qsort(pages, count, sizeof(void *), by_key);
	return pages;
}

/*
 * The free list's keys come on top of the cost: no more than one for each span,
 * and never as much as the cost itself.
 */
u64 fold_cost_limit(struct kv *kv, u64 blocks)
{
	const u64 limit = kv_space(kv).batch_limit - BLOCK_BYTES;

	return limit -
	       MIN(DIV_ROUND_UP(blocks, USED_SPAN) * sizeof(__be64), limit / 2);
}

int fold_changes(struct kv *kv, const struct changes *changes, u64 cost_limit,
		 struct log_position position, struct runs *freed)
{
	const struct page **pages = sorted_pages(changes);
	const size_t count = changes->table.count;
	struct fold *fold = fold_begin(kv, freed);
	int err = 0;

	fold->spare = cost_limit - MIN(changes->cost, cost_limit);
	for (size_t i = 0; i < count && !err; i += GROUP_PAGES)
		err = fold_group(fold, kv, pages + i,
				 MIN(count - i, GROUP_PAGES));
	free(pages);
	state_put_position(fold->batch, position);
	return fold_end(fold, err);
}

static int reclaim_page(void *arg, struct slice key, struct slice value)
{
	struct fold *fold = arg;
	struct page *page = fold->saved;
	const int err = page_decode_key(page, key) ?: page_decode(page, value);

	if (err)
		return err;
	fold->dropped->next = page_key(page->owner, page->number);
	if (!fold->pages_left)
		return 1;
	fold->pages_left--;
	release_blocks(fold, page, page->mask);
	kv_delete(fold->batch, KV_INDEX, key);
	return 0;
}

int fold_dropped(struct kv *kv, struct dropped *layers, size_t count,
		 struct runs *freed)
{
	struct fold *fold = fold_begin(kv, freed);
	int gone = 0, result = 0;

	fold->pages_left = RECLAIM_PAGES;
	while ((size_t)gone < count && !result) {
		const u64 layer = layers[gone].layer;
		const struct page_key from = layers[gone].next;
		const struct page_key to =
			page_key(page_owner(layer, PLANE_MAP), UINT64_MAX);

		fold->dropped = &layers[gone];
		result = kv_scan(kv, KV_INDEX, page_key_slice(&from),
				 page_key_slice(&to), reclaim_page, fold);
		if (!result) {
			state_delete_dropped(fold->batch, layer);
			gone++;
		}
	}
	return fold_end(fold, MIN(result, 0)) ?: gone;
}
