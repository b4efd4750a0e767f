/* SPDX-License-Identifier: GPL-2.0 */
/* The catalog's records as the store keeps them. Any thread may call. */
#ifndef IMAGE_RECORD_H
#define IMAGE_RECORD_H

#include "image/catalog.h"

/* The first byte of a key. */
enum record_kind {
	RECORD_IMAGE = 'I',
	RECORD_LAYER = 'L',
	RECORD_POOL = 'P',
};

/* The end of the year 9999. */
#define RECORD_MAX_TIME 253402300799ULL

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
	const char *namespace; /* NULL or "" for none */
	const char *name;
	u64 accessed, modified; /* 0 if not since it was created */
	u64 trashed, expires; /* 0 outside the trash */
	u64 parent; /* the node below @layer, or 0 */
	u64 overlap;
	/* All 0 if it is the image's own layout. */
	u64 storage_order, storage_unit, storage_count;
	u64 last_snap;
	u64 snap_bound; /* the limit plus 1, or 0 for none */
	u64 filling; /* the layer that a flatten fills, or 0 */
	u64 stage; /* 1 or 0 */
	u64 placement;
};

/* A frozen layer, which may be a snapshot. */
struct layer_record {
	u64 node; /* what children call it; a merge may change @layer */
	u8 owner[16];
	u64 layer;
	u64 parent;
	/* The rest is 0 if it is no snapshot. */
	const char *name;
	u64 snap_id;
	u64 size;
	u64 created;
	u64 overlap;
	u64 group, group_snap;
	u64 protected, removed; /* 1 or 0 */
};

/* A decoded record. Its name points into itself. */
struct record {
	enum record_kind kind;
	struct pool_record pool;
	struct image_record image;
	struct layer_record layer;
	char name[NAME_MAX_BYTES + 1];
	char namespace[NAME_MAX_BYTES + 1];
};

/* The result of an encoding points into this. */
struct record_buffer {
	u8 key[17];
	u8 value[512 + 2 * NAME_MAX_BYTES];
};

struct catalog_record record_encode_pool(const struct pool_record *pool,
					 struct record_buffer *buffer);
struct catalog_record record_encode_image(const struct image_record *image,
					  struct record_buffer *buffer);

struct catalog_record record_encode_layer(const struct layer_record *layer,
					  struct record_buffer *buffer);

struct urbd_layout record_storage(const struct image_record *image);

/* Gives -EUCLEAN for damage, and -EOPNOTSUPP for what a newer urbd wrote. */
int record_decode(struct slice key, struct slice value, struct record *record,
		  struct error *error);

/* Says why for either of those, and gives @err. */
int record_refuse(int err, struct error *error);

/* Whether an image may be like this. */
int image_options_check(const struct image_options *options,
			struct error *error);

#endif
