/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sending a head's requests elsewhere than to its layers. Such an image has
 * linear storage, so each request that comes here is one range of it.
 */
#ifndef IMAGE_DETOUR_H
#define IMAGE_DETOUR_H

#include "image/image.h"

struct detour {
	/* As array_submit(). @io is for the bytes from @at on. */
	void (*submit)(struct detour *detour, struct io *io, u64 at);
	/* The layers hold all the data, so they can be frozen and compared. */
	bool whole;
};

static inline struct urbd_layout linear_layout(u32 order)
{
	return (struct urbd_layout){ order, 1U << order, 1 };
}

static inline bool same_layout(const struct urbd_layout *one,
			       const struct urbd_layout *other)
{
	return one->order == other->order &&
	       one->stripe_unit == other->stripe_unit &&
	       one->stripe_count == other->stripe_count;
}

/* Gives -EBUSY if the layers of @info lack some of its data. */
int image_check_whole(const struct image_info *info, struct error *error);
/* Gives -EBUSY from a migration's prepare until its commit or abort. */
int image_check_not_migrating(const struct image_info *info,
			      struct error *error);

#endif
