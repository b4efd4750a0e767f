// SPDX-License-Identifier: GPL-2.0
#include "front/nbd/extents.h"

void extents_start(struct extent_search *search,
		   const struct urbd_layout *layout, u64 offset, u32 length,
		   struct nbd_wire_extent *extents, u32 capacity)
{
	*search = (struct extent_search){
		.extents = extents,
		.layout = layout,
		.walk = { .offset = offset, .end = offset + length },
		.start = offset,
		.limit = offset + length,
		.capacity = capacity,
	};
}

static u64 image_offset(const struct extent_search *search,
			const struct urbd_extent *span, u64 inside)
{
	return urbd_stripe_offset(search->layout, span->object,
				  span->offset + inside);
}

bool extents_append(struct nbd_wire_extent *extents, u32 *count, u32 capacity,
		    u32 length, u32 state)
{
	struct nbd_wire_extent *next = extents + *count;

	if (*count && be32_to_cpu(next[-1].state) == state) {
		next[-1].length =
			cpu_to_be32(be32_to_cpu(next[-1].length) + length);
		return true;
	}
	if (*count == capacity)
		return false;
	*next = (struct nbd_wire_extent){ cpu_to_be32(length),
					  cpu_to_be32(state) };
	++*count;
	return true;
}

static void end_round(struct extent_search *search)
{
	const u32 state = search->hole ? NBD_STATE_HOLE | NBD_STATE_ZERO : 0;
	const bool more =
		extents_append(search->extents, &search->count,
			       search->capacity, search->limit - search->start,
			       state) &&
		search->questions < EXTENTS_MAX_QUESTIONS;

	search->start = more ? search->limit : search->walk.end;
	search->limit = search->walk.end;
	search->walk.offset = search->start;
	search->walk.done = 0;
}

bool extents_ask(struct extent_search *search, struct urbd_extent *span)
{
	while (urbd_stripe_span(search->layout, &search->walk, span)) {
		/* A set's spans come in the order of their first bytes. */
		const u64 first = image_offset(search, span, 0);

		if (first >= search->limit) {
			end_round(search);
		} else if (search->questions == EXTENTS_MAX_QUESTIONS) {
			search->limit = first;
			end_round(search);
		} else {
			search->questions++;
			return true;
		}
	}
	return false;
}

/* How much of the image is settled by a @run from the start of a set. */
static u64 settled(const struct urbd_layout *layout, u64 run)
{
	const u64 set_size = (u64)layout->stripe_count << layout->order;

	return run >= set_size ? ROUND_DOWN(run, set_size) :
				 MIN(run, urbd_stripe_unit(layout));
}

void extents_answer(struct extent_search *search,
		    const struct urbd_extent *span, u64 run, bool hole)
{
	const u64 first = image_offset(search, span, 0);
	u64 end = search->limit;

	if (first == search->start)
		search->hole = hole;
	if (hole != search->hole)
		end = first;
	else if (span->length > 1U << search->layout->order)
		end = first + settled(search->layout, run);
	else if (run < span->length)
		end = image_offset(search, span, run);
	search->limit = MIN(search->limit, end);

	if (!search->walk.done) {
		search->limit = MIN(search->limit, search->walk.offset);
		end_round(search);
	}
}
