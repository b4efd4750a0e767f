// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "image/geometry.h"
#include "image/private.h"

struct layer *layer_new(u64 id)
{
	struct layer *layer = xzalloc(sizeof(*layer));

	layer->node = id;
	layer->id = id;
	list_init(&layer->children);
	return layer;
}

void layer_adopt(struct layer *layer, struct image *image)
{
	if (list_linked(&layer->member))
		list_del(&layer->member);
	list_add_tail(&image->layers, &layer->member);
	layer->image = image;
}

void layer_set_parent(struct layer *layer, struct layer *parent)
{
	if (layer->parent)
		list_del(&layer->sibling);
	if (parent)
		list_add_tail(&parent->children, &layer->sibling);
	layer->parent = parent;
}

void layer_free(struct layer *layer)
{
	struct layer *child, *next;

	if (layer->image)
		reap_forget(layer);
	if (layer->face && layer->face->snap)
		snapshot_free(layer->face);
	list_for_each_entry_safe(child, next, &layer->children, sibling)
		layer_set_parent(child, NULL);
	layer_set_parent(layer, NULL);
	list_del(&layer->member);
	free(layer);
}

struct layer_record layer_record(const struct layer *layer)
{
	const struct face *face = layer->face;
	struct layer_record record = {
		.node = layer->node,
		.layer = layer->id,
		.parent = layer->parent ? layer->parent->node : 0,
	};

	memcpy(record.owner, layer->image->head.info.uuid,
	       sizeof(record.owner));
	if (face && face->snap && !face->view) {
		record.name = face->snap;
		record.snap_id = face->info.snap_id;
		record.size = face->info.size;
		record.created = face->info.created;
		record.overlap = face->info.overlap;
		record.group = face->info.group;
		record.group_snap = face->info.group_snap;
		record.protected = face->info.protected;
		record.removed = face->info.removed;
	}
	return record;
}

struct layer *layer_next(const struct layer *layer, const struct layer *top)
{
	struct layer *next =
		list_first(&layer->children, struct layer, sibling);

	for (; !next && layer != top; layer = layer->parent)
		next = list_next((struct layer *)layer,
				 &layer->parent->children, sibling);
	return next;
}

struct layer *layer_successor(const struct layer *layer)
{
	struct layer *child =
		list_first(&layer->children, struct layer, sibling);

	if (!child || child->sibling.next != &layer->children)
		return NULL;
	return child->image == layer->image ? child : NULL;
}

struct layer *oldest_layer(const struct image *image)
{
	struct layer *layer = image->head.layer;

	while (layer->parent && layer->parent->image == image)
		layer = layer->parent;
	return layer;
}

void face_set_size(struct face *face, u64 size)
{
	face->info.size = size;
	face->whole_objects = objects_in_whole_sets(&face->info.layout, size);
}

struct face *snapshot_new(struct layer *layer,
			  const struct layer_record *record)
{
	struct face *face = xzalloc(sizeof(*face));

	face->snap = xstrdup(record->name ?: "");
	face->info = (struct image_info){
		.snap = face->snap,
		.snap_id = record->snap_id,
		.size = record->size,
		.created = record->created,
		.overlap = record->overlap,
		.group = record->group,
		.group_snap = record->group_snap,
		.protected = record->protected,
		.removed = record->removed,
	};
	list_init(&face->openers);
	face->layer = layer;
	layer->face = face;
	return face;
}

static void inherit(struct face *face)
{
	const struct face *head = &face->image->head;
	struct image_info *info = &face->info;

	memcpy(info->store_uuid, head->info.store_uuid,
	       sizeof(info->store_uuid));
	memcpy(info->uuid, head->info.uuid, sizeof(info->uuid));
	for (u32 i = 0; i < sizeof(info->snap_id); i++)
		info->uuid[UUID_STEM + i] ^= (u8)(info->snap_id >> 8 * i);
	info->pool = head->info.pool;
	info->namespace = head->info.namespace;
	info->name = head->info.name;
	info->layout = head->info.layout;
	info->storage = head->info.storage;
	info->placement = head->info.placement;
	info->features = head->info.features;
}

static struct list *name_chain(const struct image *image, const char *name)
{
	const u32 hash = crc32c((uintptr_t)image, name, strlen(name));

	return &image->catalog->snapshot_names[hash % SNAPSHOT_CHAINS];
}

struct face *snapshot_named(const struct image *image, const char *name)
{
	const struct list *chain = name_chain(image, name);
	struct face *face;

	list_for_each_entry(face, chain, named) {
		if (face->image == image && !face->info.removed &&
		    !strcmp(face->snap, name))
			break;
	}
	return face;
}

void snapshot_set_name(struct face *face, const char *name)
{
	char *copy = xstrdup(name); /* it may be the old one */

	free(face->snap);
	face->info.snap = face->snap = copy;
	list_del(&face->named);
	list_add_tail(name_chain(face->image, copy), &face->named);
}

void snapshot_adopt(struct face *face)
{
	face->image = face->layer->image;
	face->image->catalog->nr_snapshots++;
	list_add_tail(&face->image->snapshots, &face->link);
	list_add_tail(name_chain(face->image, face->snap), &face->named);
	inherit(face);
	face_set_size(face, face->info.size);
}

void snapshot_disown(struct face *face)
{
	face->image->catalog->nr_snapshots--;
	face->image->last_found = NULL;
	list_del(&face->link);
	list_del(&face->named);
}

void image_refresh_snapshots(struct image *image)
{
	struct face *face;

	list_for_each_entry(face, &image->snapshots, link)
		inherit(face);
}

void snapshot_free(struct face *face)
{
	if (face->image)
		snapshot_disown(face);
	task_cancel(&face->closed);
	face_close_volume(face);
	face->layer->face = NULL;
	free(face->snap);
	free(face);
}
