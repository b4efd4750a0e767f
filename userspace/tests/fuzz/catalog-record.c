// SPDX-License-Identifier: GPL-2.0
/* A catalog record either is refused, or is sound and survives a round trip. */
#include <stdlib.h>
#include <string.h>

#include "image/features.h"
#include "image/geometry.h"
#include "image/private.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t len);

/* Each record is a valid one, then a byte changed and its length adjusted. */
struct recipe {
	u8 id;
	u8 at;
	u8 byte;
	u8 lengths;
};

static struct catalog_record cook(struct recipe recipe,
				  struct record_buffer *buffer)
{
	const char name[] = { (char)('a' + recipe.id % 8), 'x', 'x', 'x', 0 };
	const struct pool_record pool = { recipe.id % 2, name };
	const struct image_record image = {
		.options = { .size = GiB,
			     .layout = { 22, 65536, 4 },
			     .features = FEATURES_DEFAULT,
			     .uuid = { recipe.id } },
		.layer = 1 + recipe.id / 4,
		.untrimmed = recipe.id % 2 * (2 * GiB),
		.name = name,
	};
	struct catalog_record record =
		recipe.id < 64 ? record_encode_pool(&pool, buffer) :
				 record_encode_image(&image, buffer);

	((u8 *)buffer)[recipe.at] = recipe.byte;
	if (recipe.lengths >= 224)
		record.key.len = recipe.lengths % sizeof(buffer->key);
	else if (recipe.lengths >= 128)
		record.value.len = recipe.lengths - 128;
	return record;
}

static bool same(struct slice one, struct slice other)
{
	return one.len == other.len && !memcmp(one.data, other.data, one.len);
}

static void check_round_trip(struct catalog_record saved)
{
	const struct image_options *options;
	struct record_buffer buffer;
	struct catalog_record again;
	struct record record;
	struct error error;

	if (record_decode(saved.key, saved.value, &record, &error))
		return;
	again = record.kind == RECORD_POOL ?
			record_encode_pool(&record.pool, &buffer) :
			record_encode_image(&record.image, &buffer);
	if (!same(saved.key, again.key) || !same(saved.value, again.value))
		abort();
	options = &record.image.options;
	if (record.kind == RECORD_IMAGE &&
	    object_bytes(&options->layout, options->size,
			 objects_in(&options->layout, options->size)))
		abort();
}

static int find_again(void *catalog, const char *spec)
{
	const struct image_info *info;
	struct error error;

	return catalog_find(catalog, spec, &info, &error);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	const size_t key_len = MIN(len, 17);
	struct catalog *catalog = catalog_new();
	struct recipe recipe;
	struct error error;

	check_round_trip((struct catalog_record){
		{ data, key_len }, { data + key_len, len - key_len } });
	for (size_t i = 0; i + sizeof(recipe) <= len; i += sizeof(recipe)) {
		struct record_buffer buffer = { 0 };
		struct catalog_record record;

		memcpy(&recipe, data + i, sizeof(recipe));
		record = cook(recipe, &buffer);
		check_round_trip(record);
		catalog_add_record(catalog, record.key, record.value, &error);
	}
	if (!catalog_link(catalog, &error) &&
	    image_for_each_spec(catalog, NULL, find_again, catalog))
		abort();
	catalog_close(catalog);
	return 0;
}
