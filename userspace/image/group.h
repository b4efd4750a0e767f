/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Groups: images whose snapshots are taken, and rolled back to, as one. These
 * follow the rules of image/catalog.h. A group's spec has the form of an
 * image's, but the two do not share their names.
 */
#ifndef IMAGE_GROUP_H
#define IMAGE_GROUP_H

#include "image/catalog.h"

#define POOL_MAX_GROUPS 10000
/* With those that have left, and still have some of its snapshots. */
#define GROUP_MAX_IMAGES 256
#define GROUP_MAX_SNAPSHOTS 1000

void group_create(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg);
/*
 * Its snapshots go with it, and its images stay. There need be no such group.
 */
void group_remove(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg);
/* @to is a spec of the same place. */
void group_rename(struct catalog *catalog, const char *spec, const char *to,
		  struct error *error, store_done_fn *done, void *arg);

/* An image is in at most one group. These do nothing if it is already so. */
void group_add_image(struct catalog *catalog, const char *spec,
		     const char *image, struct error *error,
		     store_done_fn *done, void *arg);
void group_remove_image(struct catalog *catalog, const char *spec,
			const char *image, struct error *error,
			store_done_fn *done, void *arg);

/*
 * Here each @spec is group@snap. If a snapshot has a write, it has all that had
 * completed on any of the images when that one was submitted.
 */
void group_snap_create(struct catalog *catalog, const char *spec, u64 created,
		       struct error *error, store_done_fn *done, void *arg);
void group_snap_remove(struct catalog *catalog, const char *spec,
		       struct error *error, store_done_fn *done, void *arg);
void group_snap_rename(struct catalog *catalog, const char *spec,
		       const char *name, struct error *error,
		       store_done_fn *done, void *arg);
/* Refused while one of its images is open, or has left the group. */
void group_snap_rollback(struct catalog *catalog, const char *spec,
			 struct error *error, store_done_fn *done, void *arg);

/* By name. */
int place_for_each_group(const struct catalog *catalog, const char *place,
			 void (*visit)(void *arg, const char *name), void *arg,
			 struct error *error);
/* By id. As in rbd, a group that does not exist is empty. */
int group_for_each_image(const struct catalog *catalog, const char *spec,
			 void (*visit)(void *arg,
				       const struct image_info *info),
			 void *arg, struct error *error);
/* Oldest first, and likewise. */
int group_for_each_snapshot(const struct catalog *catalog, const char *spec,
			    void (*visit)(void *arg, const char *name),
			    void *arg, struct error *error);

/* The spec of the group that @info's image is in, or NULL. */
const char *image_group(const struct image_info *info);
/* The spec of the group snapshot that @info is part of, to free(), or NULL. */
char *snapshot_group(const struct image_info *info);

#endif
