// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/index.h"
#include "store/parts.h"

void index_init(struct index *index, struct sched *sched, struct kv *kv,
		u64 changes_limit, u64 cache_limit)
{
	index->sched = sched;
	index->kv = kv;
	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++) {
		struct changes *changes = &index->generations[i];

		page_table_init(&changes->table, changes_limit);
		list_init(&changes->pages[PLANE_BLOCKS]);
		list_init(&changes->pages[PLANE_MAP]);
	}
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
	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++) {
		struct changes *changes = &index->generations[i];

		free_pages(&changes->pages[PLANE_BLOCKS]);
		free_pages(&changes->pages[PLANE_MAP]);
		page_table_destroy(&changes->table);
		runs_destroy(&changes->orphans);
	}
	task_cancel(&index->depart);
	sieve_destroy(&index->sieve);
	free_pages(&index->lru);
	free_pages(&index->spare);
	page_table_destroy(&index->cache);
}

static struct page *new_page(struct index *index, u64 owner, u64 number)
{
	struct page *page = list_pop(&index->spare, struct page, link);

	if (!page) {
		page = xzalloc(sizeof(*page));
		mempool_add(MEMPOOL_index, 1, sizeof(*page));
		index->nr_pages++;
		share_grown(index);
	}
	page->owner = owner;
	page->number = number;
	page->mask = 0;
	page->merges = 1;
	return page;
}

static struct page *changed_page(struct index *index, u64 owner, u64 number)
{
	struct changes *changes = index->active;
	struct page *page = page_table_find(&changes->table, owner, number);

	if (!page) {
		page = new_page(index, owner, number);
		page_table_add(&changes->table, page);
		list_add_tail(&changes->pages[page_plane(page)], &page->link);
		changes->cost += PAGE_COST;
	}
	return page;
}

static void fill_page(struct page *page, const struct record *part)
{
	const u64 first = part->block % PAGE_SLOTS;

	for (u32 i = 0; i < part->count; i++) {
		struct entry entry = { .addr = part->addr };

		if (addr_is_data(part->addr)) {
			entry.addr += i;
			entry.csum_type = part->csum_type;
			entry.checksum = record_sum(part, i).value;
		}
		page->entries[first + i] = entry;
	}
	page->mask |= bit_range(first, part->count);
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
	const u64 slots = bit_range(part->block % PAGE_SLOTS, part->count);
	struct changes *changes = index->active;
	struct page *page =
		changed_page(index, page_owner(part->layer, plane), number);

	for_each_bit(slot, page->mask & slots)
		if (addr_is_data(page->entries[slot].addr))
			runs_add(&changes->orphans, page->entries[slot].addr,
				 1);
	fill_page(page, part);
	changes->cost += part->count * ENTRY_COST;

	page = view ? find_cached(index, view, plane, number) : NULL;
	if (page)
		fill_page(page, part);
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
	const u64 slot = object % PAGE_SLOTS;
	struct page *page =
		changed_page(index, page_owner(record->layer, PLANE_MAP),
			     object / PAGE_SLOTS);
	const struct entry before = page->mask >> slot & 1 ?
					    page->entries[slot] :
					    (struct entry){ 0 };
	struct entry state = { .addr = ADDR_EXISTS };

	if (view && view->nr_layers > 1)
		state.checksum = (u16)~parts_of(record->order, record->block,
						record->block + record->count);
	if (before.addr != ADDR_EXISTS)
		set_objects(index, view, record->layer, object, object + 1,
			    ADDR_EXISTS);
	parts_join(&state, &before);
	page->entries[slot] = state;
}

void index_apply(struct index *index, const struct view *view,
		 const struct record *record)
{
	const u32 shift = record->order - BLOCK_SHIFT;
	const u64 round = (1ULL << shift) - 1;
	const u64 start = record->block, end = start + record->count;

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

	assert(!empty->table.count);
	index->frozen = index->active;
	index->active = empty;
}

void index_thaw(struct index *index)
{
	struct changes *changes = index->frozen;
	struct page *page;

	for (u32 plane = 0; plane < ARRAY_SIZE(changes->pages); plane++) {
		while ((page = list_pop(&changes->pages[plane], struct page,
					link))) {
			page_table_remove(&changes->table, page);
			list_add_tail(&index->spare, &page->link);
		}
	}
	changes->cost = 0;
	changes->written = 0;
	changes->orphans.count = 0;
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

/* A layer is written only before its children, so time orders the layers too.
 */
static void overlay_changes(struct page *page, const struct changes *changes,
			    const struct view *view)
{
	for (size_t i = view->nr_layers; i--;) {
		const struct page *changed = page_table_find(
			&changes->table,
			page_owner(view->layers[i], page_plane(page)),
			page->number);

		if (!changed)
			continue;
		page_overlay(page, changed);
		if (!i)
			page->mask |= changed->mask;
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

void index_admit(struct index *index, const struct view *view, enum plane plane,
		 const struct page *saved)
{
	struct page *page;

	if (index_cached(index, view, plane, saved->number))
		return;
	if (index->cache.count >= index->cache_limit)
		evict(index);
	page = new_page(index, page_owner(view->id, plane), saved->number);
	page->mask = saved->mask;
	page->top = view->layers[0];
	memcpy(page->entries, saved->entries, sizeof(page->entries));
	overlay_changes(page, index->frozen, view);
	overlay_changes(page, index->active, view);
	page_table_add(&index->cache, page);
	list_add_tail(&index->lru, &page->link);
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
	const struct page *page;

	for (u32 i = 0; i < ARRAY_SIZE(index->generations); i++)
		list_for_each_entry(
			page, &index->generations[i].pages[PLANE_MAP], link)
			if (page->number >= number && page->number < limit &&
			    view_has_map(view, page->owner))
				limit = page->number;
	return limit;
}
