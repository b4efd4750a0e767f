// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/change.h"
#include "image/create.h"
#include "image/remove.h"
#include "image/rename.h"
#include "image/replica.h"

/* The image keeps its old name, and claims the new, until the commit ends. */
struct move {
	struct change change;
	struct name_claim to;
	const struct pool *pool;
	u64 trashed, expires;
	bool awaits_clones;
};

#define AWAITS_CLONES "awaits_clones"

bool trash_awaits_clones(const struct image_info *info)
{
	return info->trashed &&
	       image_has_notes(face_of(info)->image, NOTE_PARENT);
}

void image_relocate(struct image *image, const struct pool *pool,
		    const char *namespace, const char *name)
{
	roster_remove(&image->catalog->by_spec, image);
	image_place(image, pool, namespace, name);
	roster_insert(&image->catalog->by_spec, image);
	image_follow_config(image);
}

static void moved(struct change *change, int err)
{
	struct move *move = container_of(change, struct move, change);

	if (!move->trashed)
		list_del(&move->to.link);
	if (err) {
		change_finish(change, err);
		return;
	}
	change->image->head.info.trashed = move->trashed;
	change->image->head.info.expires = move->expires;
	image_relocate(change->image, move->pool, move->to.spec.namespace,
		       move->to.spec.image);
	trash_review(change->image);
	change_finish_announced(change);
}

static void commit_move(struct move *move)
{
	struct change *change = &move->change;
	const struct spec *to = &move->to.spec;
	struct image_record record = image_record(change->image);
	struct txn *txn;
	int err = catalog_pool(change->catalog, to->pool, to->namespace,
			       &move->pool, change->error);

	if (!err && !move->trashed)
		err = check_name_free(change->catalog, to, change->error);
	if (change_held_up(change, NULL, err))
		return;
	if (!move->trashed)
		claim_take(change->catalog, &move->to);
	record.pool = move->pool->id;
	record.namespace = to->namespace;
	record.name = to->image;
	record.trashed = move->trashed;
	record.expires = move->expires;
	txn = change_save(change, &record);
	if (move->awaits_clones ||
	    trash_awaits_clones(&change->image->head.info))
		change_set_note(change, txn,
				image_shelf(record.options.uuid, NOTE_PARENT),
				AWAITS_CLONES, move->awaits_clones ? "" : NULL);
	change_commit(change, txn, moved);
}

static int check_named(const struct change *change)
{
	const int err = change_check_image(change);

	if (!err &&
	    (change->image->is_stage || change->image->head.info.trashed))
		return no_such_image(&change->spec, change->error);
	if (err)
		return err;
	return image_check_not_migrating(&change->image->head.info, change->error) ?:
		       image_check_unmirrored(&change->image->head.info,
					      change->error);
}

static void start_renaming(struct change *change)
{
	if (!change_held_up(change, NULL, check_named(change)))
		commit_move(container_of(change, struct move, change));
}

void image_rename(struct catalog *catalog, const char *spec, const char *to,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct move *move =
		change_new(sizeof(*move), start_renaming, error, done, arg);
	struct change *change = &move->change;

	change->refusal = spec_parse(to, NULL, &move->to.spec, change->error);
	if (!change->refusal && *move->to.spec.snap)
		change->refusal = fail(
			change->error, -EINVAL,
			"the destination must be an image, not a snapshot");
	change_submit(catalog, spec, change);
}

/* Aims @move at the image's own place and, unless it has one, name. */
static void stay_in_place(struct move *move)
{
	const struct image_info *info = &move->change.image->head.info;
	struct spec *to = &move->to.spec;

	name_copy(to->pool, info->pool);
	name_copy(to->namespace, info->namespace);
	if (!*to->image)
		name_copy(to->image, info->name);
	commit_move(move);
}

static void start_trashing(struct change *change)
{
	if (!change_held_up(change, NULL,
			    check_named(change) ?:
						  change_check_unlocked(change)))
		stay_in_place(container_of(change, struct move, change));
}

void trash_move(struct catalog *catalog, const char *spec, u64 now, u64 expires,
		struct error *error, store_done_fn *done, void *arg)
{
	struct move *move =
		change_new(sizeof(*move), start_trashing, error, done, arg);

	move->trashed = now;
	move->expires = expires;
	if (!now || MAX(now, expires) > RECORD_MAX_TIME)
		move->change.refusal =
			fail(move->change.error, -EINVAL,
			     "the date must be before the year 10000");
	change_submit(catalog, spec, &move->change);
}

static void start_trashing_parent(struct change *change)
{
	if (!change_held_up(change, NULL,
			    check_named(change) ?:
						  change_check_unneeded(change)))
		stay_in_place(container_of(change, struct move, change));
}

void trash_move_parent(struct catalog *catalog, const char *spec, u64 now,
		       struct error *error, store_done_fn *done, void *arg)
{
	struct move *move = change_new(sizeof(*move), start_trashing_parent,
				       error, done, arg);

	move->trashed = move->expires = now;
	move->awaits_clones = true;
	change_submit(catalog, spec, &move->change);
}

int change_check_trashed(const struct change *change)
{
	const struct image *image = change->image;
	const struct spec *spec = &change->spec;

	if (image && image->head.info.trashed &&
	    image->pool == change->pool->id &&
	    !strcmp(image->head.info.namespace, spec->namespace))
		return 0;
	fail(change->error, -ENOENT,
	     "the trash has no image with the id '%s': 'urbd trash ls' lists them",
	     spec_id(spec) ?: spec->image);
	return -ENOENT;
}

static void start_restoring(struct change *change)
{
	if (!change_held_up(change, NULL, change_check_trashed(change)))
		stay_in_place(container_of(change, struct move, change));
}

void trash_restore(struct catalog *catalog, const char *spec, const char *name,
		   struct error *error, store_done_fn *done, void *arg)
{
	struct move *move =
		change_new(sizeof(*move), start_restoring, error, done, arg);

	if (name)
		change_take_name(&move->change, move->to.spec.image, name,
				 "image");
	change_submit(catalog, spec, &move->change);
}
