// SPDX-License-Identifier: GPL-2.0
#include <search.h>
#include <stdlib.h>

#include "base/mempool.h"
#include "cache/overlay.h"

/* No two overlap. */
struct piece {
	u64 start, end;
	struct journal_entry *entry;
	struct list link;
};

/* Ranges that overlap are equal, so a search finds one of those that do. */
static int compare(const void *one, const void *other)
{
	const struct piece *a = one, *b = other;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct piece *any_within(const struct overlay *overlay, u64 start,
				u64 end)
{
	const struct piece range = { .start = start, .end = end };
	struct piece *const *found = tfind(&range, &overlay->root, compare);

	return found ? *found : NULL;
}

static void insert(struct overlay *overlay, struct journal_entry *entry,
		   u64 start, u64 end)
{
	struct piece *piece = xzalloc(sizeof(*piece));

	*piece = (struct piece){ .start = start, .end = end, .entry = entry };
	list_add_tail(&entry->pieces, &piece->link);
	mempool_add(MEMPOOL_persistent_cache, 1, PIECE_MEMORY);
	if (!tsearch(piece, &overlay->root, compare))
		abort(); /* as xzalloc() would */
}

static void erase(struct overlay *overlay, struct piece *piece)
{
	tdelete(piece, &overlay->root, compare);
	mempool_add(MEMPOOL_persistent_cache, -1, PIECE_MEMORY);
	free(piece);
}

void overlay_add(struct overlay *overlay, struct journal_entry *entry)
{
	const u64 start = entry->at, end = start + entry->length;
	struct piece *found;

	while ((found = any_within(overlay, start, end))) {
		const struct piece old = *found;

		entry->after = MAX(entry->after, old.entry->end.position);
		list_del(&found->link);
		erase(overlay, found);
		if (old.start < start)
			insert(overlay, old.entry, old.start, start);
		if (old.end > end)
			insert(overlay, old.entry, end, old.end);
	}
	list_init(&entry->pieces);
	insert(overlay, entry, start, end);
}

void overlay_remove(struct overlay *overlay, struct journal_entry *entry)
{
	struct piece *piece;

	while ((piece = list_pop(&entry->pieces, struct piece, link)))
		erase(overlay, piece);
}

const struct journal_entry *overlay_find(const struct overlay *overlay, u64 at,
					 u64 *length)
{
	const struct piece *piece;

	while ((piece = any_within(overlay, at, at + *length))) {
		if (piece->start <= at) {
			*length = MIN(*length, piece->end - at);
			return piece->entry;
		}
		*length = piece->start - at;
	}
	return NULL;
}
