// SPDX-License-Identifier: GPL-2.0
#include "store/edit.h"
#include "store/fold.h"
#include "store/parts.h"
#include "store/used.h"

/* After this many operands a page is written whole, to keep its reads quick. */
#define MAX_MERGES 16

/*
 * A few changes go as an operand, so that a random write does not cost a page.
 * @spare is the batch's room for whole pages where operands were reckoned.
 */
static bool write_whole(const struct page *page, const struct page *change,
			u64 *spare)
{
	const u64 entries = __builtin_popcountll(page->mask);
	const u64 changed = __builtin_popcountll(change->mask);
	const u64 extra = (entries - MIN(changed, entries)) * PAGE_ENTRY_BYTES;

	if ((entries > 4 * changed && page->merges < MAX_MERGES) ||
	    extra > *spare)
		return false;
	*spare -= extra;
	return true;
}

static void fold_page(struct edit *edit, struct page *page,
		      const struct page *change, u64 *spare)
{
	const bool existed = page->mask;

	pledges_lose(edit->pledges, page);
	edit_release(edit, page, change->mask);
	edit_reference(edit, change, change->mask);
	page_overlay(page, change);
	page->mask |= change->mask;
	page_drop(page, ADDR_NONE);
	pledges_gain(edit->pledges, page);
	if (!page->mask && !existed)
		return;
	if (write_whole(page, change, spare))
		edit_put(edit, page);
	else
		edit_merge(edit, change);
}

/* Most writes go to objects that the saved map already names. */
static void fold_map_page(struct edit *edit, struct page *page,
			  const struct page *change, u64 *spare)
{
	struct page news;

	news.owner = change->owner;
	news.number = change->number;
	news.merges = change->merges;
	news.mask = change->mask;
	for_each_bit(slot, change->mask) {
		const struct entry *saved = &page->entries[slot];
		struct entry *state = &news.entries[slot];

		*state = change->entries[slot];
		if (!(page->mask >> slot & 1))
			continue;
		parts_join(state, saved);
		if (state->addr == saved->addr &&
		    state->checksum == saved->checksum)
			news.mask &= ~(1ULL << slot);
	}
	if (news.mask)
		fold_page(edit, page, &news, spare);
}

static int fold_group(struct edit *edit, const struct page *const *changed,
		      size_t count, u64 *spare)
{
	struct page_key keys[EDIT_GROUP] = { 0 };
	int err;

	for (size_t i = 0; i < count; i++)
		keys[i] = page_key(changed[i]->owner, changed[i]->number);
	err = edit_fetch(edit, keys, count);
	for (size_t i = 0; i < count && !err; i++)
		(page_plane(changed[i]) == PLANE_MAP ?
			 fold_map_page :
			 fold_page)(edit, &edit->fetched[i], changed[i], spare);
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
	const u64 keys = DIV_ROUND_UP(blocks, USED_SPAN) * sizeof(__be64);

	return limit - MIN(keys, limit / 2);
}

struct lifetime fold_lifetime(const struct changes *changes)
{
	return (struct lifetime){ {
		[LIFETIME_BYTES_WRITTEN] = changes->written * BLOCK_BYTES,
		[LIFETIME_PAGES_CHANGED] = changes->table.count,
	} };
}

int fold_changes(struct kv *kv, const struct changes *changes, u64 cost_limit,
		 struct log_position position, struct runs *freed,
		 struct pledge_list *pledges)
{
	const struct page **pages = sorted_pages(changes);
	const size_t count = changes->table.count;
	struct edit *edit = edit_begin(kv, freed);
	u64 spare = cost_limit - MIN(changes->cost, cost_limit);
	int err = 0;

	edit->pledges = pledges;
	for (size_t i = 0; i < count && !err; i += EDIT_GROUP)
		err = fold_group(edit, pages + i, MIN(count - i, EDIT_GROUP),
				 &spare);
	free(pages);
	state_put_position(edit->batch, position);
	if (count)
		state_add_lifetime(edit->batch, fold_lifetime(changes));
	return edit_end(edit, err);
}
