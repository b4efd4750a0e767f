// SPDX-License-Identifier: GPL-2.0
/*
 * The volumes of heads and snapshots. One costs as much as its stack is deep,
 * so it is opened by the first request, and idle ones are closed when all
 * together have too many layers.
 */
#include <stdlib.h>

#include "image/private.h"

static bool is_idle(const struct face *face)
{
	return list_empty(&face->openers) && !face->detour &&
	       !face->image->changing && !face->image->migration;
}

static void close_idle(struct task *task)
{
	struct volumes *volumes = container_of(task, struct volumes, trim);
	struct face *face, *next;

	list_for_each_entry_safe(face, next, &volumes->faces, stacked) {
		if (volumes->layers <= KEPT_LAYERS)
			break;
		if (is_idle(face))
			face_close_volume(face);
	}
}

void volumes_init(struct volumes *volumes)
{
	list_init(&volumes->faces);
	volumes->trim.run = close_idle;
}

void volumes_review(struct catalog *catalog)
{
	if (catalog->volumes.layers > KEPT_LAYERS)
		sched_defer(catalog->sched, &catalog->volumes.trim);
}

static void set_depth(struct face *face, size_t depth)
{
	face->image->catalog->volumes.layers += depth - face->depth;
	face->depth = depth;
}

struct array_volume *face_volume(struct face *face)
{
	struct catalog *catalog = face->image->catalog;
	struct image_stack stack;

	if (face->volume)
		return face->volume;
	stack = image_stack(&face->info);
	face->volume = array_volume_open(catalog->array, face->info.placement,
					 face->info.storage.order, stack.layers,
					 stack.count);
	free(stack.layers);
	list_add_tail(&catalog->volumes.faces, &face->stacked);
	set_depth(face, stack.count);
	volumes_review(catalog);
	return face->volume;
}

void face_close_volume(struct face *face)
{
	if (!face->volume)
		return;
	array_volume_close(face->volume);
	face->volume = NULL;
	list_del(&face->stacked);
	set_depth(face, 0);
}

void head_push_layer(struct face *head)
{
	if (!head->volume)
		return;
	array_volume_push(head->volume, head->layer->id);
	set_depth(head, head->depth + 1);
}

void layer_restack(struct layer *top)
{
	for (struct layer *layer = top; layer; layer = layer_next(layer, top)) {
		struct image_stack stack;

		if (!layer->face || !layer->face->volume)
			continue;
		stack = image_stack(&layer->face->info);
		array_volume_restack(layer->face->volume, stack.layers,
				     stack.count);
		set_depth(layer->face, stack.count);
		free(stack.layers);
	}
}
