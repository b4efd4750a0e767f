// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/endian.h"
#include "base/slice.h"
#include "base/text.h"
#include "image/features.h"
#include "image/record.h"
#include "image/spec.h"

/*
 * A value is a fixed part, then fields in ascending order of their tags. The
 * format grows by new kinds of record and new tags, which older versions
 * refuse, so they never misread a store.
 */
struct disk_field {
	u8 tag;
	__le16 len; /* of the bytes that follow */
} __packed;

#define TAG_NAME 1
#define TAG_NAMESPACE 128

/* A field of 64 bits, which is left out when it is 0. Lists end with tag 0. */
struct number_field {
	u8 tag;
	size_t offset;
};

#define IMAGE_FIELD(tag, member)                           \
	{                                                  \
		tag, offsetof(struct image_record, member) \
	}
#define LAYER_FIELD(tag, member)                           \
	{                                                  \
		tag, offsetof(struct layer_record, member) \
	}

static const struct number_field no_fields[] = { { 0 } };

static const struct number_field image_fields[] = {
	IMAGE_FIELD(2, untrimmed),	IMAGE_FIELD(3, parent),
	IMAGE_FIELD(4, overlap),	IMAGE_FIELD(5, storage_order),
	IMAGE_FIELD(6, storage_unit),	IMAGE_FIELD(7, storage_count),
	IMAGE_FIELD(8, last_snap),	IMAGE_FIELD(9, snap_bound),
	IMAGE_FIELD(10, filling),	IMAGE_FIELD(11, stage),
	IMAGE_FIELD(17, placement),	IMAGE_FIELD(18, options.data_pool),
	IMAGE_FIELD(40, accessed),	IMAGE_FIELD(41, modified),
	IMAGE_FIELD(42, trashed),	IMAGE_FIELD(43, expires),
	IMAGE_FIELD(44, options.thick), { 0 },
};

static const struct number_field layer_fields[] = {
	LAYER_FIELD(3, parent),	     LAYER_FIELD(4, overlap),
	LAYER_FIELD(12, snap_id),    LAYER_FIELD(13, size),
	LAYER_FIELD(14, created),    LAYER_FIELD(15, protected),
	LAYER_FIELD(16, removed),    LAYER_FIELD(45, group),
	LAYER_FIELD(46, group_snap), { 0 },
};

struct disk_layer {
	u8 owner[16];
	__le64 layer;
} __packed;

struct disk_image {
	__le64 pool;
	__le64 layer;
	__le64 size;
	__le64 features;
	__le64 created;
	__le32 stripe_unit;
	__le32 stripe_count;
	u8 order;
} __packed;

int image_options_check(const struct image_options *options,
			struct error *error)
{
	const char *why = urbd_layout_check(&options->layout);
	const u32 order = options->layout.order;

	if (order < URBD_MIN_ORDER || order > URBD_MAX_ORDER)
		return fail(error, -EDOM, "%s", why);
	if (why)
		return fail(error, -EINVAL, "%s", why);
	if (options->size > URBD_MAX_IMAGE_SIZE)
		return fail(error, -EINVAL, "an image can have at most %s",
			    size_text(URBD_MAX_IMAGE_SIZE).text);
	if (options->created > RECORD_MAX_TIME)
		return fail(error, -EINVAL,
			    "the creation time is out of range");
	if (options->thick > 1)
		return fail(error, -EINVAL, "it is neither thick nor thin");
	return features_check(options->features, error);
}

struct urbd_layout record_storage(const struct image_record *image)
{
	if (!(image->storage_order | image->storage_unit |
	      image->storage_count))
		return image->options.layout;
	return (struct urbd_layout){ image->storage_order, image->storage_unit,
				     image->storage_count };
}

static u8 *put_field(u8 *at, u8 tag, const void *data, size_t len)
{
	const struct disk_field field = { tag, cpu_to_le16(len) };

	return mempcpy(mempcpy(at, &field, sizeof(field)), data, len);
}

static u8 *put_fields(u8 *at, const char *name,
		      const struct number_field *field, const void *record)
{
	if (name)
		at = put_field(at, TAG_NAME, name, strlen(name));
	for (; field->tag; field++) {
		const u64 *value =
			(const void *)((const u8 *)record + field->offset);
		const __le64 number = cpu_to_le64(*value);

		if (*value)
			at = put_field(at, field->tag, &number, sizeof(number));
	}
	return at;
}

static struct catalog_record finish(struct record_buffer *buffer,
				    enum record_kind kind, struct slice id,
				    const u8 *value_end)
{
	buffer->key[0] = kind;
	memcpy(buffer->key + 1, id.data, id.len);
	return (struct catalog_record){
		.key = { buffer->key, 1 + id.len },
		.value = { buffer->value, value_end - buffer->value },
	};
}

struct catalog_record record_encode_pool(const struct pool_record *pool,
					 struct record_buffer *buffer)
{
	const __be64 id = cpu_to_be64(pool->id);

	return finish(buffer, RECORD_POOL, (struct slice){ &id, sizeof(id) },
		      put_fields(buffer->value, pool->name, no_fields, pool));
}

struct catalog_record record_encode_image(const struct image_record *image,
					  struct record_buffer *buffer)
{
	const struct image_options *options = &image->options;
	const struct disk_image disk = {
		.pool = cpu_to_le64(image->pool),
		.layer = cpu_to_le64(image->layer),
		.size = cpu_to_le64(options->size),
		.features = cpu_to_le64(options->features),
		.created = cpu_to_le64(options->created),
		.stripe_unit = cpu_to_le32(options->layout.stripe_unit),
		.stripe_count = cpu_to_le32(options->layout.stripe_count),
		.order = options->layout.order,
	};
	u8 *at = mempcpy(buffer->value, &disk, sizeof(disk));

	at = put_fields(at, image->name, image_fields, image);
	if (image->namespace && *image->namespace)
		at = put_field(at, TAG_NAMESPACE, image->namespace,
			       strlen(image->namespace));
	return finish(buffer, RECORD_IMAGE,
		      (struct slice){ options->uuid, sizeof(options->uuid) },
		      at);
}

struct catalog_record record_encode_layer(const struct layer_record *layer,
					  struct record_buffer *buffer)
{
	const __be64 node = cpu_to_be64(layer->node);
	struct disk_layer disk = { .layer = cpu_to_le64(layer->layer) };
	u8 *at;

	memcpy(disk.owner, layer->owner, sizeof(disk.owner));
	at = mempcpy(buffer->value, &disk, sizeof(disk));
	return finish(buffer, RECORD_LAYER,
		      (struct slice){ &node, sizeof(node) },
		      put_fields(at, layer->name, layer_fields, layer));
}

static int take_name(struct slice *value, size_t len, char *name)
{
	if (!len || len > NAME_MAX_BYTES || !slice_take(value, name, len))
		return -EUCLEAN;
	return strlen(name) == len ? 0 : -EUCLEAN;
}

static int take_number(struct slice *value, struct disk_field found,
		       const struct number_field *field, void *record)
{
	__le64 number;

	while (field->tag && field->tag != found.tag)
		field++;
	if (!field->tag)
		return -EOPNOTSUPP;
	if (le16_to_cpu(found.len) != sizeof(number) ||
	    !slice_take(value, &number, sizeof(number)) || !number)
		return -EUCLEAN;
	*(u64 *)((u8 *)record + field->offset) = le64_to_cpu(number);
	return 0;
}

static int take_fields(struct slice value, struct record *texts,
		       const struct number_field *fields, void *record)
{
	struct disk_field field = { 0 };
	int err = 0;

	while (value.len && !err) {
		const u8 last = field.tag;

		if (!slice_take(&value, &field, sizeof(field)) ||
		    field.tag <= last)
			return -EUCLEAN;
		if (field.tag == TAG_NAME)
			err = take_name(&value, le16_to_cpu(field.len),
					texts->name);
		else if (field.tag == TAG_NAMESPACE &&
			 texts->kind == RECORD_IMAGE)
			err = take_name(&value, le16_to_cpu(field.len),
					texts->namespace);
		else
			err = take_number(&value, field, fields, record);
	}
	return err;
}

static int decode_layer(struct slice id, struct slice value,
			struct record *record)
{
	struct layer_record *layer = &record->layer;
	struct disk_layer disk;
	__be64 node;
	int err;

	if (!slice_take(&id, &node, sizeof(node)) || id.len ||
	    !slice_take(&value, &disk, sizeof(disk)))
		return -EUCLEAN;
	layer->node = be64_to_cpu(node);
	layer->layer = le64_to_cpu(disk.layer);
	memcpy(layer->owner, disk.owner, sizeof(disk.owner));
	err = take_fields(value, record, layer_fields, layer);
	layer->name = *record->name ? record->name : NULL;
	if (!err &&
	    (!layer->node || !layer->layer || !layer->name != !layer->snap_id ||
	     layer->size > URBD_MAX_IMAGE_SIZE ||
	     layer->created > RECORD_MAX_TIME ||
	     (layer->protected | layer->removed) > 1))
		return -EUCLEAN;
	return err;
}

static int decode_pool(struct slice id, struct slice value,
		       struct record *record)
{
	__be64 number;

	if (!slice_take(&id, &number, sizeof(number)) || id.len)
		return -EUCLEAN;
	record->pool.id = be64_to_cpu(number);
	record->pool.name = record->name;
	return take_fields(value, record, no_fields, &record->pool);
}

static int decode_image(struct slice id, struct slice value,
			struct record *record)
{
	struct image_record *image = &record->image;
	struct image_options *options = &image->options;
	struct disk_image disk;

	if (!slice_take(&id, options->uuid, sizeof(options->uuid)) || id.len ||
	    !slice_take(&value, &disk, sizeof(disk)))
		return -EUCLEAN;
	image->name = record->name;
	image->namespace = record->namespace;
	image->pool = le64_to_cpu(disk.pool);
	image->layer = le64_to_cpu(disk.layer);
	options->size = le64_to_cpu(disk.size);
	options->features = le64_to_cpu(disk.features);
	options->created = le64_to_cpu(disk.created);
	options->layout.stripe_unit = le32_to_cpu(disk.stripe_unit);
	options->layout.stripe_count = le32_to_cpu(disk.stripe_count);
	options->layout.order = disk.order;
	if (options->features & ~FEATURES_SUPPORTED)
		return -EOPNOTSUPP;
	return take_fields(value, record, image_fields, image);
}

static int check_image(const struct image_record *image, struct error *why)
{
	const struct urbd_layout storage = record_storage(image);

	if (urbd_layout_check(&storage) ||
	    (image->storage_order | image->storage_unit |
	     image->storage_count) > UINT32_MAX)
		return fail(why, -EUCLEAN, "its layers' layout is invalid");
	if (MAX(MAX(image->accessed, image->modified),
		MAX(image->trashed, image->expires)) > RECORD_MAX_TIME)
		return fail(why, -EUCLEAN, "one of its times is out of range");
	if (*image->namespace && name_check(image->namespace, "namespace", why))
		return -EUCLEAN;
	if (!image->layer)
		return fail(why, -EUCLEAN, "it has no layer");
	if (image->untrimmed && (image->untrimmed <= image->options.size ||
				 image->untrimmed > URBD_MAX_IMAGE_SIZE))
		return fail(why, -EUCLEAN, "its trim mark is out of range");
	return image_options_check(&image->options, why);
}

int record_refuse(int err, struct error *error)
{
	if (err == -EOPNOTSUPP)
		return fail(
			error, err,
			"the catalog uses a feature that this urbd lacks: use a newer version");
	return fail(error, err,
		    "the catalog is damaged: a record is malformed");
}

int record_decode(struct slice key, struct slice value, struct record *record,
		  struct error *error)
{
	struct error why;
	u8 kind = 0;
	int err = slice_take(&key, &kind, 1) ? -EOPNOTSUPP : -EUCLEAN;

	*record = (struct record){ .kind = kind };
	if (kind == RECORD_POOL)
		err = decode_pool(key, value, record);
	else if (kind == RECORD_IMAGE)
		err = decode_image(key, value, record);
	else if (kind == RECORD_LAYER)
		err = decode_layer(key, value, record);
	if (err)
		return record_refuse(err, error);
	if (kind == RECORD_LAYER && !record->layer.name)
		return 0;
	if (name_check(record->name, "record's", &why))
		return fail(error, -EUCLEAN, "the catalog is damaged: %s",
			    why.text);
	if (kind == RECORD_IMAGE && check_image(&record->image, &why))
		return fail(error, -EUCLEAN,
			    "the catalog is damaged: image '%s': %s",
			    record->name, why.text);
	return 0;
}
