/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A cache between a simulated medium and a simulated cluster. Both finish
 * requests in any order, and the medium keeps no more than a store promises.
 */
#ifndef TESTS_SUPPORT_CACHE_RIG_H
#define TESTS_SUPPORT_CACHE_RIG_H

#include "cache/cache.h"
#include "tests/sim/sim.h"

#define RIG_IMAGE_BYTES IO_MAX_BYTES
#define RIG_MEDIUM_BLOCKS (CACHE_MIN_SIZE / BLOCK_BYTES)

struct cache_rig {
	struct sim sim;
	struct cache_host host;
	struct cache *cache; /* NULL once it is gone */
	bool in_use;
	bool crashed; /* nothing takes effect any more */

	u8 medium[CACHE_MIN_SIZE], flushed[CACHE_MIN_SIZE];
	/* When each block was first written since a flush, or 0. */
	u64 dirty_since[RIG_MEDIUM_BLOCKS];
	u64 bad_block; /* it cannot be read or written, unless it is 0 */

	u8 image[RIG_IMAGE_BYTES];
	bool marked, claimed;
	bool intruded; /* another client has had the lock */
	bool away; /* requests wait */
	u32 fail_one_in, fence_one_in;
	u32 passing;
	u32 snapshots; /* that were let through */
	struct remote *remote; /* the newest */
	/* Optional. Called before a write of the cache's reaches the image. */
	void (*arriving)(struct cache_rig *rig, const struct io *io, u64 at);
};

/* @rig starts zeroed. Its cache is started, and in use. */
void cache_rig_start(struct cache_rig *rig, u64 seed);
void cache_rig_stop(struct cache_rig *rig);
/* Starts a new cache on what is left. */
void cache_rig_crash(struct cache_rig *rig, enum sim_crash crash);

/* Gives -ETIMEDOUT if it does not end. */
int cache_rig_io(struct cache_rig *rig, enum io_op op, u64 at, u64 length,
		 void *buf);

#endif
