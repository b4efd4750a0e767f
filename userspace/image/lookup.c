// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "base/text.h"
#include "image/private.h"

static bool is_closing(const struct catalog *catalog, const char *pool,
		       const char *namespace)
{
	return catalog->closing &&
	       place_holds(catalog->closing, pool, namespace);
}

const struct pool *pool_by_id(const struct catalog *catalog, u64 id)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (pool->id == id)
			break;
	}
	return pool;
}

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
	if (!pool || is_closing(catalog, name, ""))
		return fail(
			error, -ENOENT,
			"pool '%s' does not exist: 'urbd pool init' makes one",
			name);
	if (!pool_has_namespace(catalog, pool, namespace) ||
	    is_closing(catalog, name, namespace))
		return fail(
			error, -ENOENT,
			"namespace '%s' does not exist: 'urbd namespace create' makes one",
			namespace);
	return 0;
}

struct image *image_by_id(const struct catalog *catalog, u64 id)
{
	const __be64 stem = cpu_to_be64(id);

	return roster_find(&catalog->by_uuid, &stem);
}

struct image *catalog_peek(const struct catalog *catalog,
			   const struct spec *spec)
{
	struct image *image;
	char *text;

	if (spec_id(spec))
		return image_by_id(catalog, strtoull(spec_id(spec), NULL, 16));
	text = spec_text(spec);
	*strchrnul(text, '@') = '\0';
	image = roster_find(&catalog->by_spec, text);
	free(text);
	return image;
}

int no_such_image(const struct spec *spec, struct error *error)
{
	if (spec_id(spec))
		return fail(error, -ENOENT, "there is no image with the id %s",
			    spec_id(spec));
	return fail(
		error, -ENOENT,
		"image '%s/%s%s%s' does not exist: 'urbd ls' lists those that do",
		spec->pool, spec->namespace, *spec->namespace ? "/" : "",
		spec->image);
}

int find_snapshot(const struct image *image, const char *name,
		  struct face **out, struct error *error)
{
	*out = snapshot_named(image, name);
	if (*out)
		return 0;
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

/* Visits the images whose specs are the place, @mark and one more part. */
static int list(struct catalog *catalog, const char *place, const char *mark,
		const char *after,
		bool (*visit)(void *arg, const struct image_info *info),
		void *arg, struct error *error)
{
	const struct roster *roster = &catalog->by_spec;
	const struct pool *pool;
	char *prefix, *from;
	struct spec spec;
	int err = place_parse(place, &spec, error);

	err = err   ?:
		      catalog_pool(catalog, spec.pool, spec.namespace, &pool,
				   error);
	if (err)
		return err;
	name_copy(spec.image, mark);
	prefix = spec_text(&spec);
	from = format_text("%s%s", prefix, after ?: "");
	for (size_t i = roster_after(roster, from);
	     i < roster->count && has_prefix(roster->items[i]->spec, prefix);
	     i++) {
		const struct image *image = roster->items[i];

		if (is_listed(image) &&
		    !strchr(image->spec + strlen(prefix), '/') &&
		    !visit(arg, &image->head.info))
			break;
	}
	free(from);
	free(prefix);
	return 0;
}

int catalog_list(struct catalog *catalog, const char *place, const char *after,
		 bool (*visit)(void *arg, const struct image_info *info),
		 void *arg, struct error *error)
{
	return list(catalog, place, "", after, visit, arg, error);
}

int catalog_list_trash(struct catalog *catalog, const char *place,
		       const char *after,
		       bool (*visit)(void *arg, const struct image_info *info),
		       void *arg, struct error *error)
{
	return list(catalog, place, "/", after, visit, arg, error);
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

		if (is_listed(image) && !image->head.info.trashed)
			result = visit(arg, image->spec) ?:
					 visit_snapshots(&image->head.info,
							 visit, arg);
	}
	free(last);
	return result;
}
