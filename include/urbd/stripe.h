/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Striping: how an image's bytes are laid out over objects. The module and the
 * daemon share this header.
 *
 * An image is cut into units, which are dealt in turn to stripe_count objects
 * until those are full. Such a group is an object set; the next set follows.
 */
#ifndef URBD_STRIPE_H
#define URBD_STRIPE_H

#include <linux/types.h>
#ifdef __KERNEL__
#include <linux/math64.h>
#define urbd_div(a, b) div64_u64(a, b)
#else
#include <stdbool.h>
#include <stddef.h>
#define urbd_div(a, b) ((a) / (b))
#endif

#define URBD_MIN_ORDER 12
#define URBD_MAX_ORDER 25
#define URBD_MIN_STRIPE_UNIT 512
#define URBD_MAX_IMAGE_SIZE (1ULL << 60)

struct urbd_layout {
	__u32 order; /* log2 of the object size */
	__u32 stripe_unit;
	__u32 stripe_count;
};

struct urbd_extent {
	__u64 object;
	__u64 length;
	__u32 offset; /* within the object */
};

/* Returns why @layout is invalid, or NULL. All else here needs a valid one. */
static inline const char *urbd_layout_check(const struct urbd_layout *layout)
{
	if (layout->order < URBD_MIN_ORDER || layout->order > URBD_MAX_ORDER)
		return "the object size must be between 4 KiB and 32 MiB";
	if (layout->stripe_unit < URBD_MIN_STRIPE_UNIT)
		return "the stripe unit must be at least 512 bytes";
	if ((1U << layout->order) % layout->stripe_unit)
		return "the stripe unit must divide the object size";
	if (!layout->stripe_count)
		return "the stripe count must be at least 1";
	return NULL;
}

/* The most bytes that are adjacent both in the image and in one object. */
static inline __u32 urbd_stripe_unit(const struct urbd_layout *layout)
{
	return layout->stripe_count == 1 ? 1U << layout->order :
					   layout->stripe_unit;
}

/*
 * The first piece of the image's range (@offset, @length). For reads and
 * writes: advance by the piece's length, in the image and the buffer alike.
 */
static inline struct urbd_extent
urbd_stripe_piece(const struct urbd_layout *layout, __u64 offset, __u64 length)
{
	const __u32 unit = urbd_stripe_unit(layout);
	const __u32 shift = __builtin_ctz(unit);
	const __u32 inside = offset & (unit - 1);
	const __u64 stripe = urbd_div(offset >> shift, layout->stripe_count);
	const __u64 column = (offset >> shift) - stripe * layout->stripe_count;
	const __u64 depth = (stripe << shift) + inside;
	const struct urbd_extent piece = {
		.object = (depth >> layout->order) * layout->stripe_count +
			  column,
		.length = length < unit - inside ? length : unit - inside,
		.offset = depth & ((1U << layout->order) - 1),
	};

	return piece;
}

/* How many of an object set's first @bytes lie in its object @column. */
static inline __u64 urbd_stripe_share(const struct urbd_layout *layout,
				      __u64 bytes, __u64 column)
{
	const __u64 unit = urbd_stripe_unit(layout);
	const __u64 stripes = urbd_div(bytes, unit * layout->stripe_count);
	const __u64 rest = bytes - stripes * unit * layout->stripe_count;
	const __u64 last = rest > column * unit ? rest - column * unit : 0;

	return stripes * unit + (last < unit ? last : unit);
}

/* A walk over an image's range; start it as { offset, offset + length }. */
struct urbd_span_walk {
	__u64 offset;
	__u64 end;
	__u32 done; /* objects already given from the set at @offset */
};

/*
 * For operations without data: gives the next of the fewest extents that cover
 * the range, or false at its end. A run of whole object sets is one extent,
 * whose length runs on through the following objects.
 */
static inline bool urbd_stripe_span(const struct urbd_layout *layout,
				    struct urbd_span_walk *walk,
				    struct urbd_extent *span)
{
	const __u32 shift = __builtin_ctz(urbd_stripe_unit(layout));
	const __u64 count = layout->stripe_count;
	const __u64 set_size = count << layout->order;
	const __u64 set = urbd_div(walk->offset, set_size);
	const __u64 from = walk->offset - set * set_size;
	__u64 to = walk->end - set * set_size;
	__u64 unit, column;

	if (walk->offset >= walk->end)
		return false;
	if (!from && to >= set_size) {
		span->object = set * count;
		span->offset = 0;
		span->length = urbd_div(to, set_size) * set_size;
		walk->offset += span->length;
		return true;
	}

	to = to < set_size ? to : set_size;
	unit = (from >> shift) + walk->done++;
	column = unit - urbd_div(unit, count) * count;
	span->object = set * count + column;
	span->offset = urbd_stripe_share(layout, from, column);
	span->length = urbd_stripe_share(layout, to, column) - span->offset;
	if (walk->done == count || unit == (to - 1) >> shift) {
		walk->offset = set * set_size + to;
		walk->done = 0;
	}
	return true;
}

/* The image offset of byte @offset of @object. */
static inline __u64 urbd_stripe_offset(const struct urbd_layout *layout,
				       __u64 object, __u32 offset)
{
	const __u32 unit = urbd_stripe_unit(layout);
	const __u64 count = layout->stripe_count;
	const __u64 set = urbd_div(object, count);
	const __u64 column = object - set * count;

	return (set * count << layout->order) +
	       (offset / unit * count + column) * unit + offset % unit;
}

#endif
