// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mempool.h"
#include "store/changes.h"

#define SLAB_PAGES 16
/* About as many as the largest checkpoint has pages. */
#define MAX_BUCKETS (32 * KiB)
#define LEAST_BYTES (sizeof(struct change) + sizeof(struct entry))

/* Memory is handed out in order, and all taken back at once. */
struct slab {
	struct slab *older;
	size_t used;
	u8 bytes[SLAB_PAGES * sizeof(struct page) - 2 * sizeof(u64)];
};

void changes_init(struct changes *changes, u64 pages)
{
	const u64 most = pages * sizeof(struct page) / LEAST_BYTES;

	changes->shift = __builtin_clzll(CLAMP(most, 1, MAX_BUCKETS - 1));
	changes->buckets =
		mempool_area(MEMPOOL_index_tables,
			     sizeof(struct change *) << (64 - changes->shift));
}

static struct change **bucket(const struct changes *changes, u64 owner,
			      u64 number)
{
	return &changes->buckets[page_bucket(owner, number, changes->shift)];
}

void changes_clear(struct changes *changes)
{
	for (enum plane plane = 0; plane < PLANES; plane++)
		for (const struct change *change = changes->first[plane];
		     change; change = change->next)
			*bucket(changes, change->owner, change->number) = NULL;
	while (changes->slabs) {
		struct slab *slab = changes->slabs;

		changes->slabs = slab->older;
		free(slab);
	}
	mempool_add(MEMPOOL_index, -(s64)changes->pages, sizeof(struct page));
	changes->orphans.count = 0;
	*changes = (struct changes){ .orphans = changes->orphans,
				     .buckets = changes->buckets,
				     .shift = changes->shift };
}

void changes_destroy(struct changes *changes)
{
	changes_clear(changes);
	mempool_free(changes->buckets);
	runs_destroy(&changes->orphans);
}

static void *take(struct changes *changes, size_t bytes)
{
	struct slab *slab = changes->slabs;

	if (!slab || slab->used + bytes > sizeof(slab->bytes)) {
		slab = xreallocarray(NULL, 1, sizeof(*slab));
		slab->older = changes->slabs;
		slab->used = 0;
		changes->slabs = slab;
		changes->pages += SLAB_PAGES;
		mempool_add(MEMPOOL_index, SLAB_PAGES, sizeof(struct page));
	}
	slab->used += bytes;
	return slab->bytes + slab->used - bytes;
}

struct change *changes_find(const struct changes *changes, u64 owner,
			    u64 number)
{
	struct change *change = *bucket(changes, owner, number);

	while (change && (change->number != number || change->owner != owner))
		change = change->chain;
	return change;
}

void changes_prefetch(const struct changes *changes, u64 owner, u64 number)
{
	__builtin_prefetch(*bucket(changes, owner, number));
}

static struct change *add(struct changes *changes, u64 owner, u64 number)
{
	struct change **head = bucket(changes, owner, number);
	struct change **first = &changes->first[owner_plane(owner)];
	struct change *change = take(changes, sizeof(*change));
	const u64 layer = owner_id(owner);

	*change = (struct change){
		.owner = owner,
		.number = number,
		.entries = take(changes, sizeof(struct entry)),
		.chain = *head,
		.next = *first,
	};
	*head = *first = change;
	changes->layers[layer % CHANGES_LAYER_BITS / 64] |= 1ULL << layer % 64;
	changes->count++;
	changes->cost += PAGE_COST;
	return change;
}

/* Where the entry of @slot is, or would be, among those of @mask. */
static u32 rank(u64 mask, u32 slot)
{
	return __builtin_popcountll(mask & bit_range(0, slot));
}

/* How many entries there is room for, when there are @count. */
static u32 room_for(u32 count)
{
	return count <= 1 ? 1 : 1U << (32 - __builtin_clz(count - 1));
}

/* Makes all of @count entries from @slot on present. New ones are empty. */
static void widen(struct changes *changes, struct change *change, u32 slot,
		  u32 count)
{
	const u64 mask = change->mask | bit_range(slot, count);
	const u32 had = rank(change->mask, PAGE_SLOTS);
	const u32 has = rank(mask, PAGE_SLOTS);
	const u32 first = rank(mask, slot);
	u32 end = rank(change->mask, slot + count);
	struct entry *entries = change->entries;

	if (has > room_for(had))
		entries =
			memcpy(take(changes, room_for(has) * sizeof(*entries)),
			       entries, had * sizeof(*entries));
	memmove(entries + first + count, entries + end,
		(had - end) * sizeof(*entries));
	/* From the last, since those that were present move up. */
	for (u32 i = count; i--;)
		entries[first + i] = change->mask >> (slot + i) & 1 ?
					     entries[--end] :
					     (struct entry){ 0 };
	change->entries = entries;
	change->mask = mask;
}

struct entry *changes_open(struct changes *changes, u64 owner, u64 number,
			   u32 slot, u32 count)
{
	struct change *change = changes_find(changes, owner, number) ?:
					add(changes, owner, number);

	if (bit_range(slot, count) & ~change->mask)
		widen(changes, change, slot, count);
	return &change->entries[rank(change->mask, slot)];
}

struct entry *change_entry(const struct change *change, u32 slot)
{
	return change && change->mask >> slot & 1 ?
		       &change->entries[rank(change->mask, slot)] :
		       NULL;
}

void change_overlay(struct page *page, const struct change *change)
{
	const struct entry *entry = change->entries;

	for_each_bit(slot, change->mask)
		page->entries[slot] = *entry++;
}
