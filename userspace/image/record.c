// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/endian.h"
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

enum field_tag {
	FIELD_NAME = 1,
	FIELD_UNTRIMMED = 2,
};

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

/* The end of the year 9999. */
#define MAX_CREATED 253402300799ULL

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
	if (options->created > MAX_CREATED)
		return fail(error, -EINVAL,
			    "the creation time is out of range");
	return features_check(options->features, error);
}

static u8 *put_field(u8 *at, enum field_tag tag, const void *data, size_t len)
{
	const struct disk_field field = { tag, cpu_to_le16(len) };

	return mempcpy(mempcpy(at, &field, sizeof(field)), data, len);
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
		      put_field(buffer->value, FIELD_NAME, pool->name,
				strlen(pool->name)));
}

struct catalog_record record_encode_image(const struct image_record *image,
					  struct record_buffer *buffer)
{
	const struct image_options *options = &image->options;
	const __le64 untrimmed = cpu_to_le64(image->untrimmed);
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

	at = put_field(at, FIELD_NAME, image->name, strlen(image->name));
	if (image->untrimmed)
		at = put_field(at, FIELD_UNTRIMMED, &untrimmed,
			       sizeof(untrimmed));
	return finish(buffer, RECORD_IMAGE,
		      (struct slice){ options->uuid, sizeof(options->uuid) },
		      at);
}

/* Moves the first @len bytes of @from to @to, if there are that many. */
static bool take(struct slice *from, void *to, size_t len)
{
	if (from->len < len)
		return false;
	memcpy(to, from->data, len);
	from->data = (const u8 *)from->data + len;
	from->len -= len;
	return true;
}

static int take_field(struct slice *value, struct disk_field field,
		      struct record *record)
{
	const size_t len = le16_to_cpu(field.len);
	__le64 number;

	if (field.tag == FIELD_NAME) {
		if (len > NAME_MAX_BYTES || !take(value, record->name, len))
			return -EUCLEAN;
		return strlen(record->name) == len ? 0 : -EUCLEAN;
	}
	if (field.tag != FIELD_UNTRIMMED || record->kind != RECORD_IMAGE)
		return -EOPNOTSUPP;
	if (len != sizeof(number) || !take(value, &number, len) || !number)
		return -EUCLEAN;
	record->image.untrimmed = le64_to_cpu(number);
	return 0;
}

static int take_fields(struct slice value, struct record *record)
{
	struct disk_field field = { 0 };
	int err = 0;

	while (value.len && !err) {
		const u8 last = field.tag;

		if (!take(&value, &field, sizeof(field)) || field.tag <= last)
			return -EUCLEAN;
		err = take_field(&value, field, record);
	}
	return err;
}

static int decode_pool(struct slice id, struct slice value,
		       struct record *record)
{
	__be64 number;

	if (!take(&id, &number, sizeof(number)) || id.len)
		return -EUCLEAN;
	record->pool.id = be64_to_cpu(number);
	record->pool.name = record->name;
	return take_fields(value, record);
}

static int decode_image(struct slice id, struct slice value,
			struct record *record)
{
	struct image_record *image = &record->image;
	struct image_options *options = &image->options;
	struct disk_image disk;

	if (!take(&id, options->uuid, sizeof(options->uuid)) || id.len ||
	    !take(&value, &disk, sizeof(disk)))
		return -EUCLEAN;
	image->name = record->name;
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
	return take_fields(value, record);
}

static int check_image(const struct image_record *image, struct error *why)
{
	if (!image->layer)
		return fail(why, -EUCLEAN, "it has no layer");
	if (image->untrimmed && (image->untrimmed <= image->options.size ||
				 image->untrimmed > URBD_MAX_IMAGE_SIZE))
		return fail(why, -EUCLEAN, "its trim mark is out of range");
	return image_options_check(&image->options, why);
}

int record_decode(struct slice key, struct slice value, struct record *record,
		  struct error *error)
{
	struct error why;
	u8 kind = 0;
	int err = take(&key, &kind, 1) ? -EOPNOTSUPP : -EUCLEAN;

	*record = (struct record){ .kind = kind };
	if (kind == RECORD_POOL)
		err = decode_pool(key, value, record);
	else if (kind == RECORD_IMAGE)
		err = decode_image(key, value, record);
	if (err == -EOPNOTSUPP)
		return fail(
			error, err,
			"the catalog uses a feature that this urbd lacks: use a newer version");
	if (err)
		return fail(error, err,
			    "the catalog is damaged: a record is malformed");
	if (name_check(record->name, "record's", &why))
		return fail(error, -EUCLEAN, "the catalog is damaged: %s",
			    why.text);
	if (kind == RECORD_IMAGE && check_image(&record->image, &why))
		return fail(error, -EUCLEAN,
			    "the catalog is damaged: image '%s': %s",
			    record->name, why.text);
	return 0;
}
