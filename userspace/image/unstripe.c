// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/geometry.h"
#include "image/unstripe.h"

/* Bits of one word whose order is also that of their bytes in the image. */
struct cursor {
	u64 offset; /* in the image, of the next changed byte */
	u64 at; /* the same byte, with the objects laid end to end */
	struct scan_word word;
};

static bool is_striped(const struct urbd_layout *layout)
{
	return layout->stripe_count > 1;
}

u64 unstripe_first_bit(const struct urbd_layout *layout, u32 shift, u64 offset)
{
	if (is_striped(layout))
		offset = ROUND_DOWN(offset, object_set_size(layout));
	return offset >> shift;
}

u64 unstripe_end_bit(const struct urbd_layout *layout, u32 shift, u64 end)
{
	if (is_striped(layout))
		end = objects_in(layout, end) << layout->order;
	return DIV_ROUND_UP(end, 1ULL << shift);
}

u64 unstripe_seen(const struct urbd_layout *layout, u32 shift, u64 bit)
{
	return unstripe_first_bit(layout, shift, bit << shift) << shift;
}

static u64 bit_at(const struct unstripe *unstripe, const struct cursor *cursor)
{
	return (cursor->at >> unstripe->shift) - cursor->word.first;
}

/* Moves on to a changed byte. Gives false if the round has none left. */
static bool seek(const struct unstripe *unstripe, struct cursor *cursor)
{
	const struct urbd_layout *layout = &unstripe->layout;
	u64 bit = bit_at(unstripe, cursor);

	if (bit >= 64 || !(cursor->word.changed >> bit))
		return false;
	bit += __builtin_ctzll(cursor->word.changed >> bit);
	cursor->at =
		MAX(cursor->at, (cursor->word.first + bit) << unstripe->shift);
	cursor->offset = urbd_stripe_offset(layout, cursor->at >> layout->order,
					    cursor->at % object_size(layout));
	return cursor->offset < unstripe->limit;
}

static int by_offset(const void *one, const void *other)
{
	const struct cursor *a = one, *b = other;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static void make_room(struct unstripe *unstripe)
{
	if (unstripe->room < UNSTRIPE_CURSORS) {
		unstripe->room = MAX(2 * unstripe->room, 64);
		unstripe->cursors =
			xreallocarray(unstripe->cursors, unstripe->room,
				      sizeof(struct cursor));
		return;
	}
	qsort(unstripe->cursors, unstripe->count, sizeof(struct cursor),
	      by_offset);
	unstripe->count /= 2;
	unstripe->limit = unstripe->cursors[unstripe->count].offset;
}

static void add_cursor(struct unstripe *unstripe, struct scan_word word)
{
	const struct urbd_layout *layout = &unstripe->layout;
	const u64 start = (word.first + __builtin_ctzll(word.changed))
			  << unstripe->shift;
	const u64 object = start >> layout->order;
	struct cursor cursor = { .at = unstripe->offset, .word = word };

	if (is_striped(layout))
		cursor.at = (object << layout->order) +
			    object_bytes(layout, unstripe->offset, object);
	cursor.at = MAX(cursor.at, start);
	if (unstripe->count == unstripe->room)
		make_room(unstripe);
	if (seek(unstripe, &cursor))
		unstripe->cursors[unstripe->count++] = cursor;
}

/* Striped objects interleave, so each needs cursors of its own. */
static void add_word(struct unstripe *unstripe, struct scan_word word)
{
	const struct urbd_layout *layout = &unstripe->layout;
	const u64 width =
		is_striped(layout) ?
			MIN(object_size(layout) >> unstripe->shift, 64) :
			64;

	while (word.changed) {
		const u64 first =
			ROUND_DOWN(__builtin_ctzll(word.changed), width);
		struct scan_word part = word;

		part.changed &= ~0ULL >> (64 - width) << first;
		word.changed ^= part.changed;
		add_cursor(unstripe, part);
	}
}

static void sift_down(struct unstripe *unstripe, size_t at)
{
	struct cursor *heap = unstripe->cursors;
	const struct cursor cursor = heap[at];

	for (size_t child; (child = 2 * at + 1) < unstripe->count; at = child) {
		child += child + 1 < unstripe->count &&
			 heap[child + 1].offset < heap[child].offset;
		if (cursor.offset < heap[child].offset)
			break;
		heap[at] = heap[child];
	}
	heap[at] = cursor;
}

void unstripe_begin(struct unstripe *unstripe, struct layer_scan *scan)
{
	const struct urbd_layout *layout = &unstripe->layout;

	unstripe->count = 0;
	unstripe->limit = unstripe->end;
	scan->next =
		unstripe_first_bit(layout, unstripe->shift, unstripe->offset);
	scan->end = unstripe_end_bit(layout, unstripe->shift, unstripe->end);
}

bool unstripe_add(struct unstripe *unstripe, const struct layer_scan *scan)
{
	const u64 seen = scan->next < scan->end ?
				 unstripe_seen(&unstripe->layout,
					       unstripe->shift, scan->next) :
				 unstripe->end;

	for (size_t i = 0; i < scan->nr_words; i++)
		add_word(unstripe, scan->words[i]);
	if (seen <= unstripe->offset)
		return false;
	unstripe->limit = MIN(unstripe->limit, seen);
	for (size_t i = unstripe->count / 2; i--;)
		sift_down(unstripe, i);
	return true;
}

static struct diff_extent run_at(const struct unstripe *unstripe,
				 const struct cursor *cursor)
{
	const struct scan_word *word = &cursor->word;
	const u64 bit = bit_at(unstripe, cursor);
	const bool exists = word->present >> bit & 1;
	const u64 unlike =
		~((word->changed & (exists ? word->present : ~word->present)) >>
		  bit);
	const u64 end = bit + (unlike ? __builtin_ctzll(unlike) : 64);
	const u64 unit = unstripe->layout.stripe_unit;
	u64 length = ((word->first + end) << unstripe->shift) - cursor->at;

	if (is_striped(&unstripe->layout))
		length = MIN(length, unit - cursor->at % unit);
	return (struct diff_extent){
		.offset = cursor->offset,
		.length = MIN(length, unstripe->limit - cursor->offset),
		.exists = exists,
	};
}

bool unstripe_take(struct unstripe *unstripe, struct diff_extent *extent)
{
	struct cursor *first = unstripe->cursors;

	if (!unstripe->count || first->offset >= unstripe->limit) {
		unstripe->offset = unstripe->limit;
		return false;
	}
	*extent = run_at(unstripe, first);
	first->at += extent->length;
	if (!seek(unstripe, first))
		*first = unstripe->cursors[--unstripe->count];
	sift_down(unstripe, 0);
	return true;
}

void unstripe_destroy(struct unstripe *unstripe)
{
	free(unstripe->cursors);
}
