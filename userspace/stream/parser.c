// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <urbd/stripe.h>

#include "base/endian.h"
#include "stream/parser.h"

#define LITERAL(text)                  \
	{                              \
		text, sizeof(text) - 1 \
	}

struct kind {
	struct slice magic;
	const char *advice;
};

static const struct kind streams[] = {
	{ LITERAL(BANNER_DIFF_V1), "a diff: use 'urbd import-diff'" },
	{ LITERAL(BANNER_DIFF_V2), "a diff: use 'urbd import-diff'" },
	{ LITERAL(BANNER_IMAGE),
	  "an export of format 2: use 'urbd import --export-format 2'" },
	{ .advice = NULL },
};

/* What often happens to streams on their way. */
static const struct kind mishaps[] = {
	{ LITERAL("\x1f\x8b"), "compressed: pipe it through zcat" },
	{ LITERAL("\x28\xb5\x2f\xfd"), "compressed: pipe it through zstdcat" },
	{ LITERAL("\3757zXZ"), "compressed: pipe it through xzcat" },
	{ LITERAL("rbd diff v1\r"), "damaged by a transfer as text" },
	{ LITERAL("rbd image v2\r"), "damaged by a transfer as text" },
	{ .advice = NULL },
};

static const char *recognise(const struct kind *kind, struct slice start)
{
	while (kind->advice &&
	       (start.len < kind->magic.len ||
		memcmp(start.data, kind->magic.data, kind->magic.len) != 0))
		kind++;
	return kind->advice;
}

const char *stream_recognise(struct slice start)
{
	return recognise(streams, start);
}

static int __printf(2, 3)
	damaged(struct parser *parser, const char *format, ...)
{
	char cause[sizeof(parser->error->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return fail(parser->error, -EBADMSG, "%s is damaged at byte %llu: %s",
		    parser->source->name, parser->record_start, cause);
}

static int truncated(struct parser *parser)
{
	if (!parser->position)
		return fail(parser->error, -EBADMSG, "%s is empty",
			    parser->source->name);
	return fail(parser->error, -EBADMSG,
		    "%s is truncated: it stops after %llu bytes",
		    parser->source->name, parser->position);
}

static s64 take_some(struct parser *parser, void *buf, size_t len)
{
	const s64 got =
		parser->source->read(parser->source, buf, len, parser->error);

	parser->position += MAX(got, 0);
	return got;
}

static int take(struct parser *parser, void *buf, size_t len)
{
	const s64 got = take_some(parser, buf, len);

	if (got < 0)
		return (int)got;
	return (size_t)got < len ? truncated(parser) : 0;
}

static int take_u64(struct parser *parser, u64 *out)
{
	__le64 wire = 0;
	const int err = take(parser, &wire, sizeof(wire));

	*out = le64_to_cpu(wire);
	return err;
}

static int take_u32(struct parser *parser, u64 *out)
{
	__le32 wire = 0;
	const int err = take(parser, &wire, sizeof(wire));

	*out = le32_to_cpu(wire);
	return err;
}

/* Reads on, since the banner of an image is longer than that of a diff. */
static int wrong_banner(struct parser *parser, char *start, size_t len,
			const char *wanted)
{
	const s64 more = take_some(parser, start + len, 1);
	const struct slice seen = { start, len + MAX(more, 0) };
	const char *advice =
		recognise(streams, seen) ?: recognise(mishaps, seen);

	if (advice)
		return fail(parser->error, -EINVAL,
			    "%s has the wrong banner: it is %s",
			    parser->source->name, advice);
	return fail(parser->error, -EINVAL,
		    "%s has the wrong banner: it does not start with '%.*s'",
		    parser->source->name, (int)strlen(wanted) - 1, wanted);
}

/* Either banner will do. They are equally long. */
static int take_banner(struct parser *parser, const char *v1, const char *v2)
{
	char found[sizeof(BANNER_IMAGE_DIFFS)];
	const size_t len = strlen(v2);
	s64 got;

	parser->record_start = parser->position;
	got = take_some(parser, found, len);
	if (got < 0)
		return (int)got;
	parser->version2 = !memcmp(found, v2, got);
	if (parser->version2 || !memcmp(found, v1, got))
		return (size_t)got < len ? truncated(parser) : 0;
	if (parser->record_start)
		return damaged(parser, "the banner '%.*s' is missing",
			       (int)len - 1, v2);
	return wrong_banner(parser, found, got, v1);
}

static int take_tag(struct parser *parser)
{
	parser->record_start = parser->position;
	return take(parser, &parser->tag, 1);
}

static int take_length(struct parser *parser)
{
	return parser->version2 ? take_u64(parser, &parser->record_length) : 0;
}

static int check_length(struct parser *parser, u64 length)
{
	if (!parser->version2 || parser->record_length == length)
		return 0;
	return damaged(parser, "the '%c' record claims %llu bytes and has %llu",
		       parser->tag, parser->record_length, length);
}

/* rbd skips such records, and so turns damage into wrong contents. */
static int unknown_tag(struct parser *parser)
{
	return damaged(parser, "unknown tag 0x%02x", parser->tag);
}

static int take_number(struct parser *parser, u64 *out)
{
	int err = take_length(parser);

	err = err ?: check_length(parser, sizeof(*out));
	return err ?: take_u64(parser, out);
}

/* Takes a string of a metadata record, of which *@left bytes are left. */
static int take_text(struct parser *parser, u64 *left, struct slice *text)
{
	u64 len;
	const int err = take_u32(parser, &len);
	void *data;

	if (err)
		return err;
	if (sizeof(u32) + len > *left)
		return damaged(parser, "metadata overruns its record");
	*left -= sizeof(u32) + len;
	data = xzalloc(len);
	*text = (struct slice){ data, len };
	return take(parser, data, len);
}

static int take_metadata(struct parser *parser,
			 void (*metadata)(void *, struct slice, struct slice),
			 void *arg)
{
	struct slice key = { 0 }, value = { 0 };
	int err = take_length(parser);
	u64 left = parser->record_length;

	if (!err && left > STREAM_METADATA_MAX)
		return damaged(parser, "metadata of more than %llu MiB",
			       STREAM_METADATA_MAX / MiB);
	err = err ?: take_text(parser, &left, &key);
	err = err ?: take_text(parser, &left, &value);
	err = err ?: check_length(parser, parser->record_length - left);
	if (!err)
		metadata(arg, key, value);
	free((void *)key.data);
	free((void *)value.data);
	return err;
}

static int take_property(struct parser *parser, struct image_header *header)
{
	u64 format;

	switch (parser->tag) {
	case TAG_FORMAT:
		return take_number(parser, &format);
	case TAG_ORDER:
		return take_number(parser, &header->order);
	case TAG_FEATURES:
		return take_number(parser, &header->features);
	case TAG_STRIPE_UNIT:
		return take_number(parser, &header->stripe_unit);
	case TAG_STRIPE_COUNT:
		return take_number(parser, &header->stripe_count);
	default:
		return unknown_tag(parser);
	}
}

int parse_image(struct parser *parser, struct image_header *header,
		void (*metadata)(void *arg, struct slice key,
				 struct slice value),
		void *arg)
{
	int err = take_banner(parser, BANNER_IMAGE, BANNER_IMAGE);

	err = err ?: take_tag(parser);
	while (!err && parser->tag != TAG_IMAGE_END) {
		if (parser->tag == TAG_METADATA)
			err = take_metadata(parser, metadata, arg);
		else
			err = take_property(parser, header);
		err = err ?: take_tag(parser);
	}
	err = err   ?:
		      take_banner(parser, BANNER_IMAGE_DIFFS,
				  BANNER_IMAGE_DIFFS);
	parser->record_start = parser->position;
	err = err ?: take_u64(parser, &header->diffs);
	if (err)
		return err;
	parser->diffs_left = header->diffs;
	return header->diffs ? 0 : damaged(parser, "the image has no diffs");
}

static int take_name(struct parser *parser, char *name)
{
	u64 len = 0;
	int err = take_length(parser);

	err = err ?: take_u32(parser, &len);
	if (!err && (!len || len > STREAM_NAME_MAX))
		return damaged(parser, "a snapshot name of %llu bytes", len);
	err = err ?: check_length(parser, sizeof(u32) + len);
	err = err ?: take(parser, name, len);
	if (err)
		return err;
	name[len] = '\0';
	if (strlen(name) != len)
		return damaged(parser, "a snapshot name holds a zero byte");
	return 0;
}

static int take_protection(struct parser *parser)
{
	int err = take_length(parser);
	u8 flag = 0;

	/* Ceph 16 claims eight bytes, and writes one. */
	if (!err && parser->record_length != sizeof(u64))
		err = check_length(parser, sizeof(flag));
	err = err ?: take(parser, &flag, sizeof(flag));
	if (!err && flag > 1)
		return damaged(parser, "the protection is neither on nor off");
	parser->diff.protected = flag;
	return err;
}

static int take_size(struct parser *parser)
{
	const int err = take_number(parser, &parser->diff.size);

	if (!err && parser->diff.size > URBD_MAX_IMAGE_SIZE)
		return damaged(parser, "the size %llu is out of range",
			       parser->diff.size);
	return err;
}

static bool describes_diff(const struct parser *parser)
{
	return parser->tag == TAG_FROM || parser->tag == TAG_TO ||
	       parser->tag == TAG_SIZE ||
	       (parser->tag == TAG_PROTECTED && parser->version2);
}

static int take_description(struct parser *parser)
{
	switch (parser->tag) {
	case TAG_FROM:
		return take_name(parser, parser->diff.from);
	case TAG_TO:
		return take_name(parser, parser->diff.to);
	case TAG_SIZE:
		return take_size(parser);
	default:
		return take_protection(parser);
	}
}

static int check_extent_tag(struct parser *parser)
{
	if (parser->tag == TAG_DATA || parser->tag == TAG_ZEROS ||
	    parser->tag == TAG_DIFF_END)
		return 0;
	if (describes_diff(parser))
		return damaged(parser, "the '%c' record follows extents",
			       parser->tag);
	return unknown_tag(parser);
}

static int take_descriptions(struct parser *parser)
{
	bool seen[UINT8_MAX + 1] = { 0 };
	int err = take_tag(parser);

	while (!err && describes_diff(parser)) {
		if (seen[parser->tag])
			return damaged(parser, "a second '%c' record",
				       parser->tag);
		seen[parser->tag] = true;
		err = take_description(parser) ?: take_tag(parser);
	}
	err = err ?: check_extent_tag(parser);
	if (!err && !seen[TAG_SIZE])
		return damaged(parser, "the diff states no size");
	parser->tag_waits = true;
	return err;
}

static int check_chain(struct parser *parser, const char *previous)
{
	const struct diff_header *diff = &parser->diff;

	if (strcmp(diff->from, previous) != 0)
		return damaged(parser, "a diff from '%s' follows one to '%s'",
			       diff->from, previous);
	if (parser->diffs_left > 1 && !*diff->to)
		return damaged(parser, "more diffs are to follow the head's");
	return 0;
}

int parse_diff(struct parser *parser)
{
	const bool of_image = parser->diffs_left;
	char previous[sizeof(parser->diff.to)];
	int err;

	memcpy(previous, parser->diff.to, sizeof(previous));
	memset(&parser->diff, 0, sizeof(parser->diff));
	err = take_banner(parser, of_image ? BANNER_DIFF_V2 : BANNER_DIFF_V1,
			  BANNER_DIFF_V2);
	err = err ?: take_descriptions(parser);
	return err || !of_image ? err : check_chain(parser, previous);
}

static int take_extent(struct parser *parser, struct stream_extent *extent)
{
	const u64 size = parser->diff.size;
	int err = take_length(parser);

	err = err ?: take_u64(parser, &extent->offset);
	err = err ?: take_u64(parser, &extent->length);
	if (err)
		return err;
	if (extent->offset > size || extent->length > size - extent->offset)
		return damaged(
			parser,
			"%llu bytes at offset %llu are out of range in an image of %llu",
			extent->length, extent->offset, size);
	extent->zeros = parser->tag == TAG_ZEROS;
	parser->data_left = extent->zeros ? 0 : extent->length;
	return check_length(parser, 2 * sizeof(u64) + parser->data_left);
}

int parse_extent(struct parser *parser, struct stream_extent *extent)
{
	assert(!parser->data_left);
	for (;;) {
		int err = parser->tag_waits ? 0 : take_tag(parser);

		parser->tag_waits = false;
		err = err ?: check_extent_tag(parser);
		if (!err && parser->tag == TAG_DIFF_END) {
			parser->diffs_left -= !!parser->diffs_left;
			return 0;
		}
		err = err ?: take_extent(parser, extent);
		if (err || extent->length)
			return err ?: 1;
	}
}

int parse_data(struct parser *parser, void *buf, size_t len)
{
	assert(len <= parser->data_left);
	parser->data_left -= len;
	return take(parser, buf, len);
}

int parse_end(struct parser *parser)
{
	u8 byte;
	s64 got;

	parser->record_start = parser->position;
	got = take_some(parser, &byte, sizeof(byte));
	if (got <= 0)
		return (int)got;
	return damaged(parser, "trailing bytes follow the end of the stream");
}
