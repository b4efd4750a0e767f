// SPDX-License-Identifier: GPL-2.0
#include "image/private.h"

struct catalog *image_catalog(const struct image_info *info)
{
	return face_of(info)->image->catalog;
}

struct store *catalog_store(const struct catalog *catalog)
{
	return catalog->store;
}

struct sched *catalog_sched(const struct catalog *catalog)
{
	return catalog->sched;
}

const struct image_info *image_head(const struct image_info *info)
{
	return &face_of(info)->image->head.info;
}

static bool is_listed(const struct face *face, bool removed)
{
	return !face->view && (removed || !face->info.removed);
}

const struct image_info *image_next_snapshot(const struct image_info *info,
					     bool removed)
{
	struct face *face = face_of(info);
	const struct list *all = &face->image->snapshots;

	face = face->snap ? list_next(face, all, link) :
			    list_first(all, struct face, link);
	while (face && !is_listed(face, removed))
		face = list_next(face, all, link);
	return face ? &face->info : NULL;
}

const struct image_info *image_parent(const struct image_info *info)
{
	const struct face *parent = face_of(info)->image->parent;

	return parent ? &parent->info : NULL;
}

void image_for_each_child(const struct image_info *info,
			  void (*visit)(void *arg,
					const struct image_info *child),
			  void *arg)
{
	const struct layer *layer = face_of(info)->layer, *child;

	list_for_each_entry(child, &layer->children, sibling) {
		const struct image *image = child->image;

		if (image != layer->image && !image->hidden && !image->is_stage)
			visit(arg, &image->head.info);
	}
}

struct image_stack image_stack(const struct image_info *info)
{
	const struct layer *const top = face_of(info)->layer;
	struct image_stack stack = { 0 };
	bool recent = true;
	size_t room = 0;

	for (const struct layer *layer = top; layer; layer = layer->parent)
		room++;
	stack.layers = xreallocarray(NULL, room, sizeof(*stack.layers));
	for (const struct layer *layer = top; layer; layer = layer->parent) {
		const bool own = layer->image == face_of(info)->image;

		recent &= own && (layer == top || !layer->face ||
				  !is_listed(layer->face, false));
		if (layer->empty)
			continue;
		stack.layers[stack.count++] = layer->id;
		stack.own += own;
		stack.recent += recent;
	}
	return stack;
}
