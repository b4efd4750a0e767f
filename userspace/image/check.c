// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "array/share.h"
#include "base/grow.h"
#include "image/check.h"
#include "image/geometry.h"
#include "image/private.h"

struct reader {
	struct check_catalog check;
	struct catalog *catalog;
	struct share *share;
};

static struct share *share_of(struct check_catalog *check)
{
	struct reader *reader = container_of(check, struct reader, check);

	if (!reader->share)
		reader->share = share_new(check->store_uuid);
	return reader->share;
}

static bool is_leftover(struct check_catalog *check, u64 layer)
{
	return share_is_leftover(share_of(check), layer);
}

static int add_record(struct check_catalog *check, struct slice key,
		      struct slice value, struct error *error)
{
	const struct reader *reader = container_of(check, struct reader, check);

	if (is_array_key(key))
		return share_add_record(share_of(check), key, value, error);
	return catalog_add_record(reader->catalog, key, value, error);
}

/* A layer that is no head or snapshot has no size of its own. */
static u64 bytes_in_object(const struct check_layer *layer, u64 object)
{
	const struct face *face = layer->owner;

	if (!face)
		return 1ULL << layer->order;
	return object_bytes(
		&face->info.storage,
		MAX(face->info.size, face->snap ? 0 : face->image->untrimmed),
		object);
}

static void add_shard(struct check_catalog *check, const struct image *image,
		      u64 id, const struct face *face)
{
	check->layers = room_for_one(check->layers, check->nr_layers,
				     sizeof(*check->layers));
	check->layers[check->nr_layers++] = (struct check_layer){
		.id = id,
		.order = image->head.info.storage.order,
		.name = image->spec,
		.object_bytes = bytes_in_object,
		.owner = face,
	};
}

static void add_layer(struct check_catalog *check, const struct image *image,
		      u64 id, const struct face *face)
{
	for_each_store(shard, share_add_layer(share_of(check),
					      image->head.info.placement, id))
		add_shard(check, image, shard_layer(id, shard), face);
}

static int list_layers(struct check_catalog *check, struct error *error)
{
	const struct reader *reader = container_of(check, struct reader, check);
	const struct roster *images = &reader->catalog->by_uuid;
	const int err = catalog_link(reader->catalog, error);

	for (size_t i = 0; i < images->count && !err; i++) {
		const struct image *image = images->items[i];
		const struct layer *layer;

		/* A merge may have moved a larger child's blocks into a removed
		 * one. */
		list_for_each_entry(layer, &image->layers, member)
			add_layer(check, image, layer->id,
				  layer->face && !layer->face->info.removed ?
					  layer->face :
					  NULL);
		if (image->filling)
			add_layer(check, image, image->filling, NULL);
	}
	return err;
}

int catalog_check(struct dev *dev, const struct check_options *options,
		  struct check_result *result, struct error *error)
{
	struct reader reader = {
		.check = { .record = add_record,
			   .finish = list_layers,
			   .is_leftover = is_leftover },
		.catalog = catalog_new(),
	};
	const int err = store_check(dev, &reader.check, options, result, error);

	free(reader.check.layers);
	if (reader.share)
		share_free(reader.share);
	catalog_close(reader.catalog);
	return err;
}
