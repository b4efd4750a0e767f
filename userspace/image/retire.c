// SPDX-License-Identifier: GPL-2.0
#include "image/config.h"
#include "image/private.h"
#include "image/rename.h"
#include "image/retire.h"

/* Those in the trash are left to image_remove(), which says what to do. */
static const struct image *find(struct catalog *catalog, const char *spec)
{
	struct error ignored;
	struct face *face;

	if (catalog_lookup(catalog, spec, &face, &ignored) ||
	    face->info.trashed)
		return NULL;
	return face->image;
}

struct retirement retirement_of(struct catalog *catalog, const char *spec)
{
	const struct image *image = find(catalog, spec);
	struct config_place pool;

	if (!image)
		return (struct retirement){ 0 };
	pool = config_of_pool(image->pool);
	return (struct retirement){
		config_get(catalog, pool, OPTION_TO_TRASH).number,
		config_get(catalog, pool, OPTION_TRASH_SECONDS).number,
		config_get(catalog, pool, OPTION_PARENT_TO_TRASH).number,
	};
}

/* A removed snapshot lasts only as long as it is needed. */
static bool has_only_removed_snapshots(const struct image *image)
{
	const struct face *face;

	list_for_each_entry(face, &image->snapshots, link) {
		if (!face->info.removed)
			return false;
	}
	return !list_empty(&image->snapshots);
}

void image_retire(struct catalog *catalog, const char *spec,
		  struct retirement how, u64 now, struct error *error,
		  store_done_fn *done, void *arg)
{
	const struct image *image = find(catalog, spec);

	if (image && how.to_trash)
		trash_move(catalog, spec, now, now + how.kept_seconds, error,
			   done, arg);
	else if (image && how.parent_to_trash &&
		 has_only_removed_snapshots(image))
		trash_move_parent(catalog, spec, now, error, done, arg);
	else
		image_remove(catalog, spec, error, done, arg);
}
