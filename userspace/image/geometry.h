/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which bytes of which objects an image of some size has. No object has more
 * of them than the one before it.
 */
#ifndef IMAGE_GEOMETRY_H
#define IMAGE_GEOMETRY_H

#include <urbd/stripe.h>

#include "base/base.h"

static inline u64 object_size(const struct urbd_layout *layout)
{
	return 1ULL << layout->order;
}

static inline u64 object_set_size(const struct urbd_layout *layout)
{
	return (u64)layout->stripe_count << layout->order;
}

/* How many objects hold any of the image. */
static inline u64 objects_in(const struct urbd_layout *layout, u64 size)
{
	const u64 rest = size % object_set_size(layout);

	return size / object_set_size(layout) * layout->stripe_count +
	       MIN(DIV_ROUND_UP(rest, urbd_stripe_unit(layout)),
		   layout->stripe_count);
}

/* How many objects lie in sets that the image fills. */
static inline u64 objects_in_whole_sets(const struct urbd_layout *layout,
					u64 size)
{
	return size / object_set_size(layout) * layout->stripe_count;
}

/* How much of the image @object holds. */
static inline u64 object_bytes(const struct urbd_layout *layout, u64 size,
			       u64 object)
{
	const u64 whole = objects_in_whole_sets(layout, size);

	if (object < whole)
		return object_size(layout);
	if (object - whole >= layout->stripe_count)
		return 0;
	return urbd_stripe_share(layout, size % object_set_size(layout),
				 object - whole);
}

#endif
