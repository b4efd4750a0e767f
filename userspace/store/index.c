// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/index.h"
#include "store/parts.h"

void index_init(struct index *index, struct sched *sched, struct kv *kv,
		u64 changes_limit, u64 cache_limit)
{
	index->sched = sched;
	index->kv = kv;
	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++)
		changes_init(&index->generations[i], changes_limit);
	index->active = &index->generations[0];
	index->frozen = &index->generations[1];
	page_table_init(&index->cache, cache_limit);
	index->cache_limit = cache_limit;
	list_init(&index->lru);
	list_init(&index->spare);
	list_init(&index->lookups);
	list_init(&index->boarding);
	sieve_init(&index->sieve);
}

static void free_page(struct page *page)
{
	mempool_add(MEMPOOL_index, -1, sizeof(*page));
	free(page);
}

static void free_pages(struct list *pages)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, pages, link)
		free_page(page);
}

void index_destroy(struct index *index)
{
	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++)
		changes_destroy(&index->generations[i]);
	task_cancel(&index->depart);
	sieve_destroy(&index->sieve);
	free_pages(&index->lru);
	free_pages(&index->spare);
	page_table_destroy(&index->cache);
}

static struct page *new_page(struct index *index)
{
	struct page *page = list_pop(&index->spare, struct page, link);

	if (!page) {
		page = xzalloc(sizeof(*page));
		mempool_add(MEMPOOL_index, 1, sizeof(*page));
		index->nr_pages++;
		share_grown(index);
	}
	return page;
}

static void fill_entries(struct entry *entries, const struct record *part)
{
	for (u32 i = 0; i < part->count; i++) {
		struct entry entry = { .addr = part->addr };

		if (addr_is_data(part->addr)) {
			entry.addr += i;
			entry.csum_type = part->csum_type;
			entry.checksum = record_sum(part, i).value;
		}
		entries[i] = entry;
	}
}

/* A snapshot puts a new layer on top, which has none of the page's entries. */
static struct page *find_cached(const struct index *index,
				const struct view *view, enum plane plane,
				u64 number)
{
	struct page *page = page_table_find(
		&index->cache, page_owner(view->id, plane), number);

	if (page && page->top != view->layers[0]) {
		page->top = view->layers[0];
		page->mask = 0;
	}
	return page;
}

/* Sets entries that lie within one page. */
static void set_in_page(struct index *index, const struct view *view,
			enum plane plane, const struct record *part)
{
	const u64 number = part->block / PAGE_SLOTS;
	const u32 slot = part->block % PAGE_SLOTS;
	struct changes *changes = index->active;
	struct entry *entries =
		changes_open(changes, page_owner(part->layer, plane), number,
			     slot, part->count);
	struct page *page =
		view ? find_cached(index, view, plane, number) : NULL;

	for (u32 i = 0; i < part->count; i++)
		if (addr_is_data(entries[i].addr))
			runs_add(&changes->orphans, entries[i].addr, 1);
	fill_entries(entries, part);
	changes->cost += part->count * ENTRY_COST;
	if (!page)
		return;
	memcpy(&page->entries[slot], entries, part->count * sizeof(*entries));
	page->mask |= bit_range(slot, part->count);
}

static void set_entries(struct index *index, const struct view *view,
			enum plane plane, const struct record *record)
{
	for (u32 done = 0; done < record->count;) {
		const u32 room =
			PAGE_SLOTS - (record->block + done) % PAGE_SLOTS;
		const struct record part = record_part(
			record, done, MIN(room, record->count - done));

		set_in_page(index, view, plane, &part);
		done += part.count;
	}
}

/* Sets the map's entries for the objects in [@first, @end). */
static void set_objects(struct index *index, const struct view *view, u64 layer,
			u64 first, u64 end, u64 state)
{
	const struct record objects = {
		.layer = layer,
		.block = first,
		.addr = state,
		.count = first < end ? end - first : 0,
	};

	set_entries(index, view, PLANE_MAP, &objects);
}

/*
 * Marks the one object that @record lies in. Only a layer above another keeps
 * track of its parts: reads seldom pass over a root, and its map stays still.
 */
static void touch_object(struct index *index, const struct view *view,
			 const struct record *record)
{
	const u64 object = record->block >> (record->order - BLOCK_SHIFT);
	struct entry *changed = changes_open(
		index->active, page_owner(record->layer, PLANE_MAP),
		object / PAGE_SLOTS, object % PAGE_SLOTS, 1);
	const struct entry before = *changed;
	struct entry state = { .addr = ADDR_EXISTS };

	if (view && view->nr_layers > 1)
		state.checksum = (u16)~parts_of(record->order, record->block,
						record->block + record->count);
	if (before.addr != ADDR_EXISTS)
		set_objects(index, view, record->layer, object, object + 1,
			    ADDR_EXISTS);
	parts_join(&state, &before);
	*changed = state;
}

void index_apply(struct index *index, const struct view *view,
		 const struct record *record)
{
	const u32 shift = record->order - BLOCK_SHIFT;
	const u64 round = (1ULL << shift) - 1;
	const u64 start = record->block, end = start + record->count;
	const u64 pages = index->active->pages;

	set_entries(index, view, PLANE_BLOCKS, record);
	if (addr_is_data(record->addr))
		index->active->written += record->count;

	/* An object exists in a layer that has any entry in it. */
	if (record->type == RECORD_WRITE || record->addr == ADDR_HOLE) {
		if (start >> shift == (end - 1) >> shift)
			touch_object(index, view, record);
		else
			set_objects(index, view, record->layer, start >> shift,
				    (end + round) >> shift, ADDR_EXISTS);
	}
	if (record->type == RECORD_ZERO)
		set_objects(index, view, record->layer,
			    (start + round) >> shift, end >> shift,
			    record->addr);
	index->nr_pages += index->active->pages - pages;
	share_grown(index);
}

void index_prefetch(const struct index *index, const struct view *view,
		    const struct record *record)
{
	const u64 number = record->block / PAGE_SLOTS;
	const struct page *likely = *page_table_bucket(
		&index->cache, page_owner(view->id, PLANE_BLOCKS), number);

	changes_prefetch(index->active, page_owner(record->layer, PLANE_BLOCKS),
			 number);
	if (!likely)
		return;
	__builtin_prefetch(likely);
	__builtin_prefetch(&likely->entries[record->block % PAGE_SLOTS]);
}

u64 index_pages_for(u64 count)
{
	/* Two planes, and the range may straddle a boundary in each. */
	return 2 * (DIV_ROUND_UP(count - 1, PAGE_SLOTS) + 1);
}

u64 index_cost_for(u64 count, u32 order)
{
	const u64 objects = (count >> (order - BLOCK_SHIFT)) + 2;

	return index_pages_for(count) * PAGE_COST +
	       (count + 2 * objects) * ENTRY_COST;
}

void index_freeze(struct index *index)
{
	struct changes *empty = index->frozen;

	assert(!empty->count);
	index->frozen = index->active;
	index->active = empty;
}

void index_thaw(struct index *index)
{
	index->nr_pages -= index->frozen->pages;
	changes_clear(index->frozen);
	index->thaws++;
}

struct page *index_cached(struct index *index, const struct view *view,
			  enum plane plane, u64 number)
{
	struct page *page = find_cached(index, view, plane, number);

	if (page) {
		list_del(&page->link);
		list_add_tail(&index->lru, &page->link);
	}
	return page;
}

/* Layers are written before their children, so time orders them too. */
static void overlay_changes(const struct changes *changes,
			    const struct view *view, enum plane plane,
			    u64 first, struct page *pages, u32 count)
{
	for (size_t i = changes->count ? view->nr_layers : 0; i--;) {
		const u64 owner = page_owner(view->layers[i], plane);

		if (!changes_may_touch(changes, view->layers[i]))
			continue;
		for (u32 n = 0; n < count; n++) {
			const struct change *change =
				changes_find(changes, owner, first + n);

			if (change)
				change_overlay(&pages[n], change);
			if (change && !i)
				pages[n].mask |= change->mask;
		}
	}
}

static void evict(struct index *index)
{
	struct page *page =
		container_of(list_shift(&index->lru), struct page, link);

	page_table_remove(&index->cache, page);
	list_add_tail(&index->spare, &page->link);
}

void index_resize(struct index *index, u64 cache_limit)
{
	struct page *page;

	index->cache_limit = cache_limit;
	while (index->cache.count > cache_limit)
		evict(index);
	for (; (page = list_pop(&index->spare, struct page, link));
	     index->nr_pages--)
		free_page(page);
}

void index_forget(struct index *index)
{
	while (index->cache.count)
		evict(index);
	index->thaws++;
}

void index_admit(struct index *index, const struct view *view, enum plane plane,
		 u64 first, struct page *saved, u32 count)
{
	overlay_changes(index->frozen, view, plane, first, saved, count);
	overlay_changes(index->active, view, plane, first, saved, count);
	for (u32 i = 0; i < count; i++) {
		struct page *page;

		if (index_cached(index, view, plane, first + i))
			continue;
		if (index->cache.count >= index->cache_limit)
			evict(index);
		page = new_page(index);
		*page = saved[i];
		page->owner = page_owner(view->id, plane);
		page->number = first + i;
		page->top = view->layers[0];
		page_table_add(&index->cache, page);
		list_add_tail(&index->lru, &page->link);
	}
}

static bool view_has_map(const struct view *view, u64 owner)
{
	for (size_t i = 0; i < view->nr_layers; i++)
		if (page_owner(view->layers[i], PLANE_MAP) == owner)
			return true;
	return false;
}

u64 index_next_changed_map(const struct index *index, const struct view *view,
			   u64 number, u64 limit)
{
	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++)
		for (const struct change *map =
			     index->generations[i].first[PLANE_MAP];
		     map; map = map->next)
			if (map->number >= number && map->number < limit &&
			    view_has_map(view, map->owner))
				limit = map->number;
	return limit;
}
