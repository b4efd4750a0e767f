// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/grow.h"
#include "image/roster.h"

#define ITEM_SIZE sizeof(struct image *)

void roster_append(struct roster *roster, struct image *image)
{
	roster->items = room_for_one(roster->items, roster->count, ITEM_SIZE);
	roster->items[roster->count++] = image;
}

static int compare_items(const void *one, const void *other, void *arg)
{
	const struct roster *roster = arg;

	return roster->compare(roster->key(*(struct image *const *)one),
			       roster->key(*(struct image *const *)other));
}

struct image *roster_sort(struct roster *roster)
{
	struct image **items = roster->items;

	if (roster->count)
		qsort_r(items, roster->count, ITEM_SIZE, compare_items, roster);
	for (size_t i = 1; i < roster->count; i++) {
		if (!compare_items(&items[i - 1], &items[i], roster))
			return items[i];
	}
	return NULL;
}

size_t roster_after(const struct roster *roster, const void *key)
{
	size_t low = 0, high = roster->count;

	while (low < high) {
		const size_t mid = low + (high - low) / 2;

		if (roster->compare(roster->key(roster->items[mid]), key) > 0)
			high = mid;
		else
			low = mid + 1;
	}
	return low;
}

struct image *roster_find(const struct roster *roster, const void *key)
{
	const size_t after = roster_after(roster, key);
	struct image *image = after ? roster->items[after - 1] : NULL;

	return image && !roster->compare(roster->key(image), key) ? image :
								    NULL;
}

void roster_insert(struct roster *roster, struct image *image)
{
	const size_t at = roster_after(roster, roster->key(image));

	roster_append(roster, image);
	memmove(roster->items + at + 1, roster->items + at,
		(roster->count - 1 - at) * ITEM_SIZE);
	roster->items[at] = image;
}

void roster_remove(struct roster *roster, const struct image *image)
{
	const size_t after = roster_after(roster, roster->key(image));

	assert(after && roster->items[after - 1] == image);
	memmove(roster->items + after - 1, roster->items + after,
		(roster->count-- - after) * ITEM_SIZE);
}
