// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "image/chore.h"
#include "image/comparison.h"
#include "image/geometry.h"
#include "image/regroup.h"

enum side {
	TO,
	FROM,
};

bool image_has_own_objects(const struct image_info *info)
{
	const struct urbd_layout *own = &info->layout, *kept = &info->storage;

	return own->order == kept->order &&
	       own->stripe_count == kept->stripe_count &&
	       urbd_stripe_unit(own) == urbd_stripe_unit(kept);
}

static size_t shared_layers(const struct image_stack *a,
			    const struct image_stack *b)
{
	size_t count = 0;

	while (count < MIN(a->count, b->count) &&
	       a->layers[a->count - 1 - count] ==
		       b->layers[b->count - 1 - count])
		count++;
	return count;
}

static void drop_stacks(struct comparison *comparison)
{
	free(comparison->stacks[TO].layers);
	free(comparison->stacks[FROM].layers);
	memset(comparison->stacks, 0, sizeof(comparison->stacks));
}

static void aim(struct comparison *comparison)
{
	struct image_stack *to = &comparison->stacks[TO];
	struct image_stack *from = &comparison->stacks[FROM];
	struct layer_scan *scan = &comparison->scan;
	size_t shared = 0;

	drop_stacks(comparison);
	comparison->generation = image_generation(comparison->to);
	/* Only what another branch changed is decided by the shared layers. */
	if (image_stack_above(comparison->to, comparison->from, to)) {
		*from = (struct image_stack){ 0 };
	} else if (comparison->from) {
		*from = image_stack(comparison->from);
		shared = shared_layers(to, from);
	} else if (comparison->without_parent) {
		shared = to->count - to->own;
	}
	scan->layers = to->layers;
	scan->count = to->count;
	scan->depth = to->count - shared;
	scan->others = from->layers;
	scan->nr_others = comparison->from ? from->count - shared : 0;
	scan->objects = comparison->objects;
	comparison->from_nothing = !comparison->from && !shared;
}

u64 objects_hiding_parent(const struct image_info *info)
{
	return image_parent(info) ? objects_in(&info->layout, info->overlap) :
				    0;
}

static void deliver(struct comparison *comparison, int err)
{
	const u64 hiding =
		comparison->objects ? objects_hiding_parent(comparison->to) : 0;
	struct layer_scan *scan = &comparison->scan;

	for (size_t i = 0; i < scan->nr_words; i++) {
		struct scan_word *word = &scan->words[i];

		if (comparison->from_nothing)
			word->changed = word->present;
		else if (word->first < hiding)
			word->present |=
				word->changed &
				~0ULL >> (64 - MIN(hiding - word->first, 64));
	}
	comparison->done(comparison, err);
}

static void scanned(void *arg, int err)
{
	struct comparison *comparison = arg;

	if (err) {
		deliver(comparison,
			index_failure(comparison->to, err, comparison->error));
	} else if (comparison->generation == image_generation(comparison->to)) {
		deliver(comparison, 0);
	} else {
		/* Layers that were scanned may have lost their contents. */
		comparison->scan.next = comparison->start;
		comparison_step(comparison);
	}
}

/* A clone's objects that are not the store's follow from its blocks. */
struct regrouping {
	struct comparison blocks;
	struct comparison *objects;
	struct regroup regroup;
};

static void blocks_scanned(struct comparison *blocks, int err)
{
	struct regrouping *regrouping =
		container_of(blocks, struct regrouping, blocks);
	struct comparison *objects = regrouping->objects;

	objects->from_nothing = blocks->from_nothing;
	objects->scan.nr_words = 0;
	if (!err)
		regroup_add(&regrouping->regroup, &blocks->scan,
			    &objects->scan);
	deliver(objects, err);
}

static struct comparison *blocks_for(struct comparison *objects)
{
	struct regrouping *regrouping = objects->regrouping;

	if (!regrouping) {
		regrouping = objects->regrouping = xzalloc(sizeof(*regrouping));
		regrouping->objects = objects;
		regrouping->blocks.to = objects->to;
		regrouping->blocks.from = objects->from;
		regrouping->blocks.without_parent = objects->without_parent;
		regrouping->blocks.done = blocks_scanned;
		regrouping->blocks.error = objects->error;
	}
	if (!regrouping->regroup.under_way)
		regroup_begin(&regrouping->regroup, objects->to, &objects->scan,
			      &regrouping->blocks.scan);
	return &regrouping->blocks;
}

void comparison_step(struct comparison *comparison)
{
	if (comparison->objects && !image_has_own_objects(comparison->to))
		comparison = blocks_for(comparison);
	aim(comparison);
	comparison->start = comparison->scan.next;
	array_scan(image_array(comparison->to), comparison->to->placement,
		   &comparison->scan, scanned, comparison);
}

void comparison_release(struct comparison *comparison)
{
	drop_stacks(comparison);
	if (comparison->regrouping)
		drop_stacks(&comparison->regrouping->blocks);
	free(comparison->regrouping);
	comparison->regrouping = NULL;
}
