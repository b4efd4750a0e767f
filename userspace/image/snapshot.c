// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/head.h"
#include "image/replica.h"
#include "image/snapshot.h"

struct taking {
	struct head_change hc;
	u64 created;
	bool view;
};

static void plan_taking(struct head_change *hc, struct txn *txn)
{
	const struct taking *taking = container_of(hc, struct taking, hc);

	head_plan_freeze(hc, txn, hc->change.spec.snap, taking->created,
			 taking->view);
}

static void apply_taking(struct head_change *hc, int err)
{
	if (!err)
		head_apply_freeze(hc,
				  container_of(hc, struct taking, hc)->view);
}

static void take(struct change *change)
{
	struct taking *taking = container_of(change, struct taking, hc.change);
	int err = change_check_image(change);

	if (!err && change->image->is_stage &&
	    (taking->view || change->image->target))
		err = fail(change->error, -EINVAL,
			   "this stage cannot be frozen");
	err = err   ?:
		      image_check_own_name(&change->image->head.info,
					   change->spec.snap, change->error);
	err = err   ?:
		      head_check_freeze(change, change->spec.snap,
					!taking->view);
	if (change_held_up(change, NULL, err))
		return;
	taking->hc.only_freezes = true;
	taking->hc.plan = plan_taking;
	taking->hc.apply = apply_taking;
	head_change_run(&taking->hc);
}

void snapshot_create(struct catalog *catalog, const char *spec, u64 created,
		     struct error *error, store_done_fn *done, void *arg)
{
	struct taking *taking =
		change_new(sizeof(*taking), take, error, done, arg);

	taking->created = created;
	change_submit_snap(catalog, spec, &taking->hc.change);
}

void view_create(struct catalog *catalog, const char *spec, struct error *error,
		 store_done_fn *done, void *arg)
{
	struct taking *taking =
		change_new(sizeof(*taking), take, error, done, arg);

	taking->view = true;
	change_submit_snap(catalog, spec, &taking->hc.change);
}

void view_drop(struct catalog *catalog, const char *spec)
{
	struct error error;
	struct face *face;

	if (!catalog_lookup(catalog, spec, &face, &error) && face->view) {
		face->info.removed = true;
		layer_review(face->layer);
	}
}

static void roll_back(struct change *change)
{
	struct head_change *hc =
		container_of(change, struct head_change, change);
	struct face *face;
	const int err = change_snapshot(change, &face);

	if (change_held_up(change, change->image,
			   err ?: head_check_rollback(change)))
		return;
	head_aim_rollback(hc, face);
	head_change_run(hc);
}

void snapshot_rollback(struct catalog *catalog, const char *spec,
		       struct error *error, store_done_fn *done, void *arg)
{
	change_submit_snap(catalog, spec,
			   change_new(sizeof(struct head_change), roll_back,
				      error, done, arg));
}

/* A change to one snapshot's record. */
struct amendment {
	struct change change;
	struct face *face;
	struct layer_record record;
	char name[NAME_MAX_BYTES + 1];
	bool protect;
	bool forced;
};

static void amended(struct change *change, int err)
{
	struct amendment *amendment =
		container_of(change, struct amendment, change);
	struct face *face = amendment->face;

	if (!err) {
		snapshot_set_name(face, amendment->record.name);
		face->info.protected = amendment->record.protected;
	}
	face->info.removed = !err && amendment->record.removed;
	face->held = false;
	layer_review(face->layer);
	if (!err && *amendment->name)
		change_finish_announced(change);
	else
		change_finish(change, err);
}

static int check_users_own(const struct amendment *amendment)
{
	const struct image_info *info = &amendment->face->info;
	struct error *error = amendment->change.error;

	/* It may be held for a site that will never come back. */
	if (amendment->forced && !info->group &&
	    info != last_mirror_snapshot(info))
		return 0;
	if (!info->group)
		return image_check_own_name(info, info->snap, error) ?:
			       image_check_own_name(info, amendment->name,
						    error);
	return fail(error, -EINVAL,
		    "this snapshot is a group's: see 'urbd help group snap'");
}

static void amend(struct change *change,
		  int (*edit)(struct amendment *amendment))
{
	struct amendment *amendment =
		container_of(change, struct amendment, change);
	struct txn *txn;

	if (change_held_up(change, NULL,
			   change_snapshot(change, &amendment->face)))
		return;
	amendment->record = layer_record(amendment->face->layer);
	if (change_held_up(change, NULL,
			   check_users_own(amendment) ?: edit(amendment)))
		return;
	txn = txn_begin();
	put_layer(txn, &amendment->record);
	change_commit(change, txn, amended);
}

static void note_guard(void *guard, const struct image_info *child)
{
	if (clone_guards_parent(child))
		*(const struct image **)guard = face_of(child)->image;
}

static int check_unguarded(const struct face *face, struct error *error)
{
	const struct image *guard = NULL;

	image_for_each_child(&face->info, note_guard, (void *)&guard);
	if (!guard)
		return 0;
	return fail(
		error, -EBUSY,
		"'%s' is a clone of format 1, which needs the snapshot protected: flatten or remove it first",
		guard->spec);
}

static int edit_removal(struct amendment *amendment)
{
	struct error *error = amendment->change.error;
	struct face *face = amendment->face;

	if (amendment->record.protected)
		return fail(
			error, -EBUSY,
			"snapshot '%s@%s' is protected from removal: use 'urbd snap unprotect' first",
			face->image->spec, face->snap);
	if (face_check_unused(face, error))
		return -EBUSY;
	/* From now on it cannot be opened or cloned. */
	face->info.removed = true;
	face->held = true;
	amendment->record.removed = true;
	return 0;
}

static void start_removal(struct change *change)
{
	amend(change, edit_removal);
}

void snapshot_remove(struct catalog *catalog, const char *spec,
		     struct error *error, store_done_fn *done, void *arg)
{
	change_submit_snap(catalog, spec,
			   change_new(sizeof(struct amendment), start_removal,
				      error, done, arg));
}

static int edit_forced_removal(struct amendment *amendment)
{
	amendment->record.protected = false;
	return check_unguarded(amendment->face, amendment->change.error) ?:
		       edit_removal(amendment);
}

static void start_forced_removal(struct change *change)
{
	container_of(change, struct amendment, change)->forced = true;
	amend(change, edit_forced_removal);
}

void snapshot_force_remove(struct catalog *catalog, const char *spec,
			   struct error *error, store_done_fn *done, void *arg)
{
	change_submit_snap(catalog, spec,
			   change_new(sizeof(struct amendment),
				      start_forced_removal, error, done, arg));
}

static int edit_name(struct amendment *amendment)
{
	const struct image *image = amendment->change.image;
	struct error *error = amendment->change.error;

	amendment->record.name = amendment->name;
	if (!snapshot_named(image, amendment->name))
		return 0;
	return fail(error, -EEXIST, "snapshot '%s@%s' already exists",
		    image->spec, amendment->name);
}

static void start_renaming(struct change *change)
{
	amend(change, edit_name);
}

void snapshot_rename(struct catalog *catalog, const char *spec,
		     const char *name, struct error *error, store_done_fn *done,
		     void *arg)
{
	struct amendment *amendment = change_new(
		sizeof(*amendment), start_renaming, error, done, arg);

	change_take_name(&amendment->change, amendment->name, name, "snapshot");
	change_submit_snap(catalog, spec, &amendment->change);
}

static int edit_protection(struct amendment *amendment)
{
	struct error *error = amendment->change.error;
	const struct image_info *info = &amendment->face->info;

	amendment->record.protected = amendment->protect;
	if (amendment->protect)
		return info->protected ?
			       fail(error, -EBUSY,
				    "the snapshot is already protected") :
			       0;
	if (!info->protected)
		return fail(error, -EINVAL, "the snapshot is not protected");
	return check_unguarded(amendment->face, error);
}

static void start_protection(struct change *change)
{
	amend(change, edit_protection);
}

void snapshot_protect(struct catalog *catalog, const char *spec, bool protect,
		      struct error *error, store_done_fn *done, void *arg)
{
	struct amendment *amendment = change_new(
		sizeof(*amendment), start_protection, error, done, arg);

	amendment->protect = protect;
	change_submit_snap(catalog, spec, &amendment->change);
}
