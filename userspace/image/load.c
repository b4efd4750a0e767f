// SPDX-License-Identifier: GPL-2.0
/* Reading the catalog, and making sure that its records fit together. */
#include <stdlib.h>
#include <string.h>

#include "base/grow.h"
#include "image/cached.h"
#include "image/group_notes.h"
#include "image/proxy.h"

static int damaged(struct error *error, const char *name, const char *what)
{
	return fail(error, -EUCLEAN, "the catalog is damaged: '%s' %s", name,
		    what);
}

static int add_pool(struct catalog *catalog, const struct pool_record *record,
		    struct error *error)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (pool->id == record->id || !strcmp(pool->name, record->name))
			return damaged(error, pool->name, "occurs twice");
	}
	pool_new(catalog, record->id, record->name);
	return 0;
}

static void add_layer(struct catalog *catalog,
		      const struct layer_record *record)
{
	struct layer *layer = layer_new(record->layer);

	layer->node = record->node;
	layer->parent_node = record->parent;
	memcpy(layer->owner, record->owner, sizeof(layer->owner));
	list_add_tail(&catalog->unowned, &layer->member);
	if (record->name)
		snapshot_new(layer, record);
}

int catalog_add_record(struct catalog *catalog, struct slice key,
		       struct slice value, struct error *error)
{
	struct record record;
	int err;

	if (key.len && *(const u8 *)key.data == RECORD_NOTE)
		return notebook_load(&catalog->notes, key, value, error);
	err = record_decode(key, value, &record, error);
	if (err)
		return err;
	if (record.kind == RECORD_POOL)
		return add_pool(catalog, &record.pool, error);
	if (record.kind == RECORD_LAYER)
		add_layer(catalog, &record.layer);
	else
		roster_append(&catalog->by_uuid,
			      image_new(catalog, &record.image));
	return 0;
}

static int place_images(struct catalog *catalog, struct error *error)
{
	const struct image *twin;

	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		struct image *image = catalog->by_uuid.items[i];
		const struct pool *pool = pool_by_id(catalog, image->pool);

		if (!pool)
			return damaged(error, image->name, "is in no pool");
		if (!pool_has_namespace(catalog, pool, image->namespace))
			return damaged(error, image->name,
				       "has lost its namespace");
		image_place(image, pool, image->namespace, image->name);
		roster_append(&catalog->by_spec, image);
	}
	twin = roster_sort(&catalog->by_spec) ?: roster_sort(&catalog->by_uuid);
	return twin ? damaged(error, twin->spec, "occurs twice") : 0;
}

/* All layers, to be sorted by one key after another. */
struct census {
	struct keyed {
		u64 key;
		struct layer *layer;
	} * items;
	size_t count;
};

static void enlist(struct census *census, const struct list *layers)
{
	struct layer *layer;

	list_for_each_entry(layer, layers, member) {
		census->items = room_for_one(census->items, census->count,
					     sizeof(*census->items));
		census->items[census->count++].layer = layer;
	}
}

static int compare_keys(const void *one, const void *other)
{
	const u64 a = ((const struct keyed *)one)->key;
	const u64 b = ((const struct keyed *)other)->key;

	return (a > b) - (a < b);
}

/* Gives a layer whose key is not its own, or NULL. */
static struct layer *sort_by(struct census *census,
			     u64 (*key)(const struct layer *layer))
{
	struct keyed *items = census->items;

	for (size_t i = 0; i < census->count; i++)
		items[i].key = key(items[i].layer);
	qsort(items, census->count, sizeof(*items), compare_keys);
	for (size_t i = 1; i < census->count; i++) {
		if (items[i - 1].key == items[i].key)
			return items[i].layer;
	}
	return NULL;
}

static struct layer *find(const struct census *census, u64 key)
{
	const struct keyed wanted = { .key = key };
	const struct keyed *found =
		bsearch(&wanted, census->items, census->count, sizeof(wanted),
			compare_keys);

	return found ? found->layer : NULL;
}

static u64 snap_id_of(const struct layer *layer)
{
	return layer->face ? layer->face->info.snap_id : 0;
}

static u64 id_of(const struct layer *layer)
{
	return layer->id;
}

static u64 node_of(const struct layer *layer)
{
	return layer->node;
}

static int find_owners(struct catalog *catalog, struct census *census,
		       struct error *error)
{
	sort_by(census, snap_id_of);
	for (size_t i = 0; i < census->count; i++) {
		struct layer *layer = census->items[i].layer;
		struct image *image;

		if (layer->image)
			continue;
		image = roster_find(&catalog->by_uuid, layer->owner);
		if (!image)
			return fail(
				error, -EUCLEAN,
				"the catalog is damaged: layer %#llx has no image",
				layer->id);
		layer_adopt(layer, image);
		if (!layer->face)
			continue;
		if (snap_id_of(layer) > image->last_snap ||
		    (!list_empty(&image->snapshots) &&
		     container_of(image->snapshots.prev, struct face, link)
				     ->info.snap_id == snap_id_of(layer)))
			return damaged(error, image->spec,
				       "has a snapshot with a wrong id");
		snapshot_adopt(layer->face);
	}
	return 0;
}

static int check_ids(struct catalog *catalog, struct census *census,
		     struct error *error)
{
	const struct layer *twin = sort_by(census, id_of);

	for (size_t i = 0; i < catalog->by_uuid.count && !twin; i++)
		twin = find(census, catalog->by_uuid.items[i]->filling);
	twin = twin ?: sort_by(census, node_of);
	return twin ? damaged(error, twin->image->spec,
			      "has a layer that occurs twice") :
		      0;
}

static bool may_lie_on(const struct layer *layer, const struct layer *parent)
{
	const struct image *image = layer->image;

	if (!parent || parent == parent->image->head.layer)
		return false;
	return parent->image == image ||
	       ((parent->face || image->is_stage) && !parent->image->is_stage &&
		!memcmp(&image->head.info.storage,
			&parent->image->head.info.storage,
			sizeof(struct urbd_layout)));
}

static int find_parents(const struct census *census, struct error *error)
{
	for (size_t i = 0; i < census->count; i++) {
		struct layer *layer = census->items[i].layer;
		struct layer *parent = find(census, layer->parent_node);

		if (layer->parent_node && !may_lie_on(layer, parent))
			return damaged(error, layer->image->spec,
				       "has lost a layer");
		layer_set_parent(layer, parent);
		if (parent && parent->image != layer->image)
			layer->image->parent = parent->face;
	}
	return 0;
}

/* Without a loop, walks from the roots meet every layer. */
static int check_trees(const struct catalog *catalog,
		       const struct census *census, struct error *error)
{
	size_t reached = 0, oldest = 0;

	for (size_t i = 0; i < census->count; i++) {
		const struct layer *top = census->items[i].layer;

		oldest += !top->parent || top->parent->image != top->image;
		for (const struct layer *layer = top; !top->parent && layer;
		     layer = layer_next(layer, top))
			reached++;
		if (top->image->filling && !top->image->parent)
			return damaged(error, top->image->spec,
				       "is being flattened, but is no clone");
	}
	if (reached != census->count || oldest != catalog->by_uuid.count)
		return fail(
			error, -EUCLEAN,
			"the catalog is damaged: its layers do not form trees");
	return 0;
}

int catalog_link(struct catalog *catalog, struct error *error)
{
	struct census census = { 0 };
	int err = place_images(catalog, error);

	enlist(&census, &catalog->unowned);
	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		enlist(&census, &catalog->by_uuid.items[i]->layers);
	if (!err && census.items) {
		err = find_owners(catalog, &census, error);
		err = err ?: check_ids(catalog, &census, error);
		err = err ?: find_parents(&census, error);
		err = err ?: check_trees(catalog, &census, error);
	}
	if (!err)
		groups_link(catalog);
	free(census.items);
	return err;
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

static void resume(struct image *image)
{
	struct layer *layer;

	if (note_find(image->catalog,
		      image_shelf(image->head.info.uuid, NOTE_REMOTE),
		      PROXY_KEY)) {
		proxy_attach(image);
	} else if (image_has_notes(image, NOTE_CACHE)) {
		cached_load(image);
	} else if (image->is_stage && !image_has_notes(image, NOTE_MIGRATION)) {
		image_discard_stage(image);
		return;
	}
	thick_follow(image);
	if (image->untrimmed)
		image_resume_shrink(image);
	if (image->filling)
		image_resume_flatten(image);
	list_for_each_entry(layer, &image->layers, member)
		layer_review(layer);
}

int catalog_open(struct array *array, struct sched *sched, struct catalog **out,
		 struct error *error)
{
	struct catalog *catalog = catalog_new();
	struct loader loader = { .catalog = catalog, .error = error };
	struct store_stats stats;
	int err;

	catalog->array = array;
	catalog->sched = sched;
	array_stats(array, &stats);
	memcpy(catalog->store_uuid, stats.uuid, sizeof(stats.uuid));
	err = array_read_catalog(array, load_record, &loader);
	if (err && !loader.err)
		fail(error, err, "cannot read the catalog: %s", strerror(-err));
	err = err ?: catalog_link(catalog, error);
	if (err) {
		catalog_close(catalog);
		return err;
	}
	placements_resume(catalog);
	for (size_t i = 0; i < catalog->by_spec.count; i++)
		resume(catalog->by_spec.items[i]);
	*out = catalog;
	return 0;
}
