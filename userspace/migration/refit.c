// SPDX-License-Identifier: GPL-2.0
/* The change that saves a migration's note, and may rename or reshape. */
#include <string.h>

#include "image/create.h"
#include "image/features.h"
#include "image/replica.h"
#include "migration/private.h"

struct refitting {
	struct change change;
	struct migration *migration;
	int (*check)(struct migration *migration, struct change *change);
	bool moves, stage, reshapes;
	struct name_claim to;
	const struct pool *pool;
	struct image_options shape;
};

json_object *migration_edit(struct migration *migration)
{
	json_object_put(migration->draft);
	migration->draft = NULL;
	json_object_deep_copy(migration->saved, &migration->draft, NULL);
	return migration->draft;
}

void migration_put(struct migration *migration, struct change *change,
		   struct txn *txn)
{
	const struct shelf shelf =
		image_shelf(change->image->head.info.uuid, NOTE_MIGRATION);
	const struct note *note;

	if (migration->draft) {
		change_set_note(change, txn, shelf, MIGRATION_KEY,
				json_object_to_json_string(migration->draft));
		return;
	}
	for_each_note(note, change->catalog, shelf)
		change_set_note(change, txn, shelf, note->key, NULL);
}

void migration_saved(struct migration *migration)
{
	json_object_put(migration->saved);
	migration->saved = migration->draft;
	migration->draft = NULL;
}

static void reshape(struct image *image, const struct image_options *shape)
{
	image->head.info.layout = shape->layout;
	image->head.info.features = shape->features;
	image->data_pool = shape->data_pool;
	if (!(shape->features & FEATURE_EXCLUSIVE_LOCK))
		image->holder = NULL;
	face_set_size(&image->head, image->head.info.size);
	image_refresh_snapshots(image);
}

static void saved(struct change *change, int err)
{
	struct refitting *refitting =
		container_of(change, struct refitting, change);
	const struct spec *to = &refitting->to.spec;

	if (list_linked(&refitting->to.link))
		list_del(&refitting->to.link);
	if (!err)
		migration_saved(refitting->migration);
	if (!err && refitting->reshapes)
		reshape(change->image, &refitting->shape);
	if (!err && !change->image->migration)
		migration_attach(refitting->migration);
	if (err || !refitting->moves) {
		change_finish(change, err);
		return;
	}
	change->image->is_stage = refitting->stage;
	image_relocate(change->image, refitting->pool, to->namespace,
		       to->image);
	change_finish_announced(change);
}

static bool has_surveyor(const struct face *face)
{
	const struct opener *opener;

	list_for_each_entry(opener, &face->openers, link) {
		if (opener->kind == OPENER_DAEMON && !opener->any_layout)
			return true;
	}
	return false;
}

/* The daemon's own walks count in the objects that they began with. */
static bool is_surveyed(const struct image *image)
{
	const struct face *face;

	list_for_each_entry(face, &image->snapshots, link) {
		if (has_surveyor(face))
			return true;
	}
	return has_surveyor(&image->head);
}

static int plan_shape(struct refitting *refitting, struct image_record *record)
{
	const struct image *image = refitting->change.image;
	const struct image_info *info = &image->head.info;
	int err;

	record->options.layout = refitting->shape.layout;
	record->options.features = refitting->shape.features;
	record->options.data_pool = refitting->shape.data_pool;
	record->storage_order = info->storage.order;
	record->storage_unit = info->storage.stripe_unit;
	record->storage_count = info->storage.stripe_count;
	err = image_options_check(&record->options, refitting->change.error);
	if (!err && !same_layout(&info->layout, &record->options.layout) &&
	    is_surveyed(image))
		return -EAGAIN;
	return err;
}

static int plan_move(struct refitting *refitting, struct image_record *record)
{
	struct change *change = &refitting->change;
	const struct spec *to = &refitting->to.spec;
	int err = catalog_pool(change->catalog, to->pool, to->namespace,
			       &refitting->pool, change->error);

	if (!err &&
	    (spec_id(to) || catalog_peek(change->catalog, to) != change->image))
		err = check_name_free(change->catalog, to, change->error);
	if (err)
		return err;
	claim_take(change->catalog, &refitting->to);
	record->pool = refitting->pool->id;
	record->namespace = to->namespace;
	record->name = to->image;
	record->stage = refitting->stage;
	return 0;
}

static int plan(struct refitting *refitting, struct image_record *record)
{
	struct change *change = &refitting->change;
	int err = change_check_image(change);

	if (err)
		return err;
	refitting->migration->image = change->image;
	*record = image_record(change->image);
	if (refitting->check)
		err = refitting->check(refitting->migration, change);
	if (!err && refitting->reshapes)
		err = plan_shape(refitting, record);
	return err ?: refitting->moves ? plan_move(refitting, record) : 0;
}

static void start(struct change *change)
{
	struct refitting *refitting =
		container_of(change, struct refitting, change);
	struct image_record record;
	struct txn *txn;

	if (change_held_up(change, change->image, plan(refitting, &record)))
		return;
	txn = change_save(change, &record);
	migration_put(refitting->migration, change, txn);
	if (!refitting->migration->saved)
		txn_grows(txn);
	change_commit(change, txn, saved);
}

void migration_save(struct migration *migration, const struct refit *refit,
		    struct error *error, store_done_fn *done, void *arg)
{
	const struct refit none = { 0 };
	struct refitting *refitting =
		change_new(sizeof(*refitting), start, error, done, arg);
	struct change *change = &refitting->change;

	refit = refit ?: &none;
	refitting->migration = migration;
	refitting->check = refit->check;
	refitting->moves = refit->to;
	refitting->stage = refit->stage;
	refitting->reshapes = refit->shape;
	if (refit->shape)
		refitting->shape = *refit->shape;
	if (refit->to)
		change->refusal =
			spec_parse(refit->to, NULL, &refitting->to.spec, error);
	if (refit->spec)
		change_submit(migration->catalog, refit->spec, change);
	else
		change_submit_for(migration->image, change);
}

void migration_end(struct migration *migration, const struct refit *refit)
{
	json_object_put(migration->draft);
	migration->draft = NULL;
	migration_save(migration, refit, &migration->error, migration_step_end,
		       migration);
}

int migration_check_source(struct migration *migration, struct change *change)
{
	const struct image *image = change->image;

	if (image->is_stage || image->head.info.trashed)
		return no_such_image(&change->spec, change->error);
	if (image_check_unmirrored(&image->head.info, change->error))
		return -EBUSY;
	return image_check_not_migrating(&image->head.info, change->error) ?:
		       change_check_unstaged(change);
}
