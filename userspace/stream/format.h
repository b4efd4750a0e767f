/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ceph's stream formats. Numbers are little-endian, and a string is a 32-bit
 * length and that many bytes.
 *
 *   diff:   banner, records that describe it, extents, 'e'
 *   image:  banner, records that describe it, 'E', another banner, a 64-bit
 *           count, and that many diffs: one for each snapshot, then the head's
 *
 * A record is a tag and its fields. In version 2, which images have, a 64-bit
 * length of the fields comes between them. No checksum covers anything.
 */
#ifndef STREAM_FORMAT_H
#define STREAM_FORMAT_H

#include "base/report.h"

#define BANNER_DIFF_V1 "rbd diff v1\n"
#define BANNER_DIFF_V2 "rbd diff v2\n"
#define BANNER_IMAGE "rbd image v2\n"
#define BANNER_IMAGE_DIFFS "rbd image diffs v2\n"

enum stream_tag {
	TAG_FROM = 'f', /* string */
	TAG_TO = 't', /* string */
	TAG_PROTECTED = 'p', /* 8 bits; version 2 */
	TAG_SIZE = 's', /* 64 bits */
	TAG_DATA = 'w', /* 64-bit offset and length, then the bytes */
	TAG_ZEROS = 'z', /* 64-bit offset and length */
	TAG_DIFF_END = 'e',

	TAG_FORMAT = 'F', /* 64 bits, like the next four */
	TAG_ORDER = 'O',
	TAG_FEATURES = 'T',
	TAG_STRIPE_UNIT = 'U',
	TAG_STRIPE_COUNT = 'C',
	TAG_METADATA = 'M', /* two strings */
	TAG_IMAGE_END = 'E',
};

/* The longest snapshot name that rbd reads. */
#define STREAM_NAME_MAX 4096

struct image_header {
	u64 order;
	u64 features;
	u64 stripe_unit;
	u64 stripe_count;
	u64 diffs;
};

struct diff_header {
	char from[STREAM_NAME_MAX + 1]; /* "" for the empty image */
	char to[STREAM_NAME_MAX + 1]; /* "" for the head */
	bool protected;
	u64 size;
};

struct stream_extent {
	u64 offset;
	u64 length;
	bool zeros;
};

struct stream_source {
	const char *name; /* for messages */
	/* Gives how much it read, which is less than @len only at the end. */
	s64 (*read)(struct stream_source *source, void *buf, size_t len,
		    struct error *error);
};

struct stream_sink {
	int (*write)(struct stream_sink *sink, const void *buf, size_t len,
		     struct error *error);
};

#endif
