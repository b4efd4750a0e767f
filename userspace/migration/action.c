// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "image/rename.h"
#include "image/retire.h"
#include "migration/action.h"
#include "migration/private.h"

#define POLL (20 * MSEC)

struct action {
	const char *name;
	const char *doing; /* the start of its message */
	int (*check)(const struct action *action, const struct image *image,
		     struct error *error);
	void (*start)(struct attempt *attempt, const struct image *image,
		      const char *spec);
	enum migration_step step;
	bool in_trash;
};

static void ended(void *attempt, int err)
{
	((struct attempt *)attempt)->done(attempt, err);
}

static int check_flatten(const struct action *action, const struct image *image,
			 struct error *error)
{
	return image->parent ? 0 :
			       fail(error, -ENOENT, "image '%s' has no parent",
				    image->spec);
}

static void watch_flatten(struct timer *timer)
{
	struct attempt *attempt = container_of(timer, struct attempt, poll);
	const struct image *image =
		image_by_id(attempt->catalog, attempt->image);
	const int err = image ? image_flatten_state(&image->head.info,
						    &attempt->percent) :
				0;

	if (err != -EINPROGRESS || attempt->catalog->stopping) {
		ended(attempt, fail(&attempt->error, err, "cannot flatten: %s",
				    strerror(-err)));
		return;
	}
	if (attempt->cancelled)
		image_cancel_flatten(&image->head.info);
	sched_timer(attempt->catalog->sched, timer, POLL);
}

static void flatten_begun(void *arg, int err)
{
	struct attempt *attempt = arg;

	attempt->poll.fire = watch_flatten;
	if (err)
		ended(attempt, err);
	else
		watch_flatten(&attempt->poll);
}

static void start_flatten(struct attempt *attempt, const struct image *image,
			  const char *spec)
{
	if (image->parent)
		image_flatten(attempt->catalog, spec, &attempt->error,
			      flatten_begun, attempt);
	else
		ended(attempt, 0);
}

static int check_removal(const struct action *action, const struct image *image,
			 struct error *error)
{
	if (!image_next_snapshot(&image->head.info, false))
		return 0;
	return fail(
		error, -EBUSY,
		"image '%s' has snapshots: remove them first, with 'urbd snap purge'",
		image->spec);
}

static void start_removal(struct attempt *attempt, const struct image *image,
			  const char *spec)
{
	if (attempt->action->in_trash)
		trash_remove(attempt->catalog, spec, time(NULL),
			     &attempt->error, ended, attempt);
	else
		image_retire(attempt->catalog, spec,
			     retirement_of(attempt->catalog, spec), time(NULL),
			     &attempt->error, ended, attempt);
}

static int check_step(const struct action *action, const struct image *image,
		      struct error *error)
{
	return migration_check(&image->head.info, action->step, error);
}

static void step_ended(struct migration_run *run, int err)
{
	ended(container_of(run, struct attempt, run), err);
}

static void start_step(struct attempt *attempt, const struct image *image,
		       const char *spec)
{
	int err;

	attempt->run = (struct migration_run){ .step = attempt->action->step,
					       .error = &attempt->error,
					       .done = step_ended };
	err = migration_run(&image->head.info, &attempt->run);
	if (err)
		ended(attempt, err);
}

static const struct action actions[] = {
	{ "flatten", "Flattening image", check_flatten, start_flatten, 0,
	  false },
	{ "remove", "Removing image", check_removal, start_removal, 0, false },
	{ "trash remove", "Removing image", check_removal, start_removal, 0,
	  true },
	{ "migrate execute", "Migrating image", check_step, start_step,
	  MIGRATION_EXECUTE, false },
	{ "migrate commit", "Committing image migration for", check_step,
	  start_step, MIGRATION_COMMIT, false },
	{ "migrate abort", "Aborting image migration for", check_step,
	  start_step, MIGRATION_ABORT, false },
};

const struct action *action_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!strcmp(actions[i].name, name))
			return &actions[i];
	}
	return NULL;
}

bool action_is_urgent(const struct action *action)
{
	return action->step == MIGRATION_ABORT;
}

int action_target(const struct action *action, struct catalog *catalog,
		  const char *spec, const struct image_info **info,
		  struct error *error)
{
	int err;

	if (action->start == start_step)
		return migration_find(catalog, spec, info, error);
	err = catalog_find(catalog, spec, info, error);
	if (!err && *(*info)->snap)
		return fail(error, -EINVAL,
			    "this command takes an image, not a snapshot");
	if (!err && action->in_trash != !!(*info)->trashed)
		return fail(error, -ENOENT, "image '%s' is %s the trash",
			    (*info)->name, action->in_trash ? "not in" : "in");
	return err;
}

static char *describe(const struct action *action, const struct image *image)
{
	const struct image_info *info = &image->head.info;

	if (action->in_trash)
		return format_text("%s %s/%s%s%s from trash", action->doing,
				   info->pool, info->namespace,
				   *info->namespace ? "/" : "",
				   strrchr(image->spec, '/') + 1);
	if (action->start != start_step || action->step != MIGRATION_EXECUTE)
		return format_text("%s %s", action->doing, image->spec);
	return format_text(
		"%s %s to %s", action->doing,
		json_get_string(image->migration->saved, "source"),
		json_get_string(image->migration->saved, "destination"));
}

int action_check(const struct action *action, const struct image_info *info,
		 char **message, struct error *error)
{
	const int err = action->check(action, face_of(info)->image, error);

	if (!err)
		*message = describe(action, face_of(info)->image);
	return err;
}

void attempt_start(struct attempt *attempt)
{
	const struct image *image =
		image_by_id(attempt->catalog, attempt->image);
	char *spec;

	if (!image || image->is_stage) {
		ended(attempt, 0);
		return;
	}
	spec = info_id_spec(&image->head.info);
	attempt->action->start(attempt, image, spec);
	free(spec);
}

u32 attempt_percent(const struct attempt *attempt)
{
	return attempt->run.migration ? migration_percent(&attempt->run) :
					attempt->percent;
}

void attempt_cancel(struct attempt *attempt)
{
	attempt->cancelled = true;
	if (attempt->run.migration)
		migration_cancel(&attempt->run);
}
