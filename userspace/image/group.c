// SPDX-License-Identifier: GPL-2.0
/* Making and removing groups, and choosing their images. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/group.h"
#include "image/group_change.h"

static struct shelf names(const struct group_change *gc)
{
	return pool_shelf(gc->pool->id, NOTE_GROUP);
}

static int check_free(const struct group_change *gc, const struct spec *spec)
{
	const struct change *change = &gc->change;

	if (find_group(change->catalog, gc->pool, spec))
		return fail(change->error, -EEXIST, "group '%s' already exists",
			    spec->image);
	return note_check(change->catalog, "", name_key(spec).text,
			  change->error);
}

static void commit_name(struct group_change *gc, struct txn *txn,
			const struct spec *spec)
{
	char *text = spec_text(spec);

	change_set_note(&gc->change, txn, names(gc), name_key(spec).text,
			id_key(gc->id).text);
	change_set_note(&gc->change, txn, catalog_shelf(NOTE_GROUP),
			id_key(gc->id).text, text);
	free(text);
	txn_grows(txn);
	change_commit(&gc->change, txn, group_finish);
}

static void create(struct group_change *gc)
{
	struct catalog *catalog = gc->change.catalog;
	int err = check_free(gc, &gc->name.spec);

	if (!err && note_count(catalog, names(gc), "") >= POOL_MAX_GROUPS)
		err = fail(gc->change.error, -EDQUOT,
			   "a pool holds at most %d groups: remove one",
			   POOL_MAX_GROUPS);
	if (group_refused(gc, err))
		return;
	gc->id = array_new_layer(catalog->array);
	commit_name(gc, txn_begin(), &gc->name.spec);
}

void group_create(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg)
{
	change_submit_plain(catalog, &group_change_new(spec, false, create,
						       error, done, arg)
					      ->change);
}

static void rename_group(struct group_change *gc)
{
	struct txn *txn;

	if (group_refused(gc, group_check(gc, false) ?:
				      check_free(gc, &gc->other.spec)))
		return;
	txn = txn_begin();
	change_set_note(&gc->change, txn, names(gc),
			name_key(&gc->name.spec).text, NULL);
	commit_name(gc, txn, &gc->other.spec);
}

void group_rename(struct catalog *catalog, const char *spec, const char *to,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct group_change *gc =
		group_change_new(spec, false, rename_group, error, done, arg);
	const struct spec *from = &gc->name.spec;
	const struct spec_defaults place = { from->pool, from->namespace,
					     NULL };
	struct change *change = &gc->change;

	change->refusal =
		change->refusal ?:
			group_spec_parse(to, &place, false, &gc->other.spec,
					 change->error);
	if (!change->refusal && !same_place(from, &gc->other.spec))
		change->refusal = fail(
			change->error, -EINVAL,
			"a group cannot be renamed to another pool or namespace");
	change_submit_plain(catalog, change);
}

/* Sets or removes the image's own note of its group. */
static void set_belonging(struct group_change *gc, struct txn *txn,
			  const struct image *image, bool belongs)
{
	change_set_note(&gc->change, txn,
			image_shelf(image->head.info.uuid, NOTE_GROUP), "",
			belongs ? id_key(gc->id).text : NULL);
}

static void dissolve(struct group_change *gc)
{
	static const enum note_kind kinds[] = { NOTE_GROUP, NOTE_GROUP_SNAP };
	struct change *change = &gc->change;
	const struct member *member;
	const struct note *note;
	struct txn *txn;

	if (group_refused(gc, group_check_closed(gc)))
		return;
	txn = txn_begin();
	list_for_each_entry(member, &gc->members, link) {
		if (group_of(member->hc.change.image) == gc->id)
			set_belonging(gc, txn, member->hc.change.image, false);
	}
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		for (note = NULL; (note = next_part(change->catalog, kinds[i],
						    gc->id, note));)
			change_set_note(change, txn, note->shelf, note->key,
					NULL);
	}
	change_set_note(change, txn, catalog_shelf(NOTE_GROUP),
			id_key(gc->id).text, NULL);
	change_set_note(change, txn, names(gc), name_key(&gc->name.spec).text,
			NULL);
	group_commit_removal(gc, txn);
}

static void remove_group(struct group_change *gc)
{
	if (gc->id)
		group_gather(gc, dissolve);
	else
		group_finish(&gc->change, 0);
}

void group_remove(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg)
{
	change_submit_plain(
		catalog,
		&group_change_new(spec, false, remove_group, error, done, arg)
			 ->change);
}

static struct image *only_image(const struct group_change *gc)
{
	return container_of(gc->members.next, struct member, link)
		->hc.change.image;
}

static int check_joining(const struct group_change *gc,
			 const struct image *image)
{
	const struct catalog *catalog = gc->change.catalog;
	const struct shelf shelf = catalog_shelf(NOTE_GROUP);
	const struct group_key key = part_key(gc->id, id_of_image(image));
	struct error *error = gc->change.error;

	if (group_of(image))
		return fail(
			error, -EEXIST,
			"image '%s' is in the group '%s': use 'urbd group image rm' first",
			image->spec, image_group(&image->head.info) ?: "");
	if (strcmp(image->namespace, gc->name.spec.namespace) != 0)
		return fail(error, -EINVAL,
			    "group and image namespace must match");
	if (!note_find(catalog, shelf, key.text) &&
	    note_count(catalog, shelf, parts_prefix(gc->id).text) >=
		    GROUP_MAX_IMAGES)
		return fail(
			error, -EDQUOT,
			"a group holds at most %d images, with those that have left it but are in its snapshots",
			GROUP_MAX_IMAGES);
	return image_check_not_migrating(&image->head.info, error) ?:
		       note_check(catalog, key.text, key.text, error);
}

static void join(struct group_change *gc)
{
	const struct image *image = only_image(gc);
	struct txn *txn;

	if (group_of(image) == gc->id) {
		group_finish(&gc->change, 0);
		return;
	}
	if (group_refused(gc, check_joining(gc, image)))
		return;
	txn = txn_begin();
	set_belonging(gc, txn, image, true);
	group_set_part(gc, txn, NOTE_GROUP, id_of_image(image), IS_IN);
	txn_grows(txn);
	change_commit(&gc->change, txn, group_finish);
}

static void leave(struct group_change *gc)
{
	const struct image *image = only_image(gc);
	struct txn *txn;

	if (group_of(image) != gc->id) {
		group_finish(&gc->change, 0);
		return;
	}
	txn = txn_begin();
	set_belonging(gc, txn, image, false);
	group_set_part(gc, txn, NOTE_GROUP, id_of_image(image),
		       group_face(gc, image, 0) ? HAS_LEFT : NULL);
	change_commit(&gc->change, txn, group_finish);
}

static void with_image(struct group_change *gc,
		       void (*then)(struct group_change *gc))
{
	struct change *change = &gc->change;
	struct face *face = NULL;
	int err = group_check(gc, false);

	err = err   ?:
		      catalog_lookup(change->catalog, gc->text, &face,
				     change->error);
	if (!err && (face->snap || face->image->is_stage))
		err = fail(change->error, -EINVAL,
			   "this command takes an image, not a snapshot");
	if (err)
		group_refused(gc, err);
	else
		group_gather_one(gc, face->image, then);
}

static void begin_joining(struct group_change *gc)
{
	with_image(gc, join);
}

static void begin_leaving(struct group_change *gc)
{
	with_image(gc, leave);
}

static void submit_with(struct catalog *catalog, struct group_change *gc,
			const char *image)
{
	/* What is cut short here is still too long to be a spec. */
	snprintf(gc->text, sizeof(gc->text), "%s", image);
	change_submit_plain(catalog, &gc->change);
}

void group_add_image(struct catalog *catalog, const char *spec,
		     const char *image, struct error *error,
		     store_done_fn *done, void *arg)
{
	submit_with(
		catalog,
		group_change_new(spec, false, begin_joining, error, done, arg),
		image);
}

void group_remove_image(struct catalog *catalog, const char *spec,
			const char *image, struct error *error,
			store_done_fn *done, void *arg)
{
	submit_with(
		catalog,
		group_change_new(spec, false, begin_leaving, error, done, arg),
		image);
}
