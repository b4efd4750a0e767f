// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/group.h"
#include "image/group_notes.h"

struct group_key name_key(const struct spec *spec)
{
	struct group_key key;

	snprintf(key.text, sizeof(key.text), "%s/%s", spec->namespace,
		 spec->image);
	return key;
}

struct group_key id_key(u64 group)
{
	struct group_key key;

	snprintf(key.text, sizeof(key.text), "%016llx", group);
	return key;
}

struct group_key part_key(u64 group, u64 id)
{
	struct group_key key;

	snprintf(key.text, sizeof(key.text), "%016llx/%016llx", group, id);
	return key;
}

struct group_key parts_prefix(u64 group)
{
	struct group_key key = part_key(group, 0);

	key.text[ID_DIGITS + 1] = '\0';
	return key;
}

static u64 read_id(const char *text)
{
	return strtoull(text ?: "", NULL, 16);
}

u64 part_id(const struct note *note)
{
	return read_id(note->key + ID_DIGITS + 1);
}

const struct note *next_part(const struct catalog *catalog, enum note_kind kind,
			     u64 group, const struct note *after)
{
	const struct group_key prefix = parts_prefix(group);
	const struct note *note = note_next(catalog, catalog_shelf(kind),
					    after ? after->key : prefix.text);

	return note && has_prefix(note->key, prefix.text) ? note : NULL;
}

u64 find_group(const struct catalog *catalog, const struct pool *pool,
	       const struct spec *spec)
{
	return read_id(note_find(catalog, pool_shelf(pool->id, NOTE_GROUP),
				 name_key(spec).text));
}

u64 find_group_snap(const struct catalog *catalog, u64 group, const char *name)
{
	const struct note *note;

	for (note = NULL;
	     (note = next_part(catalog, NOTE_GROUP_SNAP, group, note));) {
		if (!strcmp(note->value, name))
			return part_id(note);
	}
	return 0;
}

u64 group_of(const struct image *image)
{
	return read_id(note_find(image->catalog,
				 image_shelf(image->head.info.uuid, NOTE_GROUP),
				 ""));
}

u64 id_of_image(const struct image *image)
{
	return image_shelf(image->head.info.uuid, NOTE_GROUP).owner;
}

static const char *group_spec(const struct catalog *catalog, u64 group)
{
	return note_find(catalog, catalog_shelf(NOTE_GROUP),
			 id_key(group).text);
}

static const char *group_snap_name(const struct image_info *info)
{
	return note_find(image_catalog(info), catalog_shelf(NOTE_GROUP_SNAP),
			 part_key(info->group, info->group_snap).text);
}

void groups_link(struct catalog *catalog)
{
	struct face *face;

	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		list_for_each_entry(face, &catalog->by_uuid.items[i]->snapshots,
				    link)
			face->info.removed |= face->info.group &&
					      !group_snap_name(&face->info);
	}
}

const char *image_group(const struct image_info *info)
{
	const u64 group = group_of(face_of(info)->image);

	return group ? group_spec(image_catalog(info), group) : NULL;
}

char *snapshot_group(const struct image_info *info)
{
	const char *name = info->group ? group_snap_name(info) : NULL;
	const char *spec =
		name ? group_spec(image_catalog(info), info->group) : NULL;

	return spec ? format_text("%s@%s", spec, name) : NULL;
}

int place_for_each_group(const struct catalog *catalog, const char *place,
			 void (*visit)(void *arg, const char *name), void *arg,
			 struct error *error)
{
	const struct note *note;
	const struct pool *pool;
	struct group_key prefix;
	struct shelf shelf;
	struct spec spec;
	int err = place_parse(place, &spec, error);

	err = err   ?:
		      catalog_pool(catalog, spec.pool, spec.namespace, &pool,
				   error);
	if (err)
		return err;
	prefix = name_key(&spec);
	shelf = pool_shelf(pool->id, NOTE_GROUP);
	for (note = note_next(catalog, shelf, prefix.text);
	     note && has_prefix(note->key, prefix.text);
	     note = note_next(catalog, shelf, note->key))
		visit(arg, note->key + strlen(prefix.text));
	return 0;
}

static int look_up(const struct catalog *catalog, const char *text, u64 *group,
		   struct error *error)
{
	const struct pool *pool;
	struct spec spec;
	int err = spec_parse(text, NULL, &spec, error);

	err = err   ?:
		      catalog_pool(catalog, spec.pool, spec.namespace, &pool,
				   error);
	*group = err ? 0 : find_group(catalog, pool, &spec);
	return err;
}

int group_for_each_image(const struct catalog *catalog, const char *spec,
			 void (*visit)(void *arg,
				       const struct image_info *info),
			 void *arg, struct error *error)
{
	const struct note *note;
	u64 group;
	const int err = look_up(catalog, spec, &group, error);

	for (note = NULL;
	     (note = next_part(catalog, NOTE_GROUP, group, note));) {
		const struct image *image = image_by_id(catalog, part_id(note));

		if (image && !strcmp(note->value, IS_IN))
			visit(arg, &image->head.info);
	}
	return err;
}

int group_for_each_snapshot(const struct catalog *catalog, const char *spec,
			    void (*visit)(void *arg, const char *name),
			    void *arg, struct error *error)
{
	const struct note *note;
	u64 group;
	const int err = look_up(catalog, spec, &group, error);

	for (note = NULL;
	     (note = next_part(catalog, NOTE_GROUP_SNAP, group, note));)
		visit(arg, note->value);
	return err;
}
