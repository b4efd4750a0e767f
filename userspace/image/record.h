/* SPDX-License-Identifier: GPL-2.0 */
/* The catalog's records as the store keeps them. Any thread may call. */
#ifndef IMAGE_RECORD_H
#define IMAGE_RECORD_H

#include "image/catalog.h"

/* The first byte of a key. */
enum record_kind {
	RECORD_IMAGE = 'I',
	RECORD_POOL = 'P',
};

struct pool_record {
	u64 id;
	const char *name;
};

struct image_record {
	struct image_options options;
	u64 pool;
	u64 layer;
	/*
	 * The trim mark. If not 0, the image once had this size, and what lies
	 * between its end and here has yet to be zeroed.
	 */
	u64 untrimmed;
	const char *name;
};

/* A decoded record. Its name points into itself. */
struct record {
	enum record_kind kind;
	struct pool_record pool;
	struct image_record image;
	char name[NAME_MAX_BYTES + 1];
};

/* The result of an encoding points into this. */
struct record_buffer {
	u8 key[17];
	u8 value[128 + NAME_MAX_BYTES];
};

struct catalog_record record_encode_pool(const struct pool_record *pool,
					 struct record_buffer *buffer);
struct catalog_record record_encode_image(const struct image_record *image,
					  struct record_buffer *buffer);

/* Gives -EUCLEAN for damage, and -EOPNOTSUPP for what a newer urbd wrote. */
int record_decode(struct slice key, struct slice value, struct record *record,
		  struct error *error);

/* Whether an image may be like this. */
int image_options_check(const struct image_options *options,
			struct error *error);

#endif
