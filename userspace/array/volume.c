// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "array/volume.h"

struct restacking {
	struct trip trip;
	struct part *part;
	u32 order;
	size_t count; /* 0 closes */
	u64 layers[];
};

static void restack(struct trip *trip)
{
	const struct restacking *own =
		container_of(trip, struct restacking, trip);
	struct part *part = own->part;

	if (!own->count) {
		volume_close(part->volume);
		free(part);
	} else if (part->volume) {
		volume_restack(part->volume, own->layers, own->count);
	} else {
		part->volume = volume_open(part->member->store, own->order,
					   own->layers, own->count);
	}
	trip_end(trip, 0);
}

static void send_stack(struct array_volume *volume, u32 shard, size_t count)
{
	struct part *part = volume->parts[shard];
	struct restacking *own;

	if (!part)
		return;
	own = xzalloc(sizeof(*own) + count * sizeof(u64));
	own->part = part;
	own->order = volume->order;
	own->count = count;
	for (size_t i = 0; i < count; i++)
		own->layers[i] = shard_layer(volume->layers[i], shard);
	trip_send(&own->trip, part->member, restack, trip_free);
}

static void new_part(struct array_volume *volume, u32 shard)
{
	struct member *member =
		shard_home(volume->array, volume->placement, shard);

	volume->parts[shard] = member ? xzalloc(sizeof(struct part)) : NULL;
	if (member)
		volume->parts[shard]->member = member;
}

static void send_stacks(struct array_volume *volume, size_t count)
{
	for (u32 shard = 0; shard < volume->placement->spread.nr_shards;
	     shard++)
		send_stack(volume, shard, count);
}

void array_volume_push(struct array_volume *volume, u64 layer)
{
	volume->layers =
		xreallocarray(volume->layers, volume->count + 1, sizeof(u64));
	memmove(volume->layers + 1, volume->layers,
		volume->count * sizeof(u64));
	volume->layers[0] = layer;
	send_stacks(volume, ++volume->count);
}

void array_volume_restack(struct array_volume *volume, const u64 *layers,
			  size_t count)
{
	volume->layers = xreallocarray(volume->layers, count, sizeof(u64));
	volume->count = count;
	memcpy(volume->layers, layers, count * sizeof(u64));
	send_stacks(volume, count);
}

struct array_volume *array_volume_open(struct array *array, u64 id, u32 order,
				       const u64 *layers, size_t count)
{
	struct placement *placement = placement_find(array, id);
	const u32 shards = placement->spread.nr_shards;
	struct array_volume *volume =
		xzalloc(sizeof(*volume) + shards * sizeof(struct part *));

	volume->array = array;
	volume->placement = placement;
	volume->order = order;
	list_add_tail(&placement->volumes, &volume->link);
	for (u32 shard = 0; shard < shards; shard++)
		new_part(volume, shard);
	array_volume_restack(volume, layers, count);
	return volume;
}

void array_volume_close(struct array_volume *volume)
{
	send_stacks(volume, 0);
	list_del(&volume->link);
	free(volume->layers);
	free(volume);
}

void volumes_follow(struct placement *placement, u32 shard)
{
	struct array_volume *volume;

	list_for_each_entry(volume, &placement->volumes, link) {
		send_stack(volume, shard, 0);
		new_part(volume, shard);
		send_stack(volume, shard, volume->count);
	}
}
