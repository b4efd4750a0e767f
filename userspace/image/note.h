/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Notes: small durable texts on an image, a pool or the catalog, under the
 * rules of image/catalog.h. An image's notes follow it through a rename, and go
 * with it.
 */
#ifndef IMAGE_NOTE_H
#define IMAGE_NOTE_H

#include "image/catalog.h"

#define NOTE_MAX_KEY (1 * KiB)
#define NOTE_MAX_VALUE (64 * KiB)
/* All notes are held in memory, and together take no more than this. */
#define NOTES_MAX_BYTES (32 * MiB)

/* These numbers are stored. */
enum note_kind {
	NOTE_METADATA = 1,
	NOTE_CONFIG,
	NOTE_LOCK,
	NOTE_NAMESPACE,
	NOTE_GROUP,
	NOTE_GROUP_SNAP,
	NOTE_TASK,
	NOTE_MIGRATION,
	NOTE_REMOTE,
	NOTE_CACHE,
	NOTE_MIRROR,
	NOTE_PEER,
	NOTE_SCHEDULE,
	NOTE_STORE,
	NOTE_PURGE,
	NOTE_PARENT,
	NOTE_KINDS,
};

enum note_scope {
	NOTES_OF_CATALOG = 'C',
	NOTES_OF_IMAGE = 'I',
	NOTES_OF_POOL = 'P',
};

/* The notes of one kind on one owner. */
struct shelf {
	enum note_scope scope;
	u64 owner;
	enum note_kind kind;
};

struct shelf catalog_shelf(enum note_kind kind);
struct shelf pool_shelf(u64 pool, enum note_kind kind);
/* @uuid is the image's or any of its snapshots'. */
struct shelf image_shelf(const u8 uuid[16], enum note_kind kind);

/* It lasts until the thread next runs its events. */
struct note {
	struct shelf shelf;
	const char *key;
	const char *value;
};

/* Gives the value, or NULL. */
const char *note_find(const struct catalog *catalog, struct shelf shelf,
		      const char *key);
/* The first note with a key after @after, or with NULL the first of all. */
const struct note *note_next(const struct catalog *catalog, struct shelf shelf,
			     const char *after);
/* How many keys begin with @prefix. */
size_t note_count(const struct catalog *catalog, struct shelf shelf,
		  const char *prefix);

struct image;

bool image_has_notes(const struct image *image, enum note_kind kind);

#define for_each_note(note, catalog, shelf)                \
	for (note = note_next(catalog, shelf, NULL); note; \
	     note = note_next(catalog, shelf, note->key))

/*
 * Each of these is one change, and copies its texts. A NULL @value removes the
 * note, and gives -ENOENT if there is none. To save notes together with other
 * records, see change_set_note().
 */
void image_set_note(struct catalog *catalog, const char *spec,
		    enum note_kind kind, const char *key, const char *value,
		    struct error *error, store_done_fn *done, void *arg);
/* For a shelf of a pool or of the catalog. */
void catalog_set_note(struct catalog *catalog, struct shelf shelf,
		      const char *key, const char *value, struct error *error,
		      store_done_fn *done, void *arg);

#endif
