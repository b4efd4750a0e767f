// SPDX-License-Identifier: GPL-2.0
#include "image/change.h"
#include "image/group.h"
#include "image/remove.h"
#include "image/rename.h"
#include "image/replica.h"

static void removed(struct change *change, int err)
{
	change->image->hidden = !err;
	if (err)
		flatten_continue(change->image);
	change_finish(change, err);
}

static int check_snapshot(const struct face *face, struct error *error)
{
	const char *spec = face->image->spec;

	if (face->info.removed)
		return 0;
	if (face->info.group)
		return fail(
			error, -ENOTEMPTY,
			"image '%s' has snapshots of a group: remove them first, with 'urbd group snap rm'; 'urbd snap ls --all' names them",
			spec);
	if (face->view)
		return fail(
			error, -EBUSY,
			"image '%s' is being exported or copied: wait for that to end",
			spec);
	return fail(
		error, -ENOTEMPTY,
		"'%s': the image has snapshots: remove them first, with 'urbd snap purge'",
		spec);
}

/*
 * A client that has gone, the daemon's own work, a dropped stage and a clone on
 * its way out of the trash are only waited for, which sets @busy.
 */
static int check_layer(const struct layer *layer, bool *busy,
		       struct error *error)
{
	const struct layer *child;

	*busy |= layer->face && !list_empty(&layer->face->openers);
	list_for_each_entry(child, &layer->children, sibling) {
		if (child->image == layer->image)
			continue;
		if (!child->image->doomed &&
		    !(child->image->hidden && child->image->head.info.trashed))
			return fail(
				error, -ENOTEMPTY,
				"the removed snapshots of '%s' have linked clones, such as '%s': flatten or remove them first",
				layer->image->spec, child->image->spec);
		*busy = true;
	}
	return 0;
}

static int check_unneeded(const struct change *change, bool aborting)
{
	const struct face *face;
	int err = change_check_image(change);

	if (err)
		return err;
	if (change->image->is_stage)
		return fail(change->error, -EBUSY,
			    "a stage ends with its connection");
	if (!aborting)
		err = image_check_not_migrating(&change->image->head.info,
						change->error);
	err = err   ?:
		      image_check_unmirrored(&change->image->head.info,
					     change->error);
	list_for_each_entry(face, &change->image->snapshots, link)
		err = err ?: check_snapshot(face, change->error);
	if (!aborting)
		err = err ?: change_check_unstaged(change);
	if (!err && image_group(&change->image->head.info))
		err = fail(
			change->error, -EMLINK,
			"image '%s' belongs to the group '%s': use 'urbd group image rm' first",
			change->image->spec,
			image_group(&change->image->head.info));
	err = err ?: change_check_unlocked(change);
	return err ?: face_check_unused(&change->image->head, change->error);
}

void image_drop_layers(struct image *image, struct txn *txn)
{
	const struct layer *layer;

	flatten_free(image);
	if (image->filling)
		txn_drop_layer(txn, image->filling);
	list_for_each_entry(layer, &image->layers, member) {
		if (layer->face)
			face_close_volume(layer->face);
		if (layer != image->head.layer)
			delete_layer(txn, layer);
		txn_drop_layer(txn, layer->id);
	}
}

static void commit_removal(struct change *change)
{
	struct txn *txn = txn_begin();
	struct image *image = change->image;

	image_drop_layers(image, txn);
	delete_image(change, txn, image);
	change_commit(change, txn, removed);
}

static void remove_unless(struct change *change, int err)
{
	struct image *image = change->image;
	const struct layer *layer;
	bool busy = false;

	if (!image) {
		change_finish(change, err);
		return;
	}
	list_for_each_entry(layer, &image->layers, member)
		err = err ?: check_layer(layer, &busy, change->error);
	err = err ?: change_check_catalog(change);
	if (err && image->hidden)
		flatten_continue(image);
	image->hidden = !err;
	if (!change_held_up(change, image, !err && busy ? -EAGAIN : err))
		commit_removal(change);
}

static void start(struct change *change)
{
	if (change->image && change->image->head.info.trashed)
		change_finish(
			change,
			fail(change->error, -ENOENT,
			     "the image is in the trash: use 'urbd trash rm'"));
	else
		remove_unless(change, check_unneeded(change, false));
}

void image_remove(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg)
{
	change_submit(
		catalog, spec,
		change_new(sizeof(struct change), start, error, done, arg));
}

int change_check_removable(const struct change *change)
{
	return check_unneeded(change, true);
}

void change_remove_image(struct change *change, int err)
{
	remove_unless(change, err ?: change_check_removable(change));
}

int change_check_unneeded(const struct change *change)
{
	return check_unneeded(change, false);
}

static bool has_outlived_clones(const struct image *image)
{
	return trash_awaits_clones(&image->head.info) &&
	       list_empty(&image->snapshots);
}

/* Once it is hidden, it has only been waiting for its last readers. */
static void start_following_clones(struct change *change)
{
	const struct image *image = change->image;

	if (image && (image->hidden || has_outlived_clones(image)))
		remove_unless(change, check_unneeded(change, false));
	else
		change_finish(change, 0);
}

void trash_review(struct image *image)
{
	if (has_outlived_clones(image) && !image->hidden &&
	    !image->catalog->stopping)
		change_submit_for(image, change_new(sizeof(struct change),
						    start_following_clones,
						    NULL, NULL, NULL));
}

struct emptying {
	struct change change;
	u64 now;
};

static void start_emptying(struct change *change)
{
	const u64 now = container_of(change, struct emptying, change)->now;
	int err = change_check_trashed(change);

	if (!err && change->image->head.info.expires > now)
		err = fail(
			change->error, -EPERM,
			"image '%s' is protected. Deferment time has not expired: 'urbd trash ls -l' says when it will, and --force removes it anyway",
			change->image->name);
	remove_unless(change, err ?: check_unneeded(change, false));
}

void trash_remove(struct catalog *catalog, const char *spec, u64 now,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct emptying *emptying =
		change_new(sizeof(*emptying), start_emptying, error, done, arg);

	emptying->now = now;
	change_submit(catalog, spec, &emptying->change);
}

static void start_discarding(struct change *change)
{
	remove_unless(change, 0);
}

void image_discard_stage(struct image *image)
{
	image->doomed = true;
	if (image->target)
		image->target->stage = NULL;
	image->target = NULL;
	change_submit_for(image,
			  change_new(sizeof(struct change), start_discarding,
				     NULL, NULL, NULL));
}
