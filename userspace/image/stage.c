// SPDX-License-Identifier: GPL-2.0
/*
 * A stage on a target lies beside the target's head, which stays empty, on what
 * was the head before. Whichever of the two is dropped, the rest is merged.
 */
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/text.h"
#include "image/create.h"
#include "image/features.h"
#include "image/head.h"
#include "image/replica.h"
#include "image/stage.h"

struct staging {
	struct head_change hc;
	struct spec spec; /* the stage's */
	u8 uuid[16];
	struct image_record record;
	bool on_replica;
	char base_name[NAME_MAX_BYTES + 1];
	struct face *base; /* or NULL for the head */
};

static void plan_staging(struct head_change *hc, struct txn *txn)
{
	struct staging *staging = container_of(hc, struct staging, hc);
	struct image_record *record = &staging->record;

	head_plan_freeze(hc, txn, NULL, 0, false);
	*record = hc->record;
	memcpy(record->options.uuid, staging->uuid, sizeof(staging->uuid));
	record->name = staging->spec.image;
	record->trashed = 0;
	record->options.thick = false;
	record->layer = array_new_layer(hc->change.catalog->array);
	record->filling = 0;
	record->stage = true;
	if (staging->base) {
		record->parent = staging->base->layer->node;
		record->options.size = staging->base->info.size;
		record->overlap = staging->base->info.overlap;
	}
	put_image(txn, record);
	txn_grows(txn);
}

static void apply_staging(struct head_change *hc, int err)
{
	const struct staging *staging = container_of(hc, struct staging, hc);
	struct image *target = hc->change.image;
	struct layer *frozen;

	if (err)
		return;
	frozen = head_apply_freeze(hc, false);
	target->stage = catalog_insert(
		target->catalog, hc->change.pool, &staging->record,
		staging->base ? staging->base->layer : frozen);
	target->stage->parent = NULL; /* it is no clone */
	if (staging->base)
		layer_review(frozen);
	target->stage->target = target;
}

/* With the exclusive lock only its holder can write; without, any client. */
static int check_no_writer(const struct change *change)
{
	struct image *image = change->image;
	const bool shared =
		!(image->head.info.features & FEATURE_EXCLUSIVE_LOCK);
	struct opener *opener;
	struct error text;
	int err = 0;

	list_for_each_entry(opener, &image->head.openers, link) {
		if (shared ? opener->read_only : opener != image->holder)
			continue;
		if (!opener_leaving(opener))
			return fail(change->error, -EBUSY,
				    "%s writes to image '%s': close that first",
				    opener_text(opener, &text), image->spec);
		err = -EAGAIN;
	}
	return err;
}

static int find_base(struct staging *staging)
{
	const struct change *change = &staging->hc.change;
	const struct image_info *head = &change->image->head.info;
	const struct image_info *last = last_mirror_snapshot(head);

	if (change->image->stage)
		return fail(change->error, -EALREADY,
			    "another transfer of '%s' is under way",
			    change->image->spec);
	if (!image_is_replica(head) || !last ||
	    (strcmp(last->snap, staging->base_name) != 0 &&
	     !image_mirror_note(head, MIRROR_RESYNC)))
		return fail(change->error, -EALREADY,
			    "the mirror of '%s' was changed meanwhile",
			    change->image->spec);
	if (!*staging->base_name)
		return 0;
	return find_snapshot(change->image, staging->base_name, &staging->base,
			     change->error);
}

static void start_staging(struct change *change)
{
	struct staging *staging =
		container_of(change, struct staging, hc.change);
	int err = change_check_image(change);

	if (!err &&
	    (change->image->is_stage ||
	     strcmp(staging->spec.pool, change->image->head.info.pool) != 0 ||
	     strcmp(staging->spec.namespace, change->image->namespace) != 0))
		err = fail(change->error, -EINVAL,
			   "a stage must lie on an image of its pool");
	if (!err)
		err = staging->on_replica ? find_base(staging) :
					    change_check_unstaged(change);
	err = err ?: head_check_freeze(change, "", false);
	err = err   ?:
		      check_name_free(change->catalog, &staging->spec,
				      change->error);
	err = err ?: check_room(change->catalog, staging->uuid, change->error);
	if (change_held_up(change, change->image,
			   err ?: check_no_writer(change)))
		return;
	staging->hc.at_once = true;
	staging->hc.plan = plan_staging;
	staging->hc.apply = apply_staging;
	head_change_run(&staging->hc);
}

static struct staging *new_staging(const char *spec, const u8 uuid[16],
				   struct error *error, store_done_fn *done,
				   void *arg)
{
	struct staging *staging =
		change_new(sizeof(*staging), start_staging, error, done, arg);

	memcpy(staging->uuid, uuid, sizeof(staging->uuid));
	staging->hc.change.refusal =
		spec_parse(spec, NULL, &staging->spec, error);
	return staging;
}

void stage_create_on(struct catalog *catalog, const char *spec,
		     const char *target, const u8 uuid[16], struct error *error,
		     store_done_fn *done, void *arg)
{
	change_submit(catalog, target,
		      &new_staging(spec, uuid, error, done, arg)->hc.change);
}

void stage_create_on_replica(struct catalog *catalog, const char *spec,
			     const char *target, const char *base,
			     const u8 uuid[16], struct error *error,
			     store_done_fn *done, void *arg)
{
	struct staging *staging = new_staging(spec, uuid, error, done, arg);

	staging->on_replica = true;
	if (*base)
		change_take_name(&staging->hc.change, staging->base_name, base,
				 "snapshot");
	change_submit(catalog, target, &staging->hc.change);
}

struct commit {
	struct head_change hc;
	char snap[NAME_MAX_BYTES + 1];
	u64 created;
	u8 uuid[16]; /* the stage's */
	struct image *stage;
};

static int check_closed(const struct image *stage, struct error *error)
{
	if (stage->untrimmed)
		return fail(error, stage->trim_err ?: -EIO,
			    "a shrink of the stage could not finish");
	if (face_check_unused(&stage->head, error))
		return -EBUSY;
	return list_empty(&stage->head.openers) ? 0 : -EAGAIN;
}

static void plan_naming(struct head_change *hc, struct txn *txn)
{
	hc->record.stage = false;
}

static void apply_naming(struct head_change *hc, int err)
{
	struct image *image = hc->change.image;

	/* After a failure the next start decides whether it exists. */
	image->is_stage = err;
	image->doomed = err;
	image->hidden = false;
}

static void start_naming(struct change *change)
{
	struct commit *commit = container_of(change, struct commit, hc.change);
	struct image *image = change->image;
	struct spec future = change->spec;
	int err = change_check_image(change);

	if (!err && (!image->is_stage || !image->future_name || *commit->snap))
		err = fail(change->error, -EINVAL,
			   "this is no stage that can end so");
	else if (!err)
		memcpy(future.image, image->future_name,
		       strlen(image->future_name) + 1);
	err = err ?: check_name_free(change->catalog, &future, change->error);
	if (change_held_up(change, image,
			   err ?: check_closed(image, change->error)))
		return;
	image->hidden = true;
	image_relocate(image, change->pool, future.namespace, future.image);
	commit->hc.plan = plan_naming;
	commit->hc.apply = apply_naming;
	head_change_run(&commit->hc);
}

static void plan_takeover(struct head_change *hc, struct txn *txn)
{
	const struct commit *commit = container_of(hc, struct commit, hc);
	const struct face *staged = &commit->stage->head;

	delete_image(&hc->change, txn, commit->stage);
	head_plan_replace(hc, txn, staged->layer->id, staged->layer->parent,
			  &staged->info);
	if (*commit->snap)
		head_plan_freeze(hc, txn, commit->snap, commit->created, false);
}

static void apply_takeover(struct head_change *hc, int err)
{
	const struct commit *commit = container_of(hc, struct commit, hc);
	struct image *stage = commit->stage;
	struct layer *layer = stage->head.layer;

	stage->hidden = !err;
	if (!err) {
		hc->change.image->stage = NULL;
		stage->head.layer = NULL;
		head_apply_replace(hc, layer);
		if (*commit->snap)
			head_apply_freeze(hc, false);
		layer_review(layer->parent);
	}
	image_release(stage);
}

static void start_takeover(struct change *change)
{
	struct commit *commit = container_of(change, struct commit, hc.change);
	struct image *stage =
		roster_find(&change->catalog->by_uuid, commit->uuid);
	int err;

	if (!stage || !stage->target || stage->changing) {
		change_finish(change,
			      fail(change->error, -EBUSY,
				   "the stage is being changed or dropped"));
		return;
	}
	err = *commit->snap ? head_check_freeze(change, commit->snap, true) : 0;
	if (change_held_up(change, stage,
			   err ?: check_closed(stage, change->error)))
		return;
	commit->stage = stage;
	stage->hidden = true;
	stage->changing = true;
	face_close_volume(&stage->head);
	commit->hc.like = &stage->head.info;
	commit->hc.plan = plan_takeover;
	commit->hc.apply = apply_takeover;
	head_change_run(&commit->hc);
}

static struct image *find_stage(struct catalog *catalog, const char *spec)
{
	struct error error;
	struct face *face;

	if (catalog_lookup(catalog, spec, &face, &error) || face->snap)
		return NULL;
	return face->image->is_stage ? face->image : NULL;
}

void stage_commit(struct catalog *catalog, const char *spec, const char *snap,
		  bool protect, u64 created, struct error *error,
		  store_done_fn *done, void *arg)
{
	const struct image *stage = find_stage(catalog, spec);
	struct image *target = stage ? stage->target : NULL;
	struct commit *commit = change_new(
		sizeof(*commit), target ? start_takeover : start_naming, error,
		done, arg);

	commit->created = created;
	commit->hc.protect = protect;
	if (snap)
		change_take_name(&commit->hc.change, commit->snap, snap,
				 "snapshot");
	if (target) {
		memcpy(commit->uuid, stage->head.info.uuid,
		       sizeof(commit->uuid));
		change_submit_for(target, &commit->hc.change);
	} else {
		change_submit(catalog, spec, &commit->hc.change);
	}
}

void stage_drop(struct catalog *catalog, const char *spec)
{
	struct error error;
	struct spec parsed;
	struct image *image = spec_parse(spec, NULL, &parsed, &error) ?
				      NULL :
				      catalog_peek(catalog, &parsed);

	if (image && image->is_stage && !image->doomed)
		image_discard_stage(image);
}

struct stage_name stage_name(void)
{
	struct stage_name name;
	uuid_t token;

	uuid_generate_random(token);
	uuid_unparse_lower(token, name.text);
	return name;
}

char *stage_spec(const struct catalog *catalog, const struct stage_name *name)
{
	const struct pool *pool =
		list_first(&catalog->pools, struct pool, link);

	return format_text("%s/%s", pool ? pool->name : DEFAULT_POOL,
			   name->text);
}
