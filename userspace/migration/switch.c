// SPDX-License-Identifier: GPL-2.0
/* The commits that turn a local image into a proxy, and a proxy into one. */
#include <string.h>

#include "image/cached.h"
#include "image/group.h"
#include "image/head.h"
#include "image/proxy.h"
#include "migration/shuttle.h"

struct holding {
	struct change change;
	struct io flush;
};

static void flushed(struct io *io, int err)
{
	struct change *change =
		&container_of(io, struct holding, flush)->change;

	if (err)
		fail(change->error, err, "cannot flush '%s': %s",
		     change->image->spec, strerror(-err));
	change_finish(change, err);
}

static void drained(struct task *task)
{
	struct holding *holding =
		container_of(task, struct holding, change.task);
	struct face *head = &holding->change.image->head;

	holding->flush = (struct io){ .op = IO_FLUSH, .done = flushed };
	face_submit(head, &holding->flush);
}

static void start_holding(struct change *change)
{
	change->task.run = drained;
	face_drain(&change->image->head, &change->task);
}

void hold_writes(struct migration *migration, struct error *error,
		 store_done_fn *done, void *arg)
{
	migration->image->writes_held = true;
	change_submit_for(migration->image,
			  change_new(sizeof(struct holding), start_holding,
				     error, done, arg));
}

int check_uncached(const struct image *image, struct error *error)
{
	if (!cached_find(image->catalog,
			 json_get_string(proxy_whereabouts(&image->head.info),
					 "identity")))
		return 0;
	return fail(
		error, -EBUSY,
		"'%s' has a persistent cache: run 'urbd persistent-cache disable' first",
		proxy_address(&image->head.info));
}

static bool is_in_group(const struct image *image)
{
	const struct face *face;

	list_for_each_entry(face, &image->snapshots, link) {
		if (face->info.group && !face->info.removed)
			return true;
	}
	return image_group(&image->head.info);
}

int check_may_leave(const struct image *image, struct error *error)
{
	const struct layer *layer, *child;

	list_for_each_entry(layer, &image->layers, member) {
		list_for_each_entry(child, &layer->children, sibling) {
			if (child->image != image)
				return fail(
					error, -EBUSY,
					"'%s' is a clone of '%s', and cannot follow it to Ceph: flatten or remove it first",
					child->image->spec, image->spec);
		}
	}
	if (is_in_group(image))
		return fail(
			error, -EBUSY,
			"'%s' is in a group, or has a group's snapshots, which cannot follow it to Ceph: remove them first",
			image->spec);
	if (image_has_notes(image, NOTE_LOCK))
		return fail(
			error, -EBUSY,
			"'%s' has a lock, which cannot follow it to Ceph: see 'urbd lock ls'",
			image->spec);
	if (image->filling)
		return fail(error, -EBUSY,
			    "'%s' is being flattened: wait for that to end",
			    image->spec);
	return 0;
}

/* Clients may stay on the head. */
static int check_unread(const struct image *image, struct error *error)
{
	const struct opener *opener;
	const struct face *face;
	bool read = false;

	list_for_each_entry(face, &image->snapshots, link) {
		if (!face->view && face_check_unused(face, error))
			return -EBUSY;
		read |= !list_empty(&face->openers) ||
			(face->view && !face->info.removed);
	}
	list_for_each_entry(opener, &image->head.openers, link)
		read |= opener->kind == OPENER_DAEMON;
	if (!read)
		return 0;
	return fail(
		error, -EBUSY,
		"'%s' is being exported, compared or scrubbed: commit again when that has ended",
		image->spec);
}

struct switching {
	struct head_change hc;
	struct migration *migration;
	const struct shuttle *shuttle; /* on the way out */
	struct stage_name name;
	struct change *on_copy; /* has the turn of the copy */
};

static struct switching *switching_of(struct head_change *hc)
{
	return container_of(hc, struct switching, hc);
}

static struct shelf remote_shelf(const struct image *image)
{
	return image_shelf(image->head.info.uuid, NOTE_REMOTE);
}

static struct shelf metadata_shelf(const struct image *image)
{
	return image_shelf(image->head.info.uuid, NOTE_METADATA);
}

static void set_storage(struct image_record *record,
			const struct urbd_layout *storage)
{
	record->storage_order = storage->order;
	record->storage_unit = storage->stripe_unit;
	record->storage_count = storage->stripe_count;
}

/* Gives the head @layer, and frees all the others that the image had. */
static void replace_layers(struct head_change *hc, struct layer *layer)
{
	struct image *image = hc->change.image;
	struct layer *below = oldest_layer(image)->parent, *old, *next;
	struct image_info *info = &image->head.info;

	/* A client that came during the commit has opened the old one again. */
	face_close_volume(&image->head);
	list_for_each_entry_safe(old, next, &image->layers, member)
		layer_free(old);
	image->head.layer = layer;
	layer->face = &image->head;
	layer_adopt(layer, image);
	image->parent = NULL;
	image->untrimmed = 0;
	image->last_snap = hc->record.last_snap;
	info->storage = record_storage(&hc->record);
	image_set_placement(image, hc->record.placement);
	info->overlap = 0;
	info->lineage = layer->id;
	image_reshaped(image);
	image_follow_config(image);
	/* Devices learn their new name, and may need their I/O to end first. */
	hc->replaced = true;
	image->writes_held = false;
	if (below)
		layer_review(below);
}

static void plan_outward(struct head_change *hc, struct txn *txn)
{
	struct migration *migration = switching_of(hc)->migration;
	struct image *image = hc->change.image;
	const struct urbd_layout storage =
		linear_layout(image->head.info.layout.order);
	const struct note *note;

	image_drop_layers(image, txn);
	for_each_note(note, image->catalog, metadata_shelf(image))
		change_set_note(&hc->change, txn, note->shelf, note->key, NULL);
	hc->record.layer = array_new_layer(image->catalog->array);
	hc->record.placement = hc->record.layer;
	placement_choose(image->catalog, &hc->record);
	hc->record.parent = 0;
	hc->record.overlap = 0;
	hc->record.untrimmed = 0;
	hc->record.options.thick = false;
	hc->record.stage = true;
	hc->record.name = switching_of(hc)->name.text;
	set_storage(&hc->record, &storage);
	change_set_note(&hc->change, txn, remote_shelf(image), PROXY_KEY,
			json_object_to_json_string(
				json_get(migration->saved, "remote")));
	change_set_note(&hc->change, txn, remote_shelf(image), ORIGIN_KEY,
			NULL);
	json_set_bool(migration_edit(migration), "switched", true);
	migration_put(migration, &hc->change, txn);
}

static void apply_outward(struct head_change *hc, int err)
{
	struct image *image = hc->change.image;

	image->hidden = false;
	if (!err) {
		migration_saved(switching_of(hc)->migration);
		replace_layers(hc, layer_new(hc->record.layer));
		image->head.info.thick = false;
		image->is_stage = true;
		image_relocate(image, pool_by_id(image->catalog, image->pool),
			       image->namespace, hc->record.name);
		proxy_attach(image);
	} else if (hc->record.placement) {
		/* One that nobody holds would keep its stores from leaving. */
		array_hold(image->catalog->array, hc->record.placement);
		array_release(image->catalog->array, hc->record.placement);
	}
}

int check_may_switch(const struct migration *migration, struct error *error)
{
	json_object *remote = json_get(migration->saved, "remote");

	if (proxy_find(migration->catalog, json_get_string(remote, "identity")))
		return fail(
			error, -EBUSY,
			"the unfinished copy '%s' is mapped here: unmap it first",
			json_get_string(remote, "address"));
	return check_may_leave(migration->image, error);
}

static bool has_same_snapshots(const struct shuttle *shuttle)
{
	const struct image_info *info = &shuttle->migration->image->head.info;

	for (size_t i = 0; i < shuttle->nr_snaps; i++) {
		const struct remote_snap *snap = &shuttle->snaps[i];

		if (is_mark(shuttle->migration, snap->name))
			continue;
		do
			info = image_next_snapshot(info, false);
		while (info && is_mark(shuttle->migration, info->snap));
		if (!info || info->snap_id != snap->id ||
		    info->protected != snap->protected ||
		    strcmp(info->snap, snap->name) != 0)
			return false;
	}
	while ((info = image_next_snapshot(info, false))) {
		if (!is_mark(shuttle->migration, info->snap))
			return false;
	}
	return true;
}

static bool has_same_metadata(const struct shuttle *shuttle)
{
	const struct image *image = shuttle->migration->image;
	const struct note *note;
	int count = 0;

	for_each_note(note, image->catalog, metadata_shelf(image)) {
		const char *sent =
			json_get_string(shuttle->metadata, note->key);

		if (!sent || strcmp(sent, note->value) != 0)
			return false;
		count++;
	}
	return count == json_object_object_length(shuttle->metadata);
}

static void start_outward(struct change *change)
{
	struct switching *switching =
		container_of(change, struct switching, hc.change);
	struct image *image = change->image;
	int err = check_may_switch(switching->migration, change->error) ?:
			  check_unread(image, change->error);

	if (!err && !(has_same_snapshots(switching->shuttle) &&
		      has_same_metadata(switching->shuttle)))
		err = -EAGAIN;
	if (change_held_up(change, NULL, err))
		return;
	/* Nobody may open or clone a snapshot that is about to go. */
	image->hidden = true;
	switching->hc.like = &image->head.info;
	switching->hc.plan = plan_outward;
	switching->hc.apply = apply_outward;
	head_change_run(&switching->hc);
}

void switch_outward(struct shuttle *shuttle)
{
	struct switching *switching =
		change_new(sizeof(*switching), start_outward, &shuttle->error,
			   shuttle_resume, shuttle);

	switching->migration = shuttle->migration;
	switching->shuttle = shuttle;
	switching->name = stage_name();
	change_submit_for(shuttle->migration->image, &switching->hc.change);
}

static void plan_inward(struct head_change *hc, struct txn *txn)
{
	struct migration *migration = switching_of(hc)->migration;
	struct image *image = hc->change.image;
	struct image *copy = switching_of(hc)->on_copy->image;
	const struct image_record from = image_record(copy);
	const struct layer *layer;
	const struct note *note;

	for_each_note(note, image->catalog, metadata_shelf(copy)) {
		if (!note_find(image->catalog, metadata_shelf(image),
			       note->key))
			change_set_note(&hc->change, txn, metadata_shelf(image),
					note->key, note->value);
	}
	image_drop_layers(image, txn);
	face_close_volume(&copy->head);
	delete_image(&hc->change, txn, copy);
	list_for_each_entry(layer, &copy->layers, member) {
		struct layer_record record = layer_record(layer);

		memcpy(record.owner, image->head.info.uuid,
		       sizeof(record.owner));
		if (layer != copy->head.layer)
			put_layer(txn, &record);
	}
	hc->record.layer = from.layer;
	hc->record.parent = from.parent;
	hc->record.placement = from.placement;
	hc->record.last_snap = MAX(hc->record.last_snap, from.last_snap);
	set_storage(&hc->record, &copy->head.info.storage);
	change_set_note(&hc->change, txn, remote_shelf(image), PROXY_KEY, NULL);
	change_set_note(&hc->change, txn, remote_shelf(image), ORIGIN_KEY,
			json_get_string(json_get(migration->saved, "remote"),
					"identity"));
	json_set_bool(migration_edit(migration), "switched", true);
	migration_put(migration, &hc->change, txn);
}

static void take_history(struct image *image, struct image *copy)
{
	struct layer *layer;
	struct face *face;

	while ((layer = list_first(&copy->layers, struct layer, member)))
		layer_adopt(layer, image);
	while ((face = list_first(&copy->snapshots, struct face, link))) {
		snapshot_disown(face);
		snapshot_adopt(face);
	}
	copy->head.layer = NULL;
	image_refresh_snapshots(image);
	list_for_each_entry(layer, &image->layers, member)
		layer_review(layer);
}

static void apply_inward(struct head_change *hc, int err)
{
	struct image *image = hc->change.image;
	struct image *copy = switching_of(hc)->on_copy->image;

	if (!err) {
		migration_saved(switching_of(hc)->migration);
		proxy_detach(image);
		replace_layers(hc, copy->head.layer);
		take_history(image, copy);
	}
}

static void start_inward(struct change *change)
{
	struct switching *switching =
		container_of(change, struct switching, hc.change);
	const struct image *image = change->image;
	int err = check_uncached(image, change->error);

	if (!err &&
	    switching->on_copy->image->head.info.size != image->head.info.size)
		err = fail(
			change->error, -ESTALE,
			"'%s' was resized in Ceph: abort the migration, and prepare it again",
			proxy_address(&image->head.info));
	if (change_held_up(change, NULL, err))
		return;
	switching->hc.plan = plan_inward;
	switching->hc.apply = apply_inward;
	head_change_run(&switching->hc);
}

struct handover {
	struct change change;
	struct migration *migration;
};

static void handed_over(void *arg, int err)
{
	struct change *change = arg;

	change->image->hidden = !err;
	change_finish(change, err);
}

/* Nothing that has a proxy's turn waits for a copy's. */
static void start_handover(struct change *change)
{
	struct migration *migration =
		container_of(change, struct handover, change)->migration;
	struct switching *switching;

	if (change_held_up(change, NULL,
			   change_check_image(change) ?:
				   check_unread(change->image, change->error)))
		return;
	change->image->hidden = true;
	switching = change_new(sizeof(*switching), start_inward, change->error,
			       handed_over, change);
	switching->migration = migration;
	switching->on_copy = change;
	change_submit_for(migration->image, &switching->hc.change);
}

void switch_inward(struct shuttle *shuttle)
{
	struct migration *migration = shuttle->migration;
	struct handover *handover =
		change_new(sizeof(*handover), start_handover, &shuttle->error,
			   shuttle_resume, shuttle);

	handover->migration = migration;
	change_submit(migration->catalog,
		      json_get_string(migration->saved, "copy"),
		      &handover->change);
}
