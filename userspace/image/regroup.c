// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/geometry.h"
#include "image/regroup.h"
#include "image/unstripe.h"

static_assert(REGROUP_OBJECTS / 64 <= SCAN_WORDS, "a window is one stretch");

/* Where in the image the objects before @object have all ended. */
static u64 end_of_objects(const struct regroup *regroup, u64 object)
{
	const struct urbd_layout *layout = &regroup->layout;

	return ROUND_UP(object << layout->order, object_set_size(layout));
}

void regroup_begin(struct regroup *regroup, const struct image_info *info,
		   const struct layer_scan *objects, struct layer_scan *blocks)
{
	const u64 start =
		unstripe_seen(&info->layout, info->layout.order, objects->next);

	regroup->under_way = true;
	regroup->layout = info->layout;
	regroup->storage = info->storage;
	regroup->size = info->size;
	regroup->first = objects->next;
	regroup->end = MIN(objects->next + REGROUP_OBJECTS, objects->end);
	regroup->beyond = objects->end;
	memset(regroup->changed, 0, sizeof(regroup->changed));
	memset(regroup->zeroed, 0, sizeof(regroup->zeroed));
	blocks->next = unstripe_first_bit(&info->storage, BLOCK_SHIFT, start);
	blocks->end = unstripe_end_bit(&info->storage, BLOCK_SHIFT,
				       end_of_objects(regroup, objects->end));
}

static void add_piece(struct regroup *regroup, const struct urbd_extent *piece,
		      bool data)
{
	const u64 i = piece->object - regroup->first;

	if (piece->object >= regroup->end) {
		regroup->beyond = MIN(regroup->beyond, piece->object);
	} else if (piece->object >= regroup->first) {
		regroup->changed[i / 64] |= 1ULL << i % 64;
		regroup->zeroed[i] += data ? 0 : piece->length;
	}
}

/* The bytes [@at, @end) of the store's objects, laid end to end. */
static void add_run(struct regroup *regroup, u64 at, u64 end, bool data)
{
	const struct urbd_layout *storage = &regroup->storage;
	const u64 unit = urbd_stripe_unit(storage);

	while (at < end) {
		const u64 offset =
			urbd_stripe_offset(storage, at >> storage->order,
					   at % object_size(storage));
		struct urbd_extent piece =
			urbd_stripe_piece(&regroup->layout, offset,
					  MIN(end - at, unit - at % unit));

		at += piece.length;
		if (offset >= regroup->size)
			continue;
		piece.length = MIN(piece.length, regroup->size - offset);
		add_piece(regroup, &piece, data);
	}
}

static void add_bits(struct regroup *regroup, u64 first, u64 bits, bool data)
{
	while (bits) {
		const u64 rest = bits & (bits + (bits & -bits));
		const u64 start = first + __builtin_ctzll(bits);
		const u64 end = start + __builtin_popcountll(bits ^ rest);

		add_run(regroup, start << BLOCK_SHIFT, end << BLOCK_SHIFT,
			data);
		bits = rest;
	}
}

static void publish(const struct regroup *regroup, struct layer_scan *objects)
{
	for (u64 i = 0; i < regroup->end - regroup->first; i += 64) {
		struct scan_word word = { .first = regroup->first + i,
					  .changed = regroup->changed[i / 64] };

		for (u64 left = word.changed; left; left &= left - 1) {
			const u64 bit = __builtin_ctzll(left);

			if (regroup->zeroed[i + bit] <
			    object_bytes(&regroup->layout, regroup->size,
					 word.first + bit))
				word.present |= 1ULL << bit;
		}
		if (word.changed)
			objects->words[objects->nr_words++] = word;
	}
}

void regroup_add(struct regroup *regroup, const struct layer_scan *blocks,
		 struct layer_scan *objects)
{
	const struct urbd_layout *layout = &regroup->layout;

	for (size_t i = 0; i < blocks->nr_words; i++) {
		const struct scan_word *word = &blocks->words[i];

		add_bits(regroup, word->first, word->present, true);
		add_bits(regroup, word->first, word->changed & ~word->present,
			 false);
	}
	if (blocks->next < blocks->end) {
		const u64 seen = unstripe_seen(&regroup->storage, BLOCK_SHIFT,
					       blocks->next);

		if (seen < end_of_objects(regroup, regroup->end))
			return;
		regroup->beyond =
			MIN(regroup->beyond,
			    unstripe_first_bit(layout, layout->order, seen));
	}
	publish(regroup, objects);
	objects->next = regroup->beyond;
	regroup->under_way = false;
}
