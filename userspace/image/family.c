// SPDX-License-Identifier: GPL-2.0
#include "image/private.h"
#include "image/replica.h"

struct catalog *image_catalog(const struct image_info *info)
{
	return face_of(info)->image->catalog;
}

struct array *catalog_array(const struct catalog *catalog)
{
	return catalog->array;
}

struct sched *catalog_sched(const struct catalog *catalog)
{
	return catalog->sched;
}

const struct image_info *image_head(const struct image_info *info)
{
	return &face_of(info)->image->head.info;
}

static bool is_listed(const struct face *face, bool all)
{
	return !face->view &&
	       (all || !(face->info.removed || face->info.group ||
			 is_mirror_name(&face->info, face->snap)));
}

const struct image_info *image_next_snapshot(const struct image_info *info,
					     bool all)
{
	struct face *face = face_of(info);
	const struct list *faces = &face->image->snapshots;

	face = face->snap ? list_next(face, faces, link) :
			    list_first(faces, struct face, link);
	while (face && !is_listed(face, all))
		face = list_next(face, faces, link);
	return face ? &face->info : NULL;
}

/* Exports ask for one after the other, so it starts from the last found. */
const struct image_info *image_snapshot_by_id(const struct image_info *info,
					      u64 id)
{
	struct image *image = face_of(info)->image;
	const struct list *all = &image->snapshots;
	struct face *face =
		image->last_found ?: list_first(all, struct face, link);

	while (face && face->info.snap_id > id && face->link.prev != all)
		face = container_of(face->link.prev, struct face, link);
	while (face && face->info.snap_id < id)
		face = list_next(face, all, link);
	image->last_found = face;
	if (!face || face->info.snap_id != id || face->view ||
	    face->info.removed)
		return NULL;
	return &face->info;
}

const struct image_info *image_snapshot_by_name(const struct image_info *info,
						const char *name, bool all)
{
	const struct face *face = snapshot_named(face_of(info)->image, name);

	return face && is_listed(face, all) ? &face->info : NULL;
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

bool image_stack_above(const struct image_info *info,
		       const struct image_info *base, struct image_stack *stack)
{
	const struct layer *const bottom = base ? face_of(base)->layer : NULL;
	const struct layer *const top = face_of(info)->layer;
	const struct layer *end = top;
	bool recent = true;
	size_t room = 1;

	for (; end && end != bottom; end = end->parent)
		room++;
	*stack = (struct image_stack){ .layers = xreallocarray(NULL, room,
							       sizeof(u64)) };
	for (const struct layer *layer = top; layer != end;
	     layer = layer->parent) {
		const bool own = layer->image == face_of(info)->image;

		recent = recent && own &&
			 (layer == top || !layer->face ||
			  !is_listed(layer->face, false));
		if (layer->empty)
			continue;
		stack->layers[stack->count++] = layer->id;
		stack->own += own;
		stack->recent += recent;
	}
	return end;
}

struct image_stack image_stack(const struct image_info *info)
{
	struct image_stack stack;

	image_stack_above(info, NULL, &stack);
	return stack;
}

void image_reshaped(struct image *image)
{
	image->generation = ++image->catalog->generation;
}

u64 image_generation(const struct image_info *info)
{
	const struct image *image = face_of(info)->image;
	u64 latest = 0;

	while (image) {
		latest = MAX(latest, image->generation);
		image = image->target	      ?:
				image->parent ? image->parent->image :
						NULL;
	}
	return latest;
}
