// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "base/endian.h"
#include "base/grow.h"
#include "base/slice.h"
#include "base/text.h"
#include "image/private.h"

/* The note's own key follows. The value is the text, with no terminator. */
struct disk_note_key {
	u8 record;
	u8 scope;
	__be64 owner;
	u8 kind;
} __packed;

struct shelf catalog_shelf(enum note_kind kind)
{
	return (struct shelf){ NOTES_OF_CATALOG, 0, kind };
}

struct shelf pool_shelf(u64 pool, enum note_kind kind)
{
	return (struct shelf){ NOTES_OF_POOL, pool, kind };
}

struct shelf image_shelf(const u8 uuid[16], enum note_kind kind)
{
	__be64 stem;

	memcpy(&stem, uuid, sizeof(stem));
	return (struct shelf){ NOTES_OF_IMAGE, be64_to_cpu(stem), kind };
}

static struct kept_note *assemble(struct shelf shelf, struct slice key,
				  struct slice value)
{
	const struct disk_note_key head = { RECORD_NOTE, shelf.scope,
					    cpu_to_be64(shelf.owner),
					    shelf.kind };
	struct kept_note *kept =
		xzalloc(sizeof(*kept) + sizeof(head) + key.len + value.len + 2);
	char *const text = mempcpy(kept->bytes, &head, sizeof(head));

	kept->stored_key =
		(struct slice){ kept->bytes, sizeof(head) + key.len };
	kept->note.shelf = shelf;
	kept->note.key = memcpy(text, key.data, key.len);
	if (value.data)
		kept->note.value =
			memcpy(text + key.len + 1, value.data, value.len);
	return kept;
}

struct kept_note *note_new(struct shelf shelf, const char *key,
			   const char *value)
{
	return assemble(shelf, (struct slice){ key, strlen(key) },
			(struct slice){ value, value ? strlen(value) : 0 });
}

u64 note_bytes(const struct kept_note *kept)
{
	return sizeof(*kept) + kept->stored_key.len +
	       strlen(kept->note.value ?: "");
}

static int compare_shelves(struct shelf a, struct shelf b)
{
	if (a.scope != b.scope)
		return (int)a.scope - (int)b.scope;
	if (a.owner != b.owner)
		return a.owner < b.owner ? -1 : 1;
	return (int)a.kind - (int)b.kind;
}

/* A NULL @key comes before all others on its shelf. */
static int compare(const struct note *note, struct shelf shelf, const char *key)
{
	return compare_shelves(note->shelf, shelf) ?:
		       key			   ? strcmp(note->key, key) :
						     1;
}

/* How many notes come no later than this place. */
static size_t count_up_to(const struct notebook *book, struct shelf shelf,
			  const char *key)
{
	size_t low = 0, high = book->count;

	while (low < high) {
		const size_t mid = low + (high - low) / 2;

		if (compare(&book->items[mid]->note, shelf, key) > 0)
			high = mid;
		else
			low = mid + 1;
	}
	return low;
}

const char *note_find(const struct catalog *catalog, struct shelf shelf,
		      const char *key)
{
	const struct notebook *book = &catalog->notes;
	const size_t at = count_up_to(book, shelf, key);

	if (!at || compare(&book->items[at - 1]->note, shelf, key))
		return NULL;
	return book->items[at - 1]->note.value;
}

const struct note *note_next(const struct catalog *catalog, struct shelf shelf,
			     const char *after)
{
	const struct notebook *book = &catalog->notes;
	const size_t at = count_up_to(book, shelf, after);

	if (at == book->count ||
	    compare_shelves(book->items[at]->note.shelf, shelf))
		return NULL;
	return &book->items[at]->note;
}

size_t note_count(const struct catalog *catalog, struct shelf shelf,
		  const char *prefix)
{
	const struct notebook *book = &catalog->notes;
	const size_t first = count_up_to(book, shelf, prefix);
	size_t end = first;

	while (end < book->count &&
	       !compare_shelves(book->items[end]->note.shelf, shelf) &&
	       has_prefix(book->items[end]->note.key, prefix))
		end++;
	return end - first + !!note_find(catalog, shelf, prefix);
}

#define ITEM_SIZE sizeof(struct kept_note *)

static void erase(struct notebook *book, size_t at)
{
	book->bytes -= note_bytes(book->items[at]);
	free(book->items[at]);
	memmove(book->items + at, book->items + at + 1,
		(--book->count - at) * ITEM_SIZE);
}

static void insert(struct notebook *book, size_t at, struct kept_note *kept)
{
	book->items = room_for_one(book->items, book->count, ITEM_SIZE);
	memmove(book->items + at + 1, book->items + at,
		(book->count++ - at) * ITEM_SIZE);
	book->items[at] = kept;
	book->bytes += note_bytes(kept);
}

void notebook_apply(struct notebook *book, struct kept_note *kept)
{
	const struct note *note = &kept->note;
	size_t at = count_up_to(book, note->shelf, note->key);

	if (at && !compare(&book->items[at - 1]->note, note->shelf, note->key))
		erase(book, --at);
	if (note->value)
		insert(book, at, kept);
	else
		free(kept);
}

static bool is_text(struct slice bytes, size_t limit)
{
	return bytes.len <= limit &&
	       (!bytes.len || !memchr(bytes.data, 0, bytes.len));
}

int notebook_load(struct notebook *book, struct slice key, struct slice value,
		  struct error *error)
{
	struct disk_note_key head;

	if (!slice_take(&key, &head, sizeof(head)) ||
	    !is_text(key, NOTE_MAX_KEY) || !is_text(value, NOTE_MAX_VALUE))
		return record_refuse(-EUCLEAN, error);
	if (!head.kind || head.kind >= NOTE_KINDS ||
	    (head.scope != NOTES_OF_CATALOG && head.scope != NOTES_OF_IMAGE &&
	     head.scope != NOTES_OF_POOL))
		return record_refuse(-EOPNOTSUPP, error);
	value.data = value.data ?: "";
	notebook_apply(book, assemble((struct shelf){ head.scope,
						      be64_to_cpu(head.owner),
						      head.kind },
				      key, value));
	return 0;
}

void notebook_free(struct notebook *book)
{
	for (size_t i = 0; i < book->count; i++)
		free(book->items[i]);
	free(book->items);
}
