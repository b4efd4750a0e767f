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
		if (!strcmp(pool->name, name))
			break;
	}
	*out = pool;
	if (!pool)
		return fail(
			error, -ENOENT,
			"pool '%s' does not exist: the default pool is '%s'",
			name, DEFAULT_POOL);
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

int catalog_lookup(const struct catalog *catalog, const char *text,
		   struct image **image, struct error *error)
{
	const struct pool *pool;
	struct spec spec;
	int err = spec_parse(text, NULL, &spec, error);

	err = err   ?:
		      catalog_pool(catalog, spec.pool, spec.namespace, &pool,
				   error);
	if (err)
		return err;
	*image = catalog_peek(catalog, &spec);
	if (!*image || (*image)->hidden)
		return no_such_image(&spec, error);
	if (*spec.snap)
		return fail(error, -ENOENT, "image '%s' has no snapshot '%s'",
			    (*image)->spec, spec.snap);
	return 0;
}

int catalog_find(struct catalog *catalog, const char *spec,
		 const struct image_info **info, struct error *error)
{
	struct image *image;
	const int err = catalog_lookup(catalog, spec, &image, error);

	if (!err)
		*info = &image->info;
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
		if (!roster->items[i]->hidden &&
		    !visit(arg, &roster->items[i]->info))
			break;
	}
	free(from);
	return 0;
}

int image_for_each_spec(struct catalog *catalog, const char *after,
			int (*visit)(void *arg, const char *spec), void *arg)
{
	const struct roster *roster = &catalog->by_spec;
	int result = 0;

	for (size_t i = roster_after(roster, after ?: "");
	     i < roster->count && !result; i++) {
		if (!roster->items[i]->hidden)
			result = visit(arg, roster->items[i]->spec);
	}
	return result;
}
