// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/head.h"
#include "image/snapshot.h"

static void announced(struct task *task)
{
	change_finish(container_of(task, struct change, task), 0);
}

static void end(struct change *change, int err)
{
	struct head_change *hc =
		container_of(change, struct head_change, change);

	hc->apply(hc, err);
	if (!err)
		layer_restack(change->image->head.layer);
	image_resume(change->image);
	if (err || !hc->replaced) {
		change_finish(change, err);
		return;
	}
	change->task.run = announced;
	change_announce(change);
}

static void flushed(struct io *io, int err)
{
	struct head_change *hc = container_of(io, struct head_change, flush);
	struct change *change = &hc->change;
	struct txn *txn;

	if (err) {
		end(change,
		    fail(change->error, err,
			 "cannot flush the store: %s; see 'urbd health'",
			 strerror(-err)));
		return;
	}
	txn = txn_begin();
	hc->record = image_record(change->image);
	hc->plan(hc, txn);
	put_image(txn, &hc->record);
	change_commit(change, txn, end);
}

static void drained(struct task *task)
{
	struct head_change *hc =
		container_of(task, struct head_change, change.task);

	hc->flush = (struct io){ .op = IO_FLUSH, .done = flushed };
	array_submit(face_volume(&hc->change.image->head), &hc->flush);
}

void head_change_run(struct head_change *hc)
{
	hc->change.task.run = drained;
	image_pause(hc->change.image, &hc->change.task);
}

int head_check_freeze(const struct change *change, const char *name,
		      bool counted)
{
	const struct image *image = change->image;
	const struct face *face;
	u64 count = 0;

	if (image_check_whole(&image->head.info, change->error))
		return -EBUSY;
	list_for_each_entry(face, &image->snapshots, link) {
		if (!face->info.removed && !strcmp(face->snap, name))
			return fail(change->error, -EEXIST,
				    "snapshot '%s@%s' already exists",
				    image->spec, name);
		count += !face->info.removed && !face->view;
	}
	if (counted && count >= image->head.info.snap_limit)
		return fail(
			change->error, -EDQUOT,
			"image '%s' has its limit of %llu snapshots: remove one, or see 'urbd help snap limit set'",
			image->spec, image->head.info.snap_limit);
	if (counted && change->catalog->nr_snapshots >= CATALOG_MAX_SNAPSHOTS)
		return fail(change->error, -EDQUOT,
			    "a store holds at most %d snapshots: remove one",
			    CATALOG_MAX_SNAPSHOTS);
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
	image->untrimmed = 0;
	image_reshaped(image);
	layer_free(old);
	layer_review(below);
}
