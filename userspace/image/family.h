/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How images, snapshots and their layers hang together. Only the I/O thread may
 * call. What these give lasts until the thread next runs its events, or for as
 * long as it is open.
 */
#ifndef IMAGE_FAMILY_H
#define IMAGE_FAMILY_H

#include "image/catalog.h"

struct catalog *image_catalog(const struct image_info *info);
struct array *catalog_array(const struct catalog *catalog);
struct sched *catalog_sched(const struct catalog *catalog);

/* The image that @info is, or is a snapshot of. */
const struct image_info *image_head(const struct image_info *info);

/*
 * The snapshot after @info, oldest first; after the head comes the first. It
 * skips views, and unless @all, removed snapshots, groups' and a mirror's. NULL
 * is the end.
 */
const struct image_info *image_next_snapshot(const struct image_info *info,
					     bool all);

/* The snapshot of @info's image that has @id and is not removed, or NULL. */
const struct image_info *image_snapshot_by_id(const struct image_info *info,
					      u64 id);

/* The same by name, among those that image_next_snapshot() gives. */
const struct image_info *image_snapshot_by_name(const struct image_info *info,
						const char *name, bool all);

/* The snapshot of another image that this one is a clone of, or NULL. */
const struct image_info *image_parent(const struct image_info *info);

/* Visits the clones of a snapshot. */
void image_for_each_child(const struct image_info *info,
			  void (*visit)(void *arg,
					const struct image_info *child),
			  void *arg);

/* As image_open(). It keeps even a removed snapshot readable. */
void image_open_info(const struct image_info *info, struct opener *opener);

/*
 * Layers as the store takes them, top first. Two stacks end in the layers that
 * they share. Merges change them, so get them afresh for each scan.
 */
struct image_stack {
	u64 *layers; /* to free() */
	size_t count;
	size_t own; /* the first so many are this image's, not its parent's */
	size_t recent; /* and so many came after the snapshot before */
};

struct image_stack image_stack(const struct image_info *info);
/*
 * Gives only the part that lies on @base, at the cost of that part. If @base is
 * not an ancestor, it gives false and the whole stack.
 */
bool image_stack_above(const struct image_info *info,
		       const struct image_info *base,
		       struct image_stack *stack);

/*
 * Grows whenever a layer under @info may have lost its contents or its place. A
 * new snapshot does not count.
 */
u64 image_generation(const struct image_info *info);

#endif
