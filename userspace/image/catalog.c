// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/cached.h"
#include "image/change.h"
#include "image/proxy.h"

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
	return image->head.info.uuid;
}

static int compare_uuids(const void *one, const void *other)
{
	return memcmp(one, other, UUID_STEM);
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = xzalloc(sizeof(*catalog));

	list_init(&catalog->pools);
	list_init(&catalog->claims);
	list_init(&catalog->claim_waiters);
	list_init(&catalog->unowned);
	watch_init(&catalog->watch);
	volumes_init(&catalog->volumes);
	for (size_t i = 0; i < SNAPSHOT_CHAINS; i++)
		list_init(&catalog->snapshot_names[i]);
	list_init(&catalog->changes);
	list_init(&catalog->proxies);
	list_init(&catalog->caches);
	list_init(&catalog->migrations);
	list_init(&catalog->sharers);
	list_init(&catalog->mergeable);
	catalog->by_spec.key = spec_of;
	catalog->by_spec.compare = compare_specs;
	catalog->by_uuid.key = uuid_of;
	catalog->by_uuid.compare = compare_uuids;
	return catalog;
}

struct pool *pool_new(struct catalog *catalog, u64 id, const char *name)
{
	struct pool *pool = xzalloc(sizeof(*pool));

	pool->id = id;
	pool->name = xstrdup(name);
	list_add_tail(&catalog->pools, &pool->link);
	return pool;
}

void pool_free(struct pool *pool)
{
	list_del(&pool->link);
	free(pool->name);
	free(pool);
}

static void init_head(struct image *image, const struct image_record *record)
{
	const struct image_options *options = &record->options;
	struct face *head = &image->head;

	head->info = (struct image_info){
		.snap = "",
		.layout = options->layout,
		.storage = record_storage(record),
		.placement = record->placement,
		.features = options->features,
		.created = options->created,
		.thick = options->thick,
		.accessed = record->accessed,
		.modified = record->modified,
		.trashed = record->trashed,
		.expires = record->expires,
		.overlap = record->overlap,
		.snap_limit = record->snap_bound - 1,
		.lineage = record->layer,
	};
	memcpy(head->info.store_uuid, image->catalog->store_uuid, 16);
	memcpy(head->info.uuid, options->uuid, 16);
	head->image = image;
	list_init(&head->openers);
	face_set_size(head, options->size);
	head->layer = layer_new(record->layer);
	head->layer->face = head;
	head->layer->parent_node = record->parent;
	layer_adopt(head->layer, image);
}

struct image *image_new(struct catalog *catalog,
			const struct image_record *record)
{
	struct image *image = xzalloc(sizeof(*image));

	image->catalog = catalog;
	image->namespace = xstrdup(record->namespace ?: "");
	image->name = xstrdup(record->name);
	image->pool = record->pool;
	image->data_pool = record->options.data_pool;
	image->untrimmed = record->untrimmed;
	image->last_snap = record->last_snap;
	image->filling = record->filling;
	image->is_stage = record->stage;
	list_init(&image->parked);
	list_init(&image->waiters);
	list_init(&image->queued);
	list_init(&image->layers);
	list_init(&image->snapshots);
	list_init(&image->chores);
	init_head(image, record);
	return image;
}

struct image_record image_record(const struct image *image)
{
	const struct image_info *info = &image->head.info;
	const struct layer *layer = image->head.layer;
	struct image_record record = {
		.options.size = info->size,
		.options.layout = info->layout,
		.options.features = info->features,
		.options.created = info->created,
		.options.thick = info->thick,
		.options.data_pool = image->data_pool,
		.pool = image->pool,
		.layer = layer->id,
		.untrimmed = image->untrimmed,
		.namespace = info->namespace,
		.name = info->name,
		.accessed = info->accessed,
		.modified = info->modified,
		.trashed = info->trashed,
		.expires = info->expires,
		.parent = layer->parent ? layer->parent->node : 0,
		.overlap = info->overlap,
		.last_snap = image->last_snap,
		.snap_bound = info->snap_limit + 1,
		.filling = image->filling,
		.stage = image->is_stage,
		.placement = info->placement,
	};

	memcpy(record.options.uuid, info->uuid, 16);
	if (!same_layout(&info->layout, &info->storage)) {
		record.storage_order = info->storage.order;
		record.storage_unit = info->storage.stripe_unit;
		record.storage_count = info->storage.stripe_count;
	}
	return record;
}

/* @text may be the old one. */
static const char *replace_text(char **old, const char *text)
{
	char *copy = xstrdup(text);

	free(*old);
	*old = copy;
	return copy;
}

void image_place(struct image *image, const struct pool *pool,
		 const char *namespace, const char *name)
{
	struct image_info *info = &image->head.info;

	image->pool = pool->id;
	info->pool = pool->name;
	info->namespace = replace_text(&image->namespace, namespace);
	info->name = replace_text(&image->name, name);
	free(image->spec);
	image->spec = info->trashed ? info_id_spec(info) : info_spec(info);
	image_refresh_snapshots(image);
}

struct image *catalog_insert(struct catalog *catalog, const struct pool *pool,
			     const struct image_record *record,
			     struct layer *parent)
{
	struct image *image = image_new(catalog, record);

	image_place(image, pool, image->namespace, image->name);
	array_hold(catalog->array, record->placement);
	layer_set_parent(image->head.layer, parent);
	image->parent = parent ? parent->face : NULL;
	roster_insert(&catalog->by_spec, image);
	roster_insert(&catalog->by_uuid, image);
	return image;
}

void image_wake_waiters(struct image *image)
{
	struct task *task;

	while ((task = list_pop(&image->waiters, struct task, link)))
		sched_defer(image->catalog->sched, task);
}

static void free_layers(struct list *layers)
{
	struct layer *layer, *next;

	list_for_each_entry_safe(layer, next, layers, member)
		layer_free(layer);
}

static void free_image(struct image *image)
{
	face_close_volume(&image->head);
	free_layers(&image->layers);
	traffic_free(&image->traffic);
	free(image->future_name);
	if (list_linked(&image->times.link))
		list_del(&image->times.link);
	if (list_linked(&image->trail.link))
		list_del(&image->trail.link);
	free(image->spec);
	free(image->namespace);
	free(image->name);
	free(image);
}

void catalog_erase(struct image *image)
{
	/* A committed stage has given its layer away. */
	struct layer *parent =
		image->head.layer ? oldest_layer(image)->parent : NULL;
	struct array *array = image->catalog->array;
	const u64 placement = image->head.info.placement;

	roster_remove(&image->catalog->by_spec, image);
	roster_remove(&image->catalog->by_uuid, image);
	image_wake_waiters(image);
	free_image(image);
	array_release(array, placement);
	if (parent)
		layer_review(parent);
}

const u8 *catalog_store_uuid(const struct catalog *catalog)
{
	return catalog->store_uuid;
}

u64 catalog_bytes(const struct catalog *catalog, u64 *records)
{
	const u64 images = catalog->by_uuid.count;

	*records = images + catalog->nr_snapshots + catalog->notes.count;
	return images * (sizeof(struct image) + sizeof(struct layer)) +
	       catalog->nr_snapshots *
		       (sizeof(struct face) + sizeof(struct layer)) +
	       catalog->notes.bytes;
}

void catalog_stop(struct catalog *catalog)
{
	catalog->stopping = true;
	if (catalog->array)
		array_stop(catalog->array);
	times_stop(catalog);
}

bool catalog_idle(const struct catalog *catalog)
{
	return list_empty(&catalog->changes) && !catalog->flatten_steps &&
	       !catalog->proxy_work;
}

void catalog_close(struct catalog *catalog)
{
	struct pool *pool, *next;

	catalog_stop(catalog);
	changes_abandon(catalog);
	proxies_close(catalog);
	caches_close(catalog);
	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		flatten_free(catalog->by_uuid.items[i]);
	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		free_image(catalog->by_uuid.items[i]);
	free_layers(&catalog->unowned);
	task_cancel(&catalog->merge_task);
	task_cancel(&catalog->volumes.trim);
	timer_cancel(&catalog->watch.timer);
	list_for_each_entry_safe(pool, next, &catalog->pools, link)
		pool_free(pool);
	notebook_free(&catalog->notes);
	free(catalog->by_spec.items);
	free(catalog->by_uuid.items);
	free(catalog);
}
