/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Giving an image another name or place, which the trash is one of. These
 * follow the rules of image/catalog.h, and work while the image is open. Its
 * id, snapshots, clones and notes stay as they are.
 */
#ifndef IMAGE_RENAME_H
#define IMAGE_RENAME_H

#include "image/catalog.h"

/* @to is a spec, which may be of another pool or namespace. */
void image_rename(struct catalog *catalog, const char *spec, const char *to,
		  struct error *error, store_done_fn *done, void *arg);

/*
 * Frees the image's name, so that only its id finds it. Times are seconds since
 * 1970; @now is not 0.
 */
void trash_move(struct catalog *catalog, const char *spec, u64 now, u64 expires,
		struct error *error, store_done_fn *done, void *arg);

/*
 * The same for an image that could be removed but for its clones. It expires at
 * once, and unless it is restored, is removed when the last of them goes.
 */
void trash_move_parent(struct catalog *catalog, const char *spec, u64 now,
		       struct error *error, store_done_fn *done, void *arg);
bool trash_awaits_clones(const struct image_info *info);

/* Here each @spec has an id. A NULL @name is the one that the image had. */
void trash_restore(struct catalog *catalog, const char *spec, const char *name,
		   struct error *error, store_done_fn *done, void *arg);
/* As image_remove(). Gives -EPERM if the image expires after @now. */
void trash_remove(struct catalog *catalog, const char *spec, u64 now,
		  struct error *error, store_done_fn *done, void *arg);

#endif
