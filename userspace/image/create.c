// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "image/change.h"
#include "image/create.h"
#include "image/features.h"
#include "image/snapshot.h"
#include "image/stage.h"

#define GUARD_NOTE "guards_parent"

struct creation {
	struct change change;
	struct image_options options;
	bool cloning;
	char parent[sizeof(struct spec) + 1];
	char future_name[NAME_MAX_BYTES + 1]; /* of a stage */
};

int check_name_free(const struct catalog *catalog, const struct spec *spec,
		    struct error *error)
{
	const struct image *image = catalog_peek(catalog, spec);

	if (spec_id(spec))
		return fail(error, -EINVAL, "a name is needed here, not an id");
	if (is_claimed(catalog, spec, false))
		return fail(error, -EEXIST,
			    "another image is being renamed to '%s'",
			    spec->image);
	return image ? fail(error, -EEXIST, "image '%s' already exists",
			    image->spec) :
		       0;
}

int check_room(const struct catalog *catalog, const u8 uuid[16],
	       struct error *error)
{
	if (roster_find(&catalog->by_uuid, uuid))
		return fail(error, -EEXIST, "another image has this UUID");
	if (catalog->by_uuid.count >= CATALOG_MAX_IMAGES)
		return fail(error, -EDQUOT,
			    "a store holds at most %d images: remove one",
			    CATALOG_MAX_IMAGES);
	return 0;
}

static int find_parent(const struct creation *creation, struct face **parent)
{
	struct error *error = creation->change.error;
	const int err = catalog_lookup(creation->change.catalog,
				       creation->parent, parent, error);

	if (err)
		return err;
	if (!(*parent)->snap || (*parent)->view || (*parent)->image->is_stage)
		return fail(
			error, -EINVAL,
			"only a snapshot can be cloned: write IMAGE@SNAPSHOT, after 'urbd snap create'");
	if (creation->options.guards_parent && !(*parent)->info.protected)
		return fail(
			error, -EINVAL,
			"a clone of format 1 needs a protected snapshot: use 'urbd snap protect', or --rbd-default-clone-format 2");
	if (!((*parent)->info.features & creation->options.features &
	      FEATURE_LAYERING))
		return fail(
			error, -ENOSYS,
			"a clone and its parent both need the feature 'layering'");
	return 0;
}

static int check(const struct creation *creation, struct face **parent)
{
	const struct change *change = &creation->change;
	struct spec future = change->spec;
	int err = creation->cloning ? find_parent(creation, parent) : 0;

	if (*creation->future_name)
		memcpy(future.image, creation->future_name,
		       sizeof(future.image));
	err = err   ?:
		      check_name_free(change->catalog, &change->spec,
				      change->error);
	err = err ?: check_name_free(change->catalog, &future, change->error);
	err = err   ?:
		      check_room(change->catalog, creation->options.uuid,
				 change->error);
	if (!err && creation->options.thick && *parent)
		err = fail(change->error, -EINVAL,
			   "only a new, empty image can be thick");
	err = err   ?:
		      placement_check(change->catalog, change->pool->id,
				      creation->options.data_pool, *parent,
				      change->error);
	if (!err && *parent)
		err = metadata_check_room(change->catalog, (*parent)->image,
					  change->error);
	return err ?: image_options_check(&creation->options, change->error);
}

static void inherit(struct image_record *record,
		    const struct image_info *parent)
{
	record->options.size = parent->size;
	record->overlap = parent->size;
	record->placement = parent->placement;
	record->storage_order = parent->storage.order;
	record->storage_unit = parent->storage.stripe_unit;
	record->storage_count = parent->storage.stripe_count;
}

static void created(struct change *change, int err)
{
	change->image->hidden = err;
	change_finish(change, err);
}

static void save(struct change *change, int err)
{
	const struct creation *creation =
		container_of(change, struct creation, change);
	const struct image *image = change->image;
	const struct image_record record = image_record(image);
	const struct face *parent = image->parent;
	struct txn *txn;

	if (change_held_up(change, NULL, err))
		return;
	txn = change_save(change, &record);
	if (parent && !record.stage)
		metadata_copy(change, txn, parent->image);
	if (parent && creation->options.guards_parent)
		change_set_note(change, txn,
				image_shelf(image->head.info.uuid, NOTE_CONFIG),
				GUARD_NOTE, "");
	txn_grows(txn);
	change_commit(change, txn, created);
}

static void reserve(struct change *change, int err)
{
	thick_ask(change, change->image->head.info.size, false, save);
}

static void start(struct change *change)
{
	const struct creation *creation =
		container_of(change, struct creation, change);
	struct image_record record = {
		.options = creation->options,
		.pool = change->pool->id,
		.namespace = change->spec.namespace,
		.name = change->spec.image,
		.stage = !!*creation->future_name,
	};
	struct face *parent = NULL;
	struct image *image;

	if (change_held_up(change, NULL, check(creation, &parent)))
		return;
	record.layer = array_new_layer(change->catalog->array);
	record.placement = record.layer;
	if (parent)
		inherit(&record, &parent->info);
	else
		placement_choose(change->catalog, &record);
	image = catalog_insert(change->catalog, change->pool, &record,
			       parent ? parent->layer : NULL); /* rule 2 */
	image->hidden = true;
	image->changing = true;
	image->future_name =
		record.stage ? xstrdup(creation->future_name) : NULL;
	change->image = image;
	thick_await_room(change, record.options.size, reserve);
}

void stage_create(struct catalog *catalog, const char *spec, const char *name,
		  const char *parent, const struct image_options *options,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct creation *creation =
		change_new(sizeof(*creation), start, error, done, arg);

	creation->options = *options;
	creation->cloning = parent;
	/* What is cut short here is still too long to be a spec. */
	snprintf(creation->parent, sizeof(creation->parent), "%s",
		 parent ?: "");
	if (name)
		change_take_name(&creation->change, creation->future_name, name,
				 "image");
	change_submit(catalog, spec, &creation->change);
}

void image_clone(struct catalog *catalog, const char *spec, const char *parent,
		 const struct image_options *options, struct error *error,
		 store_done_fn *done, void *arg)
{
	stage_create(catalog, spec, NULL, parent, options, error, done, arg);
}

bool clone_guards_parent(const struct image_info *info)
{
	return note_find(face_of(info)->image->catalog,
			 image_shelf(info->uuid, NOTE_CONFIG), GUARD_NOTE);
}
