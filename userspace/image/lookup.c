// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/private.h"

int catalog_pool(const struct catalog *catalog, const char *name,
		 const char *namespace, const struct pool **out,
		 struct error *error)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (!pool->pending && !strcmp(pool->name, name))
			break;
	}
	*out = pool;
	if (!pool)
		return fail(
			error, -ENOENT,
			"pool '%s' does not exist: 'urbd pool init' makes one",
			name);
	if (*namespace)
		return fail(error, -ENOENT, "namespace '%s' does not exist",
			    namespace);
	return 0;
}

struct image *catalog_peek(const struct catalog *catalog,
			   const struct spec *spec)
{
	char *text = spec_text(spec);
	struct image *image;

	*strchrnul(text, '@') = '\0';
	image = roster_find(&catalog->by_spec, text);
	free(text);
	return image;
}

int no_such_image(const struct spec *spec, struct error *error)
{
	return fail(
		error, -ENOENT,
		"image '%s/%s' does not exist: 'urbd ls' lists those that do",
		spec->pool, spec->image);
}

int find_snapshot(const struct image *image, const char *name,
		  struct face **out, struct error *error)
{
	struct face *face;

	list_for_each_entry(face, &image->snapshots, link) {
		*out = face;
		if (!face->info.removed && !strcmp(face->snap, name))
			return 0;
	}
	fail(error, -ENOENT, "image '%s' has no snapshot '%s'", image->spec,
	     name);
	return -ENOENT;
}

static bool is_listed(const struct image *image)
{
	return !image->hidden && !image->is_stage;
}

static int find_pinned(const struct catalog *catalog, const char *text,
		       const struct pin *pin, struct face **face,
		       struct error *error)
{
	const struct image *image =
		roster_find(&catalog->by_uuid, &pin->image_id);
	const struct image_info *info =
		image && is_listed(image) ?
			image_snapshot_by_id(&image->head.info, pin->snap_id) :
			NULL;

	if (!info) {
		fail(error, -ESTALE,
		     "snapshot '%.*s' was removed meanwhile: try again",
		     pin->spec_length, text);
		return -ESTALE;
	}
	*face = face_of(info);
	return 0;
}

static int find_named(const struct catalog *catalog, const char *text,
		      struct face **face, struct error *error)
{
	const struct pool *pool;
	struct image *image;
	struct spec spec;
	int err = spec_parse(text, NULL, &spec, error);

	err = err   ?:
		      catalog_pool(catalog, spec.pool, spec.namespace, &pool,
				   error);
	if (err)
		return err;
	image = catalog_peek(catalog, &spec);
	if (!image || image->hidden || image->doomed) {
		no_such_image(&spec, error);
		return -ENOENT;
	}
	*face = &image->head;
	return *spec.snap ? find_snapshot(image, spec.snap, face, error) : 0;
}

int catalog_lookup(const struct catalog *catalog, const char *text,
		   struct face **face, struct error *error)
{
	struct pin pin;

	if (pin_parse(text, &pin))
		return find_pinned(catalog, text, &pin, face, error);
	return find_named(catalog, text, face, error);
}

int catalog_find(struct catalog *catalog, const char *spec,
		 const struct image_info **info, struct error *error)
{
	struct face *face;
	const int err = catalog_lookup(catalog, spec, &face, error);

	if (!err)
		*info = &face->info;
	return err;
}

int catalog_list(struct catalog *catalog, const char *place, const char *after,
		 bool (*visit)(void *arg, const struct image_info *info),
		 void *arg, struct error *error)
{
	const struct roster *roster = &catalog->by_spec;
	char *const copy = xstrdup(place);
	char *namespace = copy, *from;
	const char *name = strsep(&namespace, "/");
	const struct pool *pool;
	const int err =
		catalog_pool(catalog, name, namespace ?: "", &pool, error);

	free(copy);
	if (err)
		return err;
	from = format_text("%s/%s", pool->name, after ?: "");
	for (size_t i = roster_after(roster, from);
	     i < roster->count && roster->items[i]->pool == pool->id; i++) {
		if (is_listed(roster->items[i]) &&
		    !visit(arg, &roster->items[i]->head.info))
			break;
	}
	free(from);
	return 0;
}

/* Visits the snapshots that come after @info. */
static int visit_snapshots(const struct image_info *info,
			   int (*visit)(void *arg, const char *spec), void *arg)
{
	int result = 0;

	while (!result && (info = image_next_snapshot(info, false))) {
		char *spec = format_text("%s@%s", face_of(info)->image->spec,
					 info->snap);

		result = visit(arg, spec);
		free(spec);
	}
	return result;
}

int image_for_each_spec(struct catalog *catalog, const char *after,
			int (*visit)(void *arg, const char *spec), void *arg)
{
	const struct roster *roster = &catalog->by_spec;
	char *last = xstrdup(after ?: "");
	struct error error;
	struct face *face;
	int result = 0;

	if (after && !catalog_lookup(catalog, after, &face, &error))
		result = visit_snapshots(&face->info, visit, arg);
	*strchrnul(last, '@') = '\0';
	for (size_t i = roster_after(roster, last);
	     i < roster->count && !result; i++) {
		const struct image *image = roster->items[i];

		if (is_listed(image))
			result = visit(arg, image->spec) ?:
					 visit_snapshots(&image->head.info,
							 visit, arg);
	}
	free(last);
	return result;
}
