// SPDX-License-Identifier: GPL-2.0
/*
 * A group snapshot, or a rollback to one, is a head change for each image, with
 * one commit for all. No image resumes before every one has drained.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/group.h"
#include "image/group_change.h"
#include "image/snapshot.h"

static struct member *member_of(struct head_change *hc)
{
	return container_of(hc, struct member, hc);
}

static bool belongs(const struct member *member)
{
	return group_of(member->hc.change.image) == member->gc->id;
}

static bool is_part(const struct group_change *gc, const struct face *face,
		    u64 snap)
{
	return face->info.group == gc->id &&
	       (!snap || face->info.group_snap == snap);
}

struct face *group_face(const struct group_change *gc,
			const struct image *image, u64 snap)
{
	struct face *face;

	list_for_each_entry(face, &image->snapshots, link) {
		if (is_part(gc, face, snap) && !face->info.removed)
			break;
	}
	return face;
}

static void commit_heads(struct group_change *gc)
{
	struct member *member;
	struct txn *txn;

	if (--gc->unready || group_refused(gc, gc->err))
		return;
	txn = txn_begin();
	list_for_each_entry(member, &gc->members, link) {
		if (member->paused)
			head_change_plan(&member->hc, txn);
	}
	if (!find_group_snap(gc->change.catalog, gc->id, gc->name.spec.snap)) {
		group_set_part(gc, txn, NOTE_GROUP_SNAP, gc->snap,
			       gc->name.spec.snap);
		txn_grows(txn);
	}
	change_commit(&gc->change, txn, group_finish);
}

static void ready(struct head_change *hc, int err)
{
	struct group_change *gc = member_of(hc)->gc;

	gc->err = err ?: gc->err; /* the last, as its text is */
	commit_heads(gc);
}

/* Runs the head change of each member that has a plan. */
static void change_heads(struct group_change *gc)
{
	struct member *member;

	gc->unready = 1;
	list_for_each_entry(member, &gc->members, link) {
		if (!member->hc.plan)
			continue;
		member->paused = true;
		member->hc.ready = ready;
		gc->unready++;
		head_change_run(&member->hc);
	}
	commit_heads(gc);
}

static void plan_taking(struct head_change *hc, struct txn *txn)
{
	const struct group_change *gc = member_of(hc)->gc;

	hc->group = gc->id;
	hc->group_snap = gc->snap;
	head_plan_freeze(hc, txn, gc->text, gc->created, false);
}

static void apply_taking(struct head_change *hc, int err)
{
	if (!err)
		head_apply_freeze(hc, false);
}

static int check_taking(const struct group_change *gc)
{
	const struct change *change = &gc->change;
	const struct member *member;
	int err = 0;

	list_for_each_entry(member, &gc->members, link) {
		if (!err && belongs(member))
			err = head_check_freeze(&member->hc.change, gc->text,
						false);
	}
	return err ?: check_snapshot_room(change, gc->nr_members);
}

static void take(struct group_change *gc)
{
	struct member *member;

	gc->snap = array_new_layer(gc->change.catalog->array);
	snprintf(gc->text, sizeof(gc->text), ".group.%llx_%llx_%llx",
		 gc->pool->id, gc->id, gc->snap);
	if (group_refused(gc, check_taking(gc)))
		return;
	list_for_each_entry(member, &gc->members, link) {
		member->hc.plan = belongs(member) ? plan_taking : NULL;
		member->hc.apply = apply_taking;
	}
	change_heads(gc);
}

static int check_new_name(const struct group_change *gc, const char *name)
{
	const struct change *change = &gc->change;

	if (find_group_snap(change->catalog, gc->id, name))
		return fail(change->error, -EEXIST,
			    "group snapshot '%s@%s' already exists",
			    gc->name.spec.image, name);
	return note_check(change->catalog, "", name, change->error);
}

static void begin_taking(struct group_change *gc)
{
	int err = group_check(gc, false) ?:
					   check_new_name(gc, gc->name.spec.snap);

	if (!err &&
	    note_count(gc->change.catalog, catalog_shelf(NOTE_GROUP_SNAP),
		       parts_prefix(gc->id).text) >= GROUP_MAX_SNAPSHOTS)
		err = fail(gc->change.error, -EDQUOT,
			   "a group has at most %d snapshots: remove one",
			   GROUP_MAX_SNAPSHOTS);
	if (!group_refused(gc, err))
		group_gather(gc, take);
}

void group_snap_create(struct catalog *catalog, const char *spec, u64 created,
		       struct error *error, store_done_fn *done, void *arg)
{
	struct group_change *gc =
		group_change_new(spec, true, begin_taking, error, done, arg);

	gc->created = created;
	change_submit_plain(catalog, &gc->change);
}

static int check_rollback(const struct member *member)
{
	const struct change *change = &member->hc.change;

	if (belongs(member))
		return head_check_rollback(change);
	return fail(
		change->error, -EINVAL,
		"image '%s' is in the snapshot, but has left the group: add it again first",
		change->image->spec);
}

static void roll_back(struct group_change *gc)
{
	struct image *busy = NULL;
	struct member *member;

	list_for_each_entry(member, &gc->members, link) {
		struct image *image = member->hc.change.image;
		const struct face *face = group_face(gc, image, gc->snap);
		const int err = face ? check_rollback(member) : 0;

		if (err == -EAGAIN)
			busy = image;
		else if (group_refused(gc, err))
			return;
		if (face)
			head_aim_rollback(&member->hc, face);
	}
	if (busy)
		group_await(gc, busy);
	else
		change_heads(gc);
}

static void begin_rollback(struct group_change *gc)
{
	if (!group_refused(gc, group_check(gc, true)))
		group_gather(gc, roll_back);
}

void group_snap_rollback(struct catalog *catalog, const char *spec,
			 struct error *error, store_done_fn *done, void *arg)
{
	change_submit_plain(
		catalog,
		&group_change_new(spec, true, begin_rollback, error, done, arg)
			 ->change);
}

int group_check_closed(const struct group_change *gc)
{
	const struct member *member;
	const struct face *face;

	list_for_each_entry(member, &gc->members, link) {
		list_for_each_entry(face, &member->hc.change.image->snapshots,
				    link) {
			if (is_part(gc, face, gc->snap) &&
			    face_check_unused(face, gc->change.error))
				return -EBUSY;
		}
	}
	return 0;
}

/* Only a change that has the image's turn holds one of its snapshots. */
static void removed(struct change *change, int err)
{
	struct group_change *gc =
		container_of(change, struct group_change, change);
	const struct member *member;
	struct face *face, *next;

	list_for_each_entry(member, &gc->members, link) {
		list_for_each_entry_safe(
			face, next, &member->hc.change.image->snapshots, link) {
			if (!face->held)
				continue;
			face->info.removed = !err;
			face->held = false;
			layer_review(face->layer);
		}
	}
	group_finish(change, err);
}

/* From now on those snapshots cannot be opened or cloned. */
static void hold_parts(const struct group_change *gc)
{
	const struct member *member;
	struct face *face;

	list_for_each_entry(member, &gc->members, link) {
		list_for_each_entry(face, &member->hc.change.image->snapshots,
				    link) {
			if (!is_part(gc, face, gc->snap) || face->info.removed)
				continue;
			face->info.removed = true;
			face->held = true;
		}
	}
}

void group_commit_removal(struct group_change *gc, struct txn *txn)
{
	const struct member *member;

	hold_parts(gc);
	list_for_each_entry(member, &gc->members, link) {
		const struct image *image = member->hc.change.image;

		if (!belongs(member) && !group_face(gc, image, 0))
			group_set_part(gc, txn, NOTE_GROUP, id_of_image(image),
				       NULL);
	}
	change_commit(&gc->change, txn, removed);
}

static void remove_snap(struct group_change *gc)
{
	struct txn *txn;

	if (group_refused(gc, group_check_closed(gc)))
		return;
	txn = txn_begin();
	group_set_part(gc, txn, NOTE_GROUP_SNAP, gc->snap, NULL);
	group_commit_removal(gc, txn);
}

static void begin_removal(struct group_change *gc)
{
	if (!group_refused(gc, group_check(gc, true)))
		group_gather(gc, remove_snap);
}

void group_snap_remove(struct catalog *catalog, const char *spec,
		       struct error *error, store_done_fn *done, void *arg)
{
	change_submit_plain(
		catalog,
		&group_change_new(spec, true, begin_removal, error, done, arg)
			 ->change);
}

static void rename_snap(struct group_change *gc)
{
	struct txn *txn;

	if (group_refused(gc, group_check(gc, true) ?:
				      check_new_name(gc, gc->text)))
		return;
	txn = txn_begin();
	group_set_part(gc, txn, NOTE_GROUP_SNAP, gc->snap, gc->text);
	change_commit(&gc->change, txn, group_finish);
}

void group_snap_rename(struct catalog *catalog, const char *spec,
		       const char *name, struct error *error,
		       store_done_fn *done, void *arg)
{
	struct group_change *gc =
		group_change_new(spec, true, rename_snap, error, done, arg);

	change_take_name(&gc->change, gc->text, name, "snapshot");
	change_submit_plain(catalog, &gc->change);
}
