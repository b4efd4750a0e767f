// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/head.h"
#include "image/replica.h"
#include "image/snapshot.h"

static struct head_change *hc_of(struct change *change)
{
	return container_of(change, struct head_change, change);
}

void head_change_end(struct head_change *hc, int err)
{
	struct change *change = &hc->change;

	hc->apply(hc, err);
	if (!err && hc->only_freezes)
		head_push_layer(&change->image->head);
	else if (!err)
		layer_restack(change->image->head.layer);
	thick_follow(change->image);
	image_resume(change->image);
	if (err || !hc->replaced)
		change_finish(change, err);
	else
		change_finish_announced(change);
}

static void committed(struct change *change, int err)
{
	head_change_end(hc_of(change), err);
}

void head_change_plan(struct head_change *hc, struct txn *txn)
{
	hc->record = image_record(hc->change.image);
	hc->plan(hc, txn);
	put_image(txn, &hc->record);
}

static void ready(struct change *change, int err)
{
	struct head_change *hc = hc_of(change);
	struct txn *txn;

	if (hc->ready) {
		hc->ready(hc, err);
	} else if (err) {
		head_change_end(hc, err);
	} else {
		txn = txn_begin();
		head_change_plan(hc, txn);
		change_commit(change, txn, committed);
	}
}

static u64 size_after(const struct head_change *hc)
{
	return (hc->like ?: &hc->change.image->head.info)->size;
}

static void flushed(struct io *io, int err)
{
	struct head_change *hc = container_of(io, struct head_change, flush);
	struct change *change = &hc->change;

	if (err)
		ready(change,
		      fail(change->error, err,
			   "cannot flush the store: %s; see 'urbd health'",
			   strerror(-err)));
	else
		thick_ask(change, size_after(hc), !hc->like, ready);
}

static void drained(struct task *task)
{
	struct head_change *hc =
		container_of(task, struct head_change, change.task);

	hc->flush = (struct io){ .op = IO_FLUSH, .done = flushed };
	array_submit(face_volume(&hc->change.image->head), &hc->flush);
}

static void pause_head(struct change *change, int err)
{
	change->task.run = drained;
	image_pause(change->image, &change->task);
}

void head_change_run(struct head_change *hc)
{
	if (hc->like || hc->at_once)
		pause_head(&hc->change, 0);
	else
		thick_await_room(&hc->change, size_after(hc), pause_head);
}

int check_snapshot_room(const struct change *change, u64 count)
{
	if (change->catalog->nr_snapshots + count <= CATALOG_MAX_SNAPSHOTS)
		return 0;
	return fail(change->error, -EDQUOT,
		    "a store holds at most %d snapshots: remove one",
		    CATALOG_MAX_SNAPSHOTS);
}

static bool is_at_limit(const struct image_info *head)
{
	const struct image_info *info = head;
	u64 count = 0;

	if (head->snap_limit == NO_SNAPSHOT_LIMIT)
		return false;
	while ((info = image_next_snapshot(info, false)))
		count++;
	return count >= head->snap_limit;
}

int head_check_freeze(const struct change *change, const char *name,
		      bool counted)
{
	const struct image *image = change->image;

	if (image_check_whole(&image->head.info, change->error))
		return -EBUSY;
	if (snapshot_named(image, name))
		return fail(change->error, -EEXIST,
			    "snapshot '%s@%s' already exists", image->spec,
			    name);
	if (counted && !is_mirror_name(&image->head.info, name) &&
	    is_at_limit(&image->head.info))
		return fail(
			change->error, -EDQUOT,
			"image '%s' has its limit of %llu snapshots: remove one, or see 'urbd help snap limit set'",
			image->spec, image->head.info.snap_limit);
	if (counted && check_snapshot_room(change, 1))
		return -EDQUOT;
	if (image->untrimmed) /* rule 3 */
		return fail(
			change->error, image->trim_err ?: -EIO,
			"a shrink of '%s' could not finish: %s, then resize it to the size that it has",
			image->spec,
			image->trim_err == -ENOSPC ? "make room in the store" :
						     "see 'urbd scrub'");
	return 0;
}

void head_plan_freeze(struct head_change *hc, struct txn *txn, const char *name,
		      u64 created, bool view)
{
	struct image_record *record = &hc->record;
	struct layer_record *frozen = &hc->frozen;

	*frozen = (struct layer_record){
		.node = record->layer,
		.layer = record->layer,
		.parent = record->parent,
	};
	memcpy(frozen->owner, record->options.uuid, sizeof(frozen->owner));
	if (view || !name)
		put_layer(txn, frozen);
	if (name) {
		frozen->name = name;
		frozen->snap_id = ++record->last_snap;
		frozen->size = record->options.size;
		frozen->created = created;
		frozen->protected = hc->protect;
		frozen->group = hc->group;
		frozen->group_snap = hc->group_snap;
		frozen->overlap = record->overlap;
	}
	if (name && !view) {
		put_layer(txn, frozen);
		txn_grows(txn);
	}
	record->parent = record->layer;
	record->layer = array_new_layer(hc->change.catalog->array);
}

static void set_head(struct image *image, struct layer *layer)
{
	image->head.layer->face = NULL;
	image->head.layer = layer;
	layer->face = &image->head;
	layer_adopt(layer, image);
}

struct layer *head_apply_freeze(struct head_change *hc, bool view)
{
	struct image *image = hc->change.image;
	struct layer *frozen = image->head.layer;

	set_head(image, layer_new(hc->record.layer));
	layer_set_parent(image->head.layer, frozen);
	image->last_snap = hc->record.last_snap;
	if (hc->frozen.name) {
		snapshot_adopt(snapshot_new(frozen, &hc->frozen));
		frozen->face->view = view;
	}
	return frozen;
}

void head_plan_replace(struct head_change *hc, struct txn *txn, u64 id,
		       const struct layer *base, const struct image_info *like)
{
	struct image_record *record = &hc->record;

	txn_drop_layer(txn, record->layer);
	record->layer = id;
	record->parent = base->node;
	record->options.size = like->size;
	record->overlap = like->overlap;
	record->untrimmed = 0;
	record->modified = image_clock(hc->change.image) ?: record->modified;
	hc->replaced = true;
}

void head_apply_replace(struct head_change *hc, struct layer *layer)
{
	struct image *image = hc->change.image;
	struct layer *old = image->head.layer, *below = old->parent;

	set_head(image, layer);
	face_set_size(&image->head, hc->record.options.size);
	image->head.info.overlap = hc->record.overlap;
	image->head.info.lineage = layer->id;
	image->head.info.modified =
		MAX(image->head.info.modified, hc->record.modified);
	image->untrimmed = 0;
	image_reshaped(image);
	layer_free(old);
	layer_review(below);
}

int head_check_rollback(const struct change *change)
{
	const struct face *head = &change->image->head;
	const int err = change_check_unstaged(change) ?:
				face_check_unused(head, change->error);

	return err ?: list_empty(&head->openers) ? 0 : -EAGAIN;
}

static void plan_rollback(struct head_change *hc, struct txn *txn)
{
	head_plan_replace(hc, txn, array_new_layer(hc->change.catalog->array),
			  face_of(hc->like)->layer, hc->like);
}

static void apply_rollback(struct head_change *hc, int err)
{
	struct layer *layer;

	if (err)
		return;
	layer = layer_new(hc->record.layer);
	layer_set_parent(layer, face_of(hc->like)->layer);
	head_apply_replace(hc, layer);
}

void head_aim_rollback(struct head_change *hc, const struct face *face)
{
	hc->like = &face->info;
	hc->plan = plan_rollback;
	hc->apply = apply_rollback;
}
