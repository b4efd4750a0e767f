/* SPDX-License-Identifier: GPL-2.0 */
/* Changes to snapshots, under the rules of image/catalog.h. */
#ifndef IMAGE_SNAPSHOT_H
#define IMAGE_SNAPSHOT_H

#include "image/catalog.h"

/* In one store. */
#define CATALOG_MAX_SNAPSHOTS 100000
#define NO_SNAPSHOT_LIMIT UINT64_MAX

/* Each @spec is image@snap. A snapshot covers all writes completed before. */
void snapshot_create(struct catalog *catalog, const char *spec, u64 created,
		     struct error *error, store_done_fn *done, void *arg);
/* Refused while it is open or protected. It lives on for its clones. */
void snapshot_remove(struct catalog *catalog, const char *spec,
		     struct error *error, store_done_fn *done, void *arg);
/* The same, but protection counts only while a clone guards it. */
void snapshot_force_remove(struct catalog *catalog, const char *spec,
			   struct error *error, store_done_fn *done, void *arg);
void snapshot_rename(struct catalog *catalog, const char *spec,
		     const char *name, struct error *error, store_done_fn *done,
		     void *arg);
void snapshot_protect(struct catalog *catalog, const char *spec, bool protect,
		      struct error *error, store_done_fn *done, void *arg);
/* Refused while the image is open. Newer snapshots stay. */
void snapshot_rollback(struct catalog *catalog, const char *spec,
		       struct error *error, store_done_fn *done, void *arg);

/* Whether it was made with guards_parent. */
bool clone_guards_parent(const struct image_info *info);

/* Here @spec is an image. */
void snapshot_set_limit(struct catalog *catalog, const char *spec, u64 limit,
			struct error *error, store_done_fn *done, void *arg);

/*
 * A view is a snapshot that is not listed or counted, and lasts only until it
 * is dropped or the catalog closes. Dropping what is no view does nothing.
 */
void view_create(struct catalog *catalog, const char *spec, struct error *error,
		 store_done_fn *done, void *arg);
void view_drop(struct catalog *catalog, const char *spec);

#endif
