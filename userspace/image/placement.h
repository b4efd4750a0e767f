/* SPDX-License-Identifier: GPL-2.0 */
/* Which stores a pool's images use, under the rules of image/catalog.h. */
#ifndef IMAGE_PLACEMENT_H
#define IMAGE_PLACEMENT_H

#include "image/catalog.h"

/* The set that a list of UUIDs with spaces between names, among the array's. */
u64 stores_named(const struct array *array, const char *uuids);

int pool_id_of(const struct catalog *catalog, const char *name, u64 *id,
	       struct error *error);
/* ALL_STORES unless the pool has been given some. */
u64 pool_stores(const struct catalog *catalog, u64 pool);
/* For its new images. With NULL @uuids they use all stores, now and later. */
void pool_set_stores(struct catalog *catalog, u64 pool, const char *uuids,
		     struct error *error, store_done_fn *done, void *arg);

/* The name of its data pool, or NULL. */
const char *image_data_pool(const struct image_info *info);

/*
 * Begins to move an image to the stores of the pool that it is now in, unless
 * it lies where another image does. The state is -EINPROGRESS with a @percent,
 * or how that ended.
 */
void image_rebalance(const struct image_info *info);
int image_rebalance_state(const struct image_info *info, u32 *percent);

#endif
