/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Defragmentation: putting an image's blocks in order on the device, while it
 * is in use. It changes no byte, holds no image open, and saves nothing of its
 * own. Only the I/O thread may call.
 *
 * A tree of layers is cut into chains wherever it forks, and each chain is put
 * in the order of its newest layer. So a block has one place, however many
 * snapshots and clones share it, and no image undoes the work for another.
 */
#ifndef IMAGE_DEFRAG_H
#define IMAGE_DEFRAG_H

#include "image/catalog.h"
#include "store/store.h"

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct defragment {
	bool thorough; /* see struct layer_defrag */
	u64 first, end; /* blocks of the layers; an @end of 0 means all */
	/* Asked between steps. Giving false ends it with -ECANCELED. */
	bool (*proceed)(struct defragment *job);
	void (*done)(struct defragment *job, int err);
	struct error *error;

	/* How far it has come. */
	struct defrag_tally tally;
	u32 percent;

	/* Private. */
	struct catalog *catalog;
	struct chain *chains;
	size_t nr_chains, at;
	u32 shard, round;
	u64 pieces; /* as the round began */
	struct layer_defrag step;
	u64 started, requests, position; /* as the step began */
	struct timer timer;
};

/*
 * For a snapshot; for an image with its snapshots; or with NULL for every
 * image. What they inherit is included.
 */
void defragment_start(struct defragment *job, struct catalog *catalog,
		      const struct image_info *info);

#endif
