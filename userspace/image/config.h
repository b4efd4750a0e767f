/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Images' metadata, and the options that are set for all, for a pool or for an
 * image; under the rules of image/catalog.h.
 */
#ifndef IMAGE_CONFIG_H
#define IMAGE_CONFIG_H

#include "image/note.h"
#include "image/option_check.h"

/* So that it fits a call, with its key and its escapes. */
#define METADATA_MAX_VALUE (30 * KiB)

/*
 * Ceph's names for whom a global option is, from the farthest to the nearest.
 * The last is who rbd is unless told otherwise.
 */
#define CONFIG_SECTIONS 3
extern const char *const config_sections[CONFIG_SECTIONS];

/* Where options are looked up or set. */
struct config_place {
	enum config_level level; /* nearer ones are left out */
	u32 section; /* likewise, for LEVEL_GLOBAL */
	u64 pool;
	const u8 *uuid; /* of the image */
};

struct config_place config_of_pool(u64 pool);
struct config_place config_of_image(const struct image_info *info);
int config_of_section(const char *name, struct config_place *place,
		      struct error *error);
int config_of_pool_named(const struct catalog *catalog, const char *name,
			 struct config_place *place, struct error *error);

struct config_value {
	const char *text; /* lasts until the thread next runs its events */
	u64 number;
	enum config_level level;
	u32 section;
};

/* What is in effect at @place. */
struct config_value config_get(const struct catalog *catalog,
			       struct config_place place, enum option_id id);

/*
 * Sets an option globally or for a pool. A NULL @text removes it, and gives
 * -ENOENT if it was not set. Open images follow before @done.
 */
void config_set(struct catalog *catalog, struct config_place place,
		const char *name, const char *text, struct error *error,
		store_done_fn *done, void *arg);

/*
 * Likewise for metadata, and so for an image's options. A stage takes options
 * that mean nothing here, so that a copy loses none.
 */
void metadata_set(struct catalog *catalog, const char *spec, const char *key,
		  const char *value, struct error *error, store_done_fn *done,
		  void *arg);

#endif
