/* SPDX-License-Identifier: GPL-2.0 */
/* A volume, for volume.c and request.c: one of a store's for each shard. */
#ifndef ARRAY_VOLUME_H
#define ARRAY_VOLUME_H

#include "array/private.h"

struct part {
	struct member *member;
	struct volume *volume; /* only for the member's thread */
};

struct array_volume {
	struct array *array;
	struct placement *placement;
	struct list link;
	u32 order;
	u64 *layers;
	size_t count;
	struct part *parts[]; /* NULL where the store is missing */
};

#endif
