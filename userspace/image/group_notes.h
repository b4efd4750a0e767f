/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How groups are saved. Ids are in hex, and never given twice.
 *
 *   owner    kind             key             value
 *   pool     NOTE_GROUP       namespace/name  group id
 *   catalog  NOTE_GROUP       group id        spec
 *   catalog  NOTE_GROUP       group/image id  IS_IN or HAS_LEFT
 *   image    NOTE_GROUP       (empty)         group id
 *   catalog  NOTE_GROUP_SNAP  group/snap id   name
 *
 * An image's part of a group snapshot has both ids in its record, and counts as
 * removed once the last of those notes is gone. So one small commit removes any
 * number of them.
 */
#ifndef IMAGE_GROUP_NOTES_H
#define IMAGE_GROUP_NOTES_H

#include "image/private.h"

#define IS_IN "in"
#define HAS_LEFT "left" /* but has snapshots of the group */

struct group_key {
	char text[2 * NAME_MAX_BYTES + 2];
};

struct group_key name_key(const struct spec *spec);
struct group_key id_key(u64 group);
struct group_key part_key(u64 group, u64 id);
/* What all of the group's part_key()s begin with. */
struct group_key parts_prefix(u64 group);
/* The id in a part_key(). */
u64 part_id(const struct note *note);

/* The group's note after @after, or with NULL its first; or NULL. */
const struct note *next_part(const struct catalog *catalog, enum note_kind kind,
			     u64 group, const struct note *after);

/* These give an id, or 0. */
u64 find_group(const struct catalog *catalog, const struct pool *pool,
	       const struct spec *spec);
u64 find_group_snap(const struct catalog *catalog, u64 group, const char *name);
u64 group_of(const struct image *image);

u64 id_of_image(const struct image *image);

/* Marks the snapshots whose group snapshot is gone. For loading. */
void groups_link(struct catalog *catalog);

#endif
