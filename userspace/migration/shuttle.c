// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/local_remote.h"
#include "image/proxy.h"
#include "migration/shuttle.h"

#define MARK_PREFIX ".urbd-migration."

struct shuttle *shuttle_new(struct migration *migration)
{
	struct shuttle *shuttle = xzalloc(sizeof(*shuttle));

	shuttle->migration = migration;
	shuttle->catalog = migration->catalog;
	migration->work = shuttle;
	return shuttle;
}

void shuttle_close(struct shuttle *shuttle, enum end end)
{
	remote_free(shuttle->ends[end]);
	shuttle->ends[end] = NULL;
}

/* A pause may have parked requests too, which then park again. */
void shuttle_release_writes(struct shuttle *shuttle)
{
	struct image *image = shuttle->migration->image;

	timer_cancel(&shuttle->hold);
	shuttle->sealed = false;
	image->writes_held = false;
	if (!image->head.paused)
		image_resume(image);
}

static struct migration *part(struct shuttle *shuttle)
{
	struct migration *migration = shuttle->migration;

	shuttle_release_writes(shuttle);
	shuttle->migration = NULL;
	migration->work = NULL;
	return migration;
}

static void forget_results(struct remote_call *call)
{
	free(call->snaps);
	free(call->extents);
	json_object_put(call->json);
}

static void shuttle_free(struct shuttle *shuttle)
{
	for (enum end end = 0; end < ENDS; end++)
		shuttle_close(shuttle, end);
	forget_results(&shuttle->call);
	json_object_put(shuttle->metadata);
	json_object_put(shuttle->edits);
	free(shuttle->snaps);
	free(shuttle->name);
	free(shuttle);
}

void shuttle_end(struct shuttle *shuttle, int err)
{
	struct migration *migration = part(shuttle);

	migration->error = shuttle->error;
	if (err && migration->step == MIGRATION_ABORT)
		fail(&migration->error, err,
		     "%s; --force ends the migration and leaves Ceph as it is",
		     shuttle->error.text);
	else if (err && json_get_bool(migration->saved, "switched"))
		fail(&migration->error, err,
		     "the image has moved, but its marks are still in Ceph: %s; commit again, with --force to leave them",
		     shuttle->error.text);
	shuttle_free(shuttle);
	migration_step_end(migration, err);
}

void shuttle_end_migration(struct shuttle *shuttle, const struct refit *refit)
{
	struct migration *migration = part(shuttle);

	shuttle_free(shuttle);
	migration_end(migration, refit);
}

/* Its writes may still land, so no other copy may ever follow this. */
void shuttle_let_go(struct migration *migration)
{
	struct shuttle *shuttle = migration->work;

	if (!shuttle || !shuttle->abroad)
		return;
	part(shuttle);
	shuttle->catalog->proxy_work++; /* it still has local images open */
	migration->forsaken = true;
	migration_step_end(migration, migration_interrupted(migration));
}

void shuttle_resume(void *arg, int err)
{
	struct shuttle *shuttle = arg;

	if (!shuttle->migration) {
		shuttle->catalog->proxy_work--;
		shuttle_free(shuttle);
		return;
	}
	shuttle->abroad = false;
	shuttle->result = err;
	if (err == shuttle->tolerated || shuttle->tolerated == ANY_ERROR)
		err = 0;
	shuttle->tolerated = 0;
	if (!err && !shuttle->unveiled &&
	    migration_interrupted(shuttle->migration))
		err = fail(&shuttle->error, -ECANCELED, "%s",
			   shuttle->migration->error.text);
	if (err)
		shuttle_end(shuttle, err);
	else
		shuttle->next(shuttle);
}

static void answered(struct remote_call *call, int err)
{
	shuttle_resume(container_of(call, struct shuttle, call), err);
}

void shuttle_call(struct shuttle *shuttle, enum end end,
		  struct remote_call call, shuttle_fn *next)
{
	if (call.snap && call.snap != shuttle->snap) {
		name_copy(shuttle->snap, call.snap);
		call.snap = shuttle->snap;
	}
	forget_results(&shuttle->call);
	shuttle->call = call;
	shuttle->call.error = &shuttle->error;
	shuttle->call.done = answered;
	shuttle->next = next;
	shuttle->abroad = true;
	remote_call(shuttle->ends[end], &shuttle->call);
}

void shuttle_reach(struct shuttle *shuttle, enum end end)
{
	const struct migration *migration = shuttle->migration;
	const bool in_ceph = is_in_ceph(migration, end);
	struct remote_options options = {
		.address = end == DESTINATION ?
				   json_get_string(migration->saved, "copy") :
				   migration->image->spec,
	};

	if (in_ceph)
		options = whereabouts_options(
			json_get(migration->saved, "remote"));
	options.snap = end == POINT ? shuttle->snap : NULL;
	options.read_only = end == POINT;
	options.unwatched = end == POINT;
	shuttle_close(shuttle, end);
	shuttle->ends[end] =
		in_ceph ? remote_new(migration->catalog->sched, &options) :
			  local_remote_new(migration->catalog, &options);
}

void shuttle_open(struct shuttle *shuttle, enum end end, shuttle_fn *next)
{
	shuttle_reach(shuttle, end);
	shuttle_call(shuttle, end, (struct remote_call){ .verb = REMOTE_OPEN },
		     next);
}

void shuttle_save(struct shuttle *shuttle, shuttle_fn *next)
{
	shuttle->next = next;
	migration_save(shuttle->migration, NULL, &shuttle->error,
		       shuttle_resume, shuttle);
}

void shuttle_take_snaps(struct shuttle *shuttle)
{
	free(shuttle->snaps);
	shuttle->snaps = shuttle->call.snaps;
	shuttle->nr_snaps = shuttle->call.count;
	shuttle->swept = 0;
	shuttle->call.snaps = NULL;
}

static void compare_from(struct shuttle *shuttle, u64 offset);

static void stretch_compared(struct shuttle *shuttle)
{
	shuttle->differs = shuttle->call.count;
	compare_from(shuttle, shuttle->call.end);
}

static void compare_from(struct shuttle *shuttle, u64 offset)
{
	const u64 size = shuttle->ends[shuttle->compared]->info.size;

	if (shuttle->differs || offset >= size)
		shuttle->then(shuttle);
	else
		shuttle_call(shuttle, shuttle->compared,
			     (struct remote_call){ .verb = REMOTE_CHANGES,
						   .snap = shuttle->snap,
						   .offset = offset,
						   .end = size },
			     stretch_compared);
}

void shuttle_compare(struct shuttle *shuttle, enum end end, const char *snap,
		     shuttle_fn *then)
{
	name_copy(shuttle->snap, snap);
	shuttle->compared = end;
	shuttle->differs = false;
	shuttle->then = then;
	compare_from(shuttle, 0);
}

static const char *token(const struct migration *migration)
{
	return json_get_string(migration->saved, "token");
}

char *mark_name(const struct migration *migration, u64 number)
{
	return format_text(MARK_PREFIX "%s.%llu", token(migration), number);
}

const char *final_name(json_object *note)
{
	return strrchr(json_get_string(note, "destination"), '/') + 1;
}

char *interim_name(json_object *note)
{
	return format_text("%s" MARK_PREFIX "%s", final_name(note),
			   json_get_string(note, "token"));
}

bool is_mark(const struct migration *migration, const char *snap)
{
	return has_prefix(snap, MARK_PREFIX) &&
	       has_prefix(snap + strlen(MARK_PREFIX), token(migration));
}

bool shuttle_sweep(struct shuttle *shuttle, enum end end, u64 limit,
		   shuttle_fn *next)
{
	while (shuttle->swept < shuttle->nr_snaps) {
		const struct remote_snap *snap =
			&shuttle->snaps[shuttle->swept++];

		if (snap->id >= limit ||
		    !is_mark(shuttle->migration, snap->name))
			continue;
		shuttle->tolerated = -ENOENT;
		shuttle_call(shuttle, end,
			     (struct remote_call){ .verb = REMOTE_REMOVE_SNAP,
						   .snap = snap->name },
			     next);
		return true;
	}
	return false;
}
