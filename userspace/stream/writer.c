// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/endian.h"
#include "stream/writer.h"

static int put(struct writer *writer, const void *bytes, size_t len)
{
	return writer->sink->write(writer->sink, bytes, len, writer->error);
}

static int put_text(struct writer *writer, const char *text)
{
	return put(writer, text, strlen(text));
}

static int put_u8(struct writer *writer, u8 value)
{
	return put(writer, &value, sizeof(value));
}

static int put_u64(struct writer *writer, u64 value)
{
	const __le64 wire = cpu_to_le64(value);

	return put(writer, &wire, sizeof(wire));
}

static int put_tag(struct writer *writer, u8 tag, u64 length)
{
	const int err = put_u8(writer, tag);

	return err || !writer->version2 ? err : put_u64(writer, length);
}

static int put_number(struct writer *writer, u8 tag, u64 value)
{
	return put_tag(writer, tag, sizeof(value)) ?: put_u64(writer, value);
}

static int put_string(struct writer *writer, const char *text)
{
	const __le32 wire = cpu_to_le32(strlen(text));

	return put(writer, &wire, sizeof(wire)) ?: put_text(writer, text);
}

static int put_name(struct writer *writer, u8 tag, const char *name)
{
	if (!*name)
		return 0;
	return put_tag(writer, tag, sizeof(u32) + strlen(name)) ?:
		       put_string(writer, name);
}

static int put_metadata(struct writer *writer)
{
	int err = 0;

	for (const char *const *pair = writer->metadata; pair && *pair && !err;
	     pair += 2) {
		err = put_tag(writer, TAG_METADATA,
			      2 * sizeof(u32) + strlen(pair[0]) +
				      strlen(pair[1]));
		err = err ?: put_string(writer, pair[0]);
		err = err ?: put_string(writer, pair[1]);
	}
	return err;
}

int write_image(struct writer *writer, const struct image_header *header)
{
	int err = put_text(writer, BANNER_IMAGE);

	writer->version2 = true;
	err = err ?: put_number(writer, TAG_ORDER, header->order);
	err = err ?: put_number(writer, TAG_FEATURES, header->features);
	err = err ?: put_number(writer, TAG_STRIPE_UNIT, header->stripe_unit);
	err = err ?: put_number(writer, TAG_STRIPE_COUNT, header->stripe_count);
	err = err ?: put_metadata(writer);
	err = err ?: put_u8(writer, TAG_IMAGE_END);
	err = err ?: put_text(writer, BANNER_IMAGE_DIFFS);
	return err ?: put_u64(writer, header->diffs);
}

int write_diff(struct writer *writer, const struct diff_header *header)
{
	int err = put_text(writer,
			   writer->version2 ? BANNER_DIFF_V2 : BANNER_DIFF_V1);

	err = err ?: put_name(writer, TAG_FROM, header->from);
	err = err ?: put_name(writer, TAG_TO, header->to);
	if (writer->version2 && *header->to) {
		err = err ?: put_tag(writer, TAG_PROTECTED, sizeof(u8));
		err = err ?: put_u8(writer, header->protected);
	}
	return err ?: put_number(writer, TAG_SIZE, header->size);
}

int write_extent(struct writer *writer, u64 offset, u64 length,
		 const void *data)
{
	int err = put_tag(writer, data ? TAG_DATA : TAG_ZEROS,
			  2 * sizeof(u64) + (data ? length : 0));

	err = err ?: put_u64(writer, offset);
	err = err ?: put_u64(writer, length);
	return err || !data ? err : put(writer, data, length);
}

int write_diff_end(struct writer *writer)
{
	return put_u8(writer, TAG_DIFF_END);
}
