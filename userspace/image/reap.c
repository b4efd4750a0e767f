// SPDX-License-Identifier: GPL-2.0
/*
 * Taking out layers that nothing needs. All of it follows from the tree, so
 * nothing about it is saved, and after a crash it simply begins again.
 */
#include "image/change.h"
#include "image/remove.h"

struct reaping {
	struct change change;
	struct layer *layer;
};

static void file_under(struct list *list, struct layer *layer)
{
	if (list_linked(&layer->chore))
		list_del(&layer->chore);
	if (list)
		list_add_tail(list, &layer->chore);
}

static void merged(void *arg, int err, u64 survivor)
{
	struct catalog *catalog = arg;
	struct layer *lower = catalog->merging, *upper = layer_successor(lower);

	/* One of the two is about to be freed, or the store has failed. */
	if (err) {
		if (err != -ECANCELED)
			catalog_fail(catalog, err);
		return;
	}
	lower->merged = true;
	(survivor == upper->id ? lower : upper)->empty = true;
	image_reshaped(lower->image);
	layer_restack(upper);
	layer_review(lower);
}

static void merge_next(struct task *task)
{
	struct catalog *catalog =
		container_of(task, struct catalog, merge_task);

	while (!catalog->merging && !catalog->stopping && !catalog->failure &&
	       !list_empty(&catalog->mergeable)) {
		struct layer *lower =
			list_pop(&catalog->mergeable, struct layer, chore);
		const struct layer *upper = layer_successor(lower);
		struct layer_pair pair;

		if (!upper)
			continue;
		pair = (struct layer_pair){
			.lower = lower->id,
			.upper = upper->id,
			.lower_is_root = !lower->parent,
			.upper_is_written = upper == upper->image->head.layer,
		};
		catalog->merging = lower;
		array_merge(catalog->array, lower->image->head.info.placement,
			    &pair, merged, catalog);
	}
}

static void merge_soon(struct catalog *catalog)
{
	catalog->merge_task.run = merge_next;
	sched_defer(catalog->sched, &catalog->merge_task);
}

void reap_forget(struct layer *layer)
{
	struct catalog *catalog = layer->image->catalog;

	file_under(NULL, layer);
	if (catalog->merging &&
	    (catalog->merging == layer || catalog->merging == layer->parent)) {
		array_cancel_merge(catalog->array);
		catalog->merging = NULL;
		merge_soon(catalog);
	}
}

static void reap_soon(struct image *image);

static void taken_out(struct change *change, int err)
{
	struct layer *layer =
		container_of(change, struct reaping, change)->layer;
	struct layer *parent = layer->parent, *upper = layer_successor(layer);

	if (!err) {
		if (upper) {
			upper->id = upper->empty ? layer->id : upper->id;
			upper->empty = false;
			layer_set_parent(upper, parent);
		}
		layer_free(layer);
		if (parent)
			layer_review(parent);
		reap_soon(change->image);
	}
	change_finish(change, err);
}

/* Saves @upper as it is without @lower, with which it has been merged. */
static void put_survivor(struct txn *txn, const struct layer *lower,
			 const struct layer *upper)
{
	const u64 parent = lower->parent ? lower->parent->node : 0;

	if (upper == upper->image->head.layer) {
		struct image_record record = image_record(upper->image);

		record.parent = parent;
		put_image(txn, &record);
	} else {
		struct layer_record record = layer_record(upper);

		record.parent = parent;
		record.layer = upper->empty ? lower->id : upper->id;
		put_layer(txn, &record);
	}
}

static void take_out(struct change *change)
{
	struct image *image = change->image;
	struct layer *layer = NULL;
	struct txn *txn;

	if (image) {
		image->reaping = false;
		layer = list_pop(&image->chores, struct layer, chore);
	}
	if (!layer) {
		change_finish(change, 0);
		return;
	}
	container_of(change, struct reaping, change)->layer = layer;
	txn = txn_begin();
	delete_layer(txn, layer);
	if (layer_successor(layer))
		put_survivor(txn, layer, layer_successor(layer));
	else
		txn_drop_layer(txn, layer->id);
	change_commit(change, txn, taken_out);
}

static void reaped(void *catalog, int err)
{
	((struct catalog *)catalog)->reaping--;
}

/* One layer to a change, so that users' commands get their turns. */
static void reap_soon(struct image *image)
{
	struct catalog *catalog = image->catalog;

	if (image->reaping || catalog->stopping || list_empty(&image->chores))
		return;
	image->reaping = true;
	catalog->reaping++;
	change_submit_for(image, change_new(sizeof(struct reaping), take_out,
					    NULL, reaped, catalog));
}

static bool is_needed(const struct face *face)
{
	const struct layer *child;

	if (!face->info.removed || face->held || !list_empty(&face->openers))
		return true;
	list_for_each_entry(child, &face->layer->children, sibling) {
		if (child->image != face->image)
			return true;
	}
	return false;
}

void layer_review(struct layer *layer)
{
	struct image *image = layer->image;

	image_wake_waiters(image);
	if (layer->face && !is_needed(layer->face))
		snapshot_free(layer->face);
	trash_review(image);
	if (layer->face)
		return;
	if (layer->merged || list_empty(&layer->children)) {
		file_under(&image->chores, layer);
		reap_soon(image);
	} else if (layer_successor(layer) && image->catalog->merging != layer) {
		file_under(&image->catalog->mergeable, layer);
		merge_soon(image->catalog);
	}
}

bool catalog_reaping(const struct catalog *catalog)
{
	return !catalog->failure && !array_merge_held(catalog->array) &&
	       (catalog->reaping || catalog->merging ||
		!list_empty(&catalog->mergeable));
}
