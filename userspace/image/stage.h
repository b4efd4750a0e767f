/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stages, which make imports atomic; under the rules of image/catalog.h.
 *
 * A stage is an image that is not listed. Under its own spec, which the caller
 * chooses, it is opened, resized and given snapshots like any other. Unless it
 * is committed it vanishes, at the latest when the catalog is next opened.
 */
#ifndef IMAGE_STAGE_H
#define IMAGE_STAGE_H

#include "image/catalog.h"

/* Its commit makes the image @name in its pool. @parent may be NULL. */
void stage_create(struct catalog *catalog, const char *spec, const char *name,
		  const char *parent, const struct image_options *options,
		  struct error *error, store_done_fn *done, void *arg);

/*
 * It starts as a copy of the image @target, and its commit replaces what that
 * holds. Nobody may write to the target meanwhile. It takes no snapshots.
 */
void stage_create_on(struct catalog *catalog, const char *spec,
		     const char *target, const u8 uuid[16], struct error *error,
		     store_done_fn *done, void *arg);

/*
 * The same for a mirror's replica, which takes no other. It starts as the
 * mirror snapshot @base, or with "" as the head. Only a resync may start from
 * anything but the last.
 */
void stage_create_on_replica(struct catalog *catalog, const char *spec,
			     const char *target, const char *base,
			     const u8 uuid[16], struct error *error,
			     store_done_fn *done, void *arg);

/*
 * Refused while the stage is open. A stage on a target may end with the
 * snapshot @snap, which is NULL for none, and which @protect protects.
 */
void stage_commit(struct catalog *catalog, const char *spec, const char *snap,
		  bool protect, u64 created, struct error *error,
		  store_done_fn *done, void *arg);

/* Does nothing if @spec is not a stage. */
void stage_drop(struct catalog *catalog, const char *spec);

/* An unguessable name for a stage. */
struct stage_name {
	char text[37];
};

struct stage_name stage_name(void);
/* The spec, to free(), of such a stage for which any pool will do. */
char *stage_spec(const struct catalog *catalog, const struct stage_name *name);

#endif
