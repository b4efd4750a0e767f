// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/check.h"
#include "image/geometry.h"
#include "image/private.h"

struct reader {
	struct check_catalog check;
	struct catalog *catalog;
};

static int add_record(struct check_catalog *check, struct slice key,
		      struct slice value, struct error *error)
{
	const struct reader *reader = container_of(check, struct reader, check);

	return catalog_add_record(reader->catalog, key, value, error);
}

static u64 bytes_in_object(const struct check_layer *layer, u64 object)
{
	const struct image *image = layer->owner;

	return object_bytes(&image->info.layout,
			    MAX(image->info.size, image->untrimmed), object);
}

static int list_layers(struct check_catalog *check, struct error *error)
{
	const struct reader *reader = container_of(check, struct reader, check);
	const struct roster *images = &reader->catalog->by_uuid;
	const int err = catalog_link(reader->catalog, error);

	if (err || !images->count)
		return err;
	check->nr_layers = images->count;
	check->layers =
		xreallocarray(NULL, images->count, sizeof(*check->layers));
	for (size_t i = 0; i < images->count; i++) {
		const struct image *image = images->items[i];

		check->layers[i] = (struct check_layer){
			.id = image->layer,
			.order = image->info.layout.order,
			.name = image->spec,
			.object_bytes = bytes_in_object,
			.owner = image,
		};
	}
	return 0;
}

int catalog_check(struct dev *dev, const struct check_options *options,
		  struct check_result *result, struct error *error)
{
	struct reader reader = {
		.check = { .record = add_record, .finish = list_layers },
		.catalog = catalog_new(),
	};
	const int err = store_check(dev, &reader.check, options, result, error);

	free(reader.check.layers);
	catalog_close(reader.catalog);
	return err;
}
