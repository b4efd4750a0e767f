// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <uuid.h>

#include "array/stores.h"
#include "base/grow.h"
#include "image/change.h"
#include "image/placement.h"

#define STORES_NOTE "stores"

u64 stores_named(const struct array *array, const char *uuids)
{
	u64 stores = 0;

	while (*(uuids += strspn(uuids, " "))) {
		const char *end = strchrnul(uuids, ' ');
		uuid_t uuid;
		const int id = uuid_parse_range(uuids, end, uuid) ?
				       -EINVAL :
				       array_find(array, uuid);

		stores |= id < 0 ? 0 : store_bit(id);
		uuids = end;
	}
	return stores;
}

int pool_id_of(const struct catalog *catalog, const char *name, u64 *id,
	       struct error *error)
{
	const struct pool *pool;
	const int err = catalog_pool(catalog, name, "", &pool, error);

	if (!err)
		*id = pool->id;
	return err;
}

u64 pool_stores(const struct catalog *catalog, u64 pool)
{
	const char *uuids =
		note_find(catalog, pool_shelf(pool, NOTE_STORE), STORES_NOTE);

	return uuids ? stores_named(catalog->array, uuids) : ALL_STORES;
}

void pool_set_stores(struct catalog *catalog, u64 pool, const char *uuids,
		     struct error *error, store_done_fn *done, void *arg)
{
	catalog_set_note(catalog, pool_shelf(pool, NOTE_STORE), STORES_NOTE,
			 uuids, error, done, arg);
}

const char *image_data_pool(const struct image_info *info)
{
	const struct image *image = face_of(info)->image;
	const struct pool *pool = pool_by_id(image->catalog, image->data_pool);

	return pool ? pool->name : NULL;
}

static u64 usable_stores(const struct catalog *catalog, u64 pool)
{
	return array_usable(catalog->array, pool_stores(catalog, pool));
}

int placement_check(const struct catalog *catalog, u64 pool_id, u64 data_pool,
		    const struct face *parent, struct error *error)
{
	const struct pool *pool = pool_by_id(catalog, data_pool ?: pool_id);

	if (!pool)
		return fail(error, -ENOENT, "the data pool has been removed");
	if (catalog_pool(catalog, pool->name, "", &pool, error))
		return -ENOENT;
	if (!parent && !usable_stores(catalog, pool->id))
		return fail(
			error, -ENODEV,
			"pool '%s' has no store: give it one with 'urbd pool stores'",
			pool->name);
	if (parent && data_pool &&
	    (array_stores_of(catalog->array, parent->info.placement) &
	     ~pool_stores(catalog, data_pool)))
		return fail(
			error, -EXDEV,
			"a clone lies on its parent's stores, which pool '%s' does not all use: leave out --data-pool, or use 'urbd cp'",
			pool->name);
	return 0;
}

void placement_choose(struct catalog *catalog,
		      const struct image_record *record)
{
	const u64 stores = usable_stores(catalog, record->options.data_pool ?:
							  record->pool);

	array_place(catalog->array, record->placement,
		    stores ?: array_usable(catalog->array, ALL_STORES));
}

void image_set_placement(struct image *image, u64 placement)
{
	array_hold(image->catalog->array, placement);
	array_release(image->catalog->array, image->head.info.placement);
	image->head.info.placement = placement;
}

static void add_layer(struct tree *tree, u64 layer)
{
	tree->layers = room_for_one(tree->layers, tree->count, sizeof(u64));
	tree->layers[tree->count++] = layer;
}

/* The tree belongs where its root does. */
static void describe_tree(struct array_tenant *tenant, u64 placement,
			  struct tree *tree)
{
	const struct catalog *catalog =
		container_of(tenant, struct catalog, tenant);

	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		const struct image *image = catalog->by_uuid.items[i];
		const struct layer *layer;

		if (image->head.info.placement != placement)
			continue;
		tree->order = image->head.info.storage.order;
		if (!image->parent)
			tree->stores |= pool_stores(
				catalog, image->data_pool ?: image->pool);
		list_for_each_entry(layer, &image->layers, member)
			add_layer(tree, layer->id);
		if (image->filling)
			add_layer(tree, image->filling);
	}
}

void placements_resume(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		array_hold(catalog->array,
			   catalog->by_uuid.items[i]->head.info.placement);
	catalog->tenant.describe = describe_tree;
	array_resume(catalog->array, &catalog->tenant);
}

void image_rebalance(const struct image_info *info)
{
	const struct image *image = face_of(info)->image;
	const struct roster *images = &image->catalog->by_uuid;

	for (size_t i = 0; i < images->count; i++) {
		if (images->items[i] != image &&
		    images->items[i]->head.info.placement == info->placement)
			return;
	}
	array_relocate(image->catalog->array, info->placement);
}

int image_rebalance_state(const struct image_info *info, u32 *percent)
{
	u64 bytes;
	const int err = array_relocation(face_of(info)->image->catalog->array,
					 info->placement, &bytes);

	*percent = MIN(99, bytes / (info->size / 100 + 1));
	return err;
}
