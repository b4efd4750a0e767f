// SPDX-License-Identifier: GPL-2.0
#include <sched.h>

#include "store/edit.h"
#include "store/fold.h"
#include "store/parts.h"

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
static void keep_news(struct page *change, const struct page *map)
{
	for_each_bit(slot, change->mask & map->mask) {
		const struct entry *saved = &map->entries[slot];
		struct entry *state = &change->entries[slot];

		parts_join(state, saved);
		if (state->addr == saved->addr &&
		    state->checksum == saved->checksum)
			change->mask &= ~(1ULL << slot);
	}
}

static void fold_change(struct edit *edit, struct page *page,
			const struct change *packed, u64 *spare)
{
	struct page change;

	change.owner = packed->owner;
	change.number = packed->number;
	change.mask = packed->mask;
	change.merges = 1;
	change_overlay(&change, packed);
	if (page_plane(&change) == PLANE_MAP)
		keep_news(&change, page);
	if (change.mask)
		fold_page(edit, page, &change, spare);
}

static int fold_group(struct edit *edit, const struct change *const *group,
		      size_t count, u64 *spare)
{
	struct page_key keys[EDIT_GROUP] = { 0 };
	int err;

	for (size_t i = 0; i < count; i++)
		keys[i] = page_key(group[i]->owner, group[i]->number);
	err = edit_fetch(edit, keys, count);
	for (size_t i = 0; i < count && !err; i++)
		fold_change(edit, &edit->fetched[i], group[i], spare);
	return err;
}

static int by_key(const void *a, const void *b)
{
	const struct change *x = *(const struct change *const *)a;
	const struct change *y = *(const struct change *const *)b;

	if (x->owner != y->owner)
		return x->owner < y->owner ? -1 : 1;
	return (x->number > y->number) - (x->number < y->number);
}

static const struct change **sort_changes(const struct changes *changes)
{
	const struct change **sorted =
		xreallocarray(NULL, changes->count, sizeof(void *));
	size_t count = 0;

	for (enum plane plane = 0; plane < PLANES; plane++)
		for (const struct change *change = changes->first[plane];
		     change; change = change->next)
			sorted[count++] = change;
	qsort(sorted, count, sizeof(void *), by_key);
	return sorted;
}

/*
 * One block is for the position and the statistics. The free list's keys, of
 * 512 bytes for each GiB at most, vanish in the slack that RocksDB's room has.
 */
u64 fold_cost_limit(struct kv *kv)
{
	return kv_space(kv).batch_limit - BLOCK_BYTES;
}

struct lifetime fold_lifetime(const struct changes *changes)
{
	return (struct lifetime){ {
		[LIFETIME_BYTES_WRITTEN] = changes->written * BLOCK_BYTES,
		[LIFETIME_PAGES_CHANGED] = changes->count,
	} };
}

int fold_changes(struct kv *kv, const struct changes *changes,
		 struct log_position position, struct runs *freed,
		 struct pledge_list *pledges)
{
	const struct change **sorted = sort_changes(changes);
	const u64 cost_limit = fold_cost_limit(kv);
	const size_t count = changes->count;
	struct edit *edit = edit_begin(kv, freed);
	u64 spare = cost_limit - MIN(changes->cost, cost_limit);
	int err = 0;

	edit->pledges = pledges;
	for (size_t i = 0; i < count && !err; i += EDIT_GROUP) {
		err = fold_group(edit, sorted + i, MIN(count - i, EDIT_GROUP),
				 &spare);
		/* Or whoever shares this CPU waits for a whole time slice. */
		sched_yield();
	}
	free(sorted);
	state_put_position(edit->batch, position);
	if (count)
		state_add_lifetime(edit->batch, fold_lifetime(changes));
	return edit_end(edit, err);
}
