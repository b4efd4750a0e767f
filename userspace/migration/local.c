// SPDX-License-Identifier: GPL-2.0
/*
 * A migration within the catalog. Prepare gives the image its new place and
 * layout in one commit, and its layers stay what they are. So there is never a
 * second copy that a write could miss, and abort only has to undo that commit.
 */
#include <stdlib.h>
#include <string.h>

#include "image/placement.h"
#include "migration/private.h"

#define POLL (20 * MSEC)

struct preparation {
	struct migration *migration;
	store_done_fn *done;
	void *arg;
};

static int note_origin(struct migration *migration, struct change *change)
{
	const struct image_info *info = &change->image->head.info;
	json_object *draft = migration->draft;

	json_set_string(draft, "source", change->image->spec);
	json_set_u64(draft, "order", info->layout.order);
	json_set_u64(draft, "stripe_unit", info->layout.stripe_unit);
	json_set_u64(draft, "stripe_count", info->layout.stripe_count);
	json_set_u64(draft, "features", info->features);
	json_set_string(draft, "data_pool", image_data_pool(info));
	return migration_check_source(migration, change);
}

static void prepared(void *arg, int err)
{
	struct preparation *preparation = arg;

	if (err)
		migration_free(preparation->migration);
	preparation->done(preparation->arg, err);
	free(preparation);
}

void local_prepare(struct catalog *catalog,
		   const struct migration_request *request, struct error *error,
		   store_done_fn *done, void *arg)
{
	const struct refit refit = { .spec = request->source,
				     .to = request->destination,
				     .shape = &request->options,
				     .check = note_origin };
	struct preparation *preparation = xzalloc(sizeof(*preparation));
	struct migration *migration =
		migration_new(catalog, &local_migration, request);

	*preparation = (struct preparation){ migration, done, arg };
	json_set_bool(migration->draft, "flatten", request->flatten);
	migration_save(migration, &refit, error, prepared, preparation);
}

/* Gives false while the work goes on, and has @look called again. */
static bool is_over(struct migration *migration, int *err,
		    void (*look)(struct timer *timer))
{
	if (*err != -EINPROGRESS)
		return true;
	*err = migration_interrupted(migration);
	migration->timer.fire = look;
	if (!*err)
		sched_timer(migration->catalog->sched, &migration->timer, POLL);
	return *err;
}

/* An abort must end, and the data is safe wherever it lies. */
static void watch_move(struct timer *timer)
{
	struct migration *migration =
		container_of(timer, struct migration, timer);
	int err = image_rebalance_state(&migration->image->head.info,
					&migration->percent);

	if (err && err != -EINPROGRESS)
		fail(&migration->error, err,
		     "cannot move '%s' to its pool's stores: %s; see 'urbd store ls' and 'urbd health'",
		     migration->image->spec, strerror(-err));
	if (!is_over(migration, &err, watch_move))
		return;
	if (migration->step == MIGRATION_ABORT && !migration->interrupted)
		migration_end(migration, NULL);
	else
		migration_step_end(migration, err);
}

static void move_data(struct migration *migration)
{
	image_rebalance(&migration->image->head.info);
	watch_move(&migration->timer);
}

static void watch_flatten(struct timer *timer)
{
	struct migration *migration =
		container_of(timer, struct migration, timer);
	int err = image_flatten_state(&migration->image->head.info,
				      &migration->percent);

	if (err && err != -EINPROGRESS)
		fail(&migration->error, err,
		     "cannot flatten '%s': %s; see 'urbd df' and 'urbd health'",
		     migration->image->spec, strerror(-err));
	if (!is_over(migration, &err, watch_flatten))
		return;
	if (err && migration->interrupted)
		image_cancel_flatten(&migration->image->head.info);
	if (err)
		migration_step_end(migration, err);
	else
		move_data(migration);
}

static void flatten_begun(void *arg, int err)
{
	struct migration *migration = arg;

	if (!migration->image->parent)
		move_data(migration);
	else if (err)
		migration_step_end(migration, err);
	else
		watch_flatten(&migration->timer);
}

static void execute(struct migration *migration)
{
	if (json_get_bool(migration->saved, "flatten"))
		image_flatten(migration->catalog, migration->image->spec,
			      &migration->error, flatten_begun, migration);
	else
		move_data(migration);
}

static void commit(struct migration *migration)
{
	migration_end(migration, NULL);
}

static void moved_back(void *arg, int err)
{
	struct migration *migration = arg;
	const struct error cause = migration->error;

	if (err == -EEXIST || err == -ENOENT)
		fail(&migration->error, err,
		     "the image cannot have its old name back: %s", cause.text);
	if (err)
		migration_step_end(migration, err);
	else
		move_data(migration);
}

/* By name, since a pool that was removed meanwhile passes on its id. */
static u64 old_data_pool(struct migration *migration)
{
	const char *name = json_get_string(migration->saved, "data_pool");
	struct error error;
	u64 id = 0;

	if (name && pool_id_of(migration->catalog, name, &id, &error))
		report(REPORT_WARNING,
		       "'%s' goes back without its data pool: %s",
		       migration->image->spec, error.text);
	return id;
}

static void abort_move(struct migration *migration)
{
	json_object *draft = migration_edit(migration);
	const struct image_options shape = {
		.layout = { json_get_u64(draft, "order"),
			    json_get_u64(draft, "stripe_unit"),
			    json_get_u64(draft, "stripe_count") },
		.features = json_get_u64(draft, "features"),
		.data_pool = old_data_pool(migration),
	};
	const struct refit refit = { .to = json_get_string(draft, "source"),
				     .shape = &shape };

	json_set_string(draft, "state", "aborting");
	migration_save(migration, &refit, &migration->error, moved_back,
		       migration);
}

const struct migration_kind local_migration = {
	.name = "local",
	.step = { execute, commit, abort_move },
};
