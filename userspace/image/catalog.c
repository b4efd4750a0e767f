// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/change.h"

#define FIRST_POOL 1

int catalog_format(struct dev *dev, u64 size, struct error *error)
{
	const struct pool_record pool = { FIRST_POOL, DEFAULT_POOL };
	struct record_buffer buffer;
	const struct catalog_record record = record_encode_pool(&pool, &buffer);

	return store_format(dev, size, &record, 1, error);
}

static const void *spec_of(const struct image *image)
{
	return image->spec;
}

static int compare_specs(const void *one, const void *other)
{
	return strcmp(one, other);
}

static const void *uuid_of(const struct image *image)
{
	return image->info.uuid;
}

static int compare_uuids(const void *one, const void *other)
{
	return memcmp(one, other, 16);
}

static const void *layer_of(const struct image *image)
{
	return &image->layer;
}

static int compare_layers(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(u64));
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = xzalloc(sizeof(*catalog));

	list_init(&catalog->pools);
	list_init(&catalog->changes);
	catalog->by_spec.key = spec_of;
	catalog->by_spec.compare = compare_specs;
	catalog->by_uuid.key = uuid_of;
	catalog->by_uuid.compare = compare_uuids;
	return catalog;
}

/* Until place_image(), the spec is the bare name. */
static struct image *new_image(struct catalog *catalog,
			       const struct image_record *record)
{
	const struct image_options *options = &record->options;
	struct image *image = xzalloc(sizeof(*image));

	image->catalog = catalog;
	image->pool = record->pool;
	image->layer = record->layer;
	image->untrimmed = record->untrimmed;
	image->spec = xstrdup(record->name);
	memcpy(image->info.store_uuid, catalog->store_uuid, 16);
	memcpy(image->info.uuid, options->uuid, 16);
	image->info.layout = options->layout;
	image->info.features = options->features;
	image->info.created = options->created;
	image_set_size(image, options->size);
	list_init(&image->openers);
	list_init(&image->waiters);
	list_init(&image->queued);
	return image;
}

static void place_image(struct image *image, const struct pool *pool)
{
	char *name = image->spec;

	image->spec = format_text("%s/%s", pool->name, name);
	image->info.pool = pool->name;
	image->info.namespace = "";
	image->info.name = strrchr(image->spec, '/') + 1;
	free(name);
}

static void free_image(struct image *image)
{
	if (image->volume)
		volume_close(image->volume);
	free(image->spec);
	free(image);
}

struct image *catalog_insert(struct catalog *catalog, const struct pool *pool,
			     const struct image_record *record)
{
	struct image *image = new_image(catalog, record);

	place_image(image, pool);
	roster_insert(&catalog->by_spec, image);
	roster_insert(&catalog->by_uuid, image);
	return image;
}

void catalog_erase(struct image *image)
{
	roster_remove(&image->catalog->by_spec, image);
	roster_remove(&image->catalog->by_uuid, image);
	free_image(image);
}

static int damaged(struct error *error, const char *name, const char *what)
{
	return fail(error, -EUCLEAN, "the catalog is damaged: '%s' %s", name,
		    what);
}

static int add_pool(struct catalog *catalog, const struct pool_record *record,
		    struct error *error)
{
	struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (pool->id == record->id || !strcmp(pool->name, record->name))
			return damaged(error, pool->name, "occurs twice");
	}
	pool = xzalloc(sizeof(*pool));
	pool->id = record->id;
	pool->name = xstrdup(record->name);
	list_add_tail(&catalog->pools, &pool->link);
	return 0;
}

int catalog_add_record(struct catalog *catalog, struct slice key,
		       struct slice value, struct error *error)
{
	struct record record;
	const int err = record_decode(key, value, &record, error);

	if (err)
		return err;
	if (record.kind == RECORD_POOL)
		return add_pool(catalog, &record.pool, error);
	roster_append(&catalog->by_uuid, new_image(catalog, &record.image));
	return 0;
}

static const struct pool *pool_by_id(const struct catalog *catalog, u64 id)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (pool->id == id)
			break;
	}
	return pool;
}

int catalog_link(struct catalog *catalog, struct error *error)
{
	struct roster by_layer = { .key = layer_of, .compare = compare_layers };
	const struct image *twin;

	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		struct image *image = catalog->by_uuid.items[i];
		const struct pool *pool = pool_by_id(catalog, image->pool);

		if (!pool) {
			free(by_layer.items);
			return damaged(error, image->spec, "is in no pool");
		}
		place_image(image, pool);
		roster_append(&catalog->by_spec, image);
		roster_append(&by_layer, image);
	}
	twin = roster_sort(&by_layer);
	free(by_layer.items);
	if (twin)
		return damaged(error, twin->spec,
			       "shares its layer with another image");
	twin = roster_sort(&catalog->by_spec) ?: roster_sort(&catalog->by_uuid);
	return twin ? damaged(error, twin->spec, "occurs twice") : 0;
}

struct loader {
	struct catalog *catalog;
	struct error *error;
	int err;
};

static int load_record(void *arg, struct slice key, struct slice value)
{
	struct loader *loader = arg;

	loader->err =
		catalog_add_record(loader->catalog, key, value, loader->error);
	return loader->err;
}

int catalog_open(struct store *store, struct sched *sched, struct catalog **out,
		 struct error *error)
{
	struct catalog *catalog = catalog_new();
	struct loader loader = { .catalog = catalog, .error = error };
	struct store_stats stats;
	int err;

	catalog->store = store;
	catalog->sched = sched;
	store_stats(store, &stats);
	memcpy(catalog->store_uuid, stats.uuid, sizeof(stats.uuid));
	err = store_read_catalog(store, load_record, &loader);
	if (err && !loader.err)
		fail(error, err, "cannot read the catalog: %s", strerror(-err));
	err = err ?: catalog_link(catalog, error);
	if (err) {
		catalog_close(catalog);
		return err;
	}
	for (size_t i = 0; i < catalog->by_spec.count; i++) {
		if (catalog->by_spec.items[i]->untrimmed)
			image_resume_shrink(catalog->by_spec.items[i]);
	}
	*out = catalog;
	return 0;
}

const u8 *catalog_store_uuid(const struct catalog *catalog)
{
	return catalog->store_uuid;
}

bool catalog_idle(const struct catalog *catalog)
{
	return list_empty(&catalog->changes);
}

void catalog_close(struct catalog *catalog)
{
	struct pool *pool;

	changes_abandon(catalog);
	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		free_image(catalog->by_uuid.items[i]);
	while ((pool = list_pop(&catalog->pools, struct pool, link))) {
		free(pool->name);
		free(pool);
	}
	free(catalog->by_spec.items);
	free(catalog->by_uuid.items);
	free(catalog);
}
