// SPDX-License-Identifier: GPL-2.0
/* Migrations and tasks. */
#include <stdlib.h>
#include <string.h>

#include "control/methods.h"
#include "control/vigil.h"
#include "image/spec.h"
#include "migration/migration.h"
#include "migration/task.h"

#define FIRST_LOOK (100 * MSEC)
#define LIST_PAGE 100

struct preparing {
	struct call *call;
	struct migration_request request;
};

static void prepared(void *arg, int err)
{
	struct preparing *preparing = arg;

	call_finish(preparing->call, err);
	free(preparing);
}

static int check_ends(const struct migration_request *request,
		      const char *data_pool, struct error *error)
{
	const bool from_ceph = is_ceph_spec(request->source);

	if (strchr(request->destination, '@') ||
	    (!request->import && strchr(request->source, '@')))
		return fail(error, -EINVAL,
			    "this command takes images, not snapshots");
	if (is_ceph_spec(request->destination) &&
	    (from_ceph || request->import))
		return fail(
			error, -EINVAL,
			"neither end is a local image: use 'rbd migration'");
	if (data_pool && is_ceph_spec(request->destination))
		return fail(
			error, -EINVAL,
			"--data-pool is for local images: set rbd_default_data_pool in ceph.conf");
	if (request->import && from_ceph && !strchr(request->source, '@'))
		return fail(
			error, -EINVAL,
			"snapshot name was not specified: a source that is only imported must not change");
	return 0;
}

static void prepare(struct call *call, void *context)
{
	const struct served *served = context;
	struct migration_request request = {
		.source = json_get_string(call->params, "source"),
		.destination = call_spec(call),
		.import = json_get_string(call->params, "import"),
		.flatten = json_get_bool(call->params, "flatten"),
		.connection = call_connection(call),
	};
	const int err =
		check_ends(&request, json_get_string(call->params, "data_pool"),
			   &call->error);
	struct preparing *preparing;

	if (err)
		call_finish(call, err);
	if (err || !call_options(call, context, &request.options))
		return;
	preparing = xzalloc(sizeof(*preparing));
	*preparing = (struct preparing){ call, request };
	migration_prepare(served->catalog, &preparing->request, &call->error,
			  prepared, preparing);
}

/* The call only watches: the work goes on without it. */
struct watch {
	struct migration_run run;
	struct vigil vigil;
	struct served *served;
	void (*then)(struct call *call, void *context); /* or NULL */
};

static void end_watch(struct migration_run *run, int err)
{
	struct watch *watch = container_of(run, struct watch, run);

	vigil_cancel(&watch->vigil);
	if (err || !watch->then)
		call_finish(watch->vigil.call, err);
	else
		watch->then(watch->vigil.call, watch->served);
	free(watch);
}

static int look(struct vigil *vigil, u32 *percent)
{
	*percent = migration_percent(
		&container_of(vigil, struct watch, vigil)->run);
	return -EINPROGRESS;
}

static void leave(struct vigil *vigil, int err)
{
	struct watch *watch = container_of(vigil, struct watch, vigil);

	migration_leave(&watch->run);
	end_watch(&watch->run, err);
}

static struct watch *watch_new(struct call *call, struct served *served,
			       enum migration_step step)
{
	struct watch *watch = xzalloc(sizeof(*watch));

	watch->run = (struct migration_run){ .step = step,
					     .error = &call->error,
					     .done = end_watch };
	watch->served = served;
	watch->vigil = (struct vigil){
		.call = call,
		.sched = served->sched,
		.work = "the migration",
		.resumes = true,
		.look = look,
		.done = leave,
	};
	vigil_start(&watch->vigil, FIRST_LOOK);
	return watch;
}

bool call_await_fill(struct call *call, void *context,
		     void (*then)(struct call *call, void *context))
{
	struct served *served = context;
	const struct image_info *info;
	struct watch *watch;
	int err;

	if (catalog_find(served->catalog, call_spec(call), &info,
			 &call->error) ||
	    !migration_is_filling(info))
		return false;
	watch = watch_new(call, served, MIGRATION_EXECUTE);
	watch->then = then;
	err = migration_fill(info, &watch->run);
	if (err)
		end_watch(&watch->run, err);
	return true;
}

static void run(struct call *call, struct served *served,
		enum migration_step step)
{
	struct watch *watch = watch_new(call, served, step);
	const struct image_info *info;
	int err = migration_find(served->catalog, call_spec(call), &info,
				 &call->error);

	watch->run.force = json_get_bool(call->params, "force");
	err = err ?: migration_run(info, &watch->run);
	if (err)
		end_watch(&watch->run, err);
}

static void execute(struct call *call, void *context)
{
	run(call, context, MIGRATION_EXECUTE);
}

static void commit(struct call *call, void *context)
{
	run(call, context, MIGRATION_COMMIT);
}

static void abort_migration(struct call *call, void *context)
{
	run(call, context, MIGRATION_ABORT);
}

static struct tasks *tasks_of(void *context)
{
	return ((struct served *)context)->tasks;
}

static void add_task(struct call *call, void *context)
{
	task_add(tasks_of(context), json_get_string(call->params, "action"),
		 call_spec(call), call->result, &call->error, call_done, call);
}

static void get_task(struct call *call, void *context)
{
	call_finish(call, task_describe(tasks_of(context),
					json_get_string(call->params, "id"),
					call->result, &call->error));
}

static void list_tasks(struct call *call, void *context)
{
	json_object *list = json_object_new_array();

	tasks_list(tasks_of(context), json_get_u64(call->params, "after"),
		   LIST_PAGE, list);
	json_set(call->result, "tasks", list);
	json_set_bool(call->result, "more",
		      json_object_array_length(list) == LIST_PAGE);
	call_finish(call, 0);
}

static void cancel_task(struct call *call, void *context)
{
	task_drop(tasks_of(context), json_get_string(call->params, "id"),
		  &call->error, call_done, call);
}

#define FORCE_PARAMS PARAMS(SPEC_PARAM, { "force", PARAM_BOOL, false })
#define ID_PARAMS PARAMS({ "id", PARAM_STRING, true })

const struct method migration_methods[] = {
	{ "urbd.migration.Abort", abort_migration, FORCE_PARAMS },
	{ "urbd.migration.Commit", commit, FORCE_PARAMS },
	{ "urbd.migration.Execute", execute, PARAMS(SPEC_PARAM) },
	{ "urbd.migration.Prepare", prepare,
	  PARAMS(SPEC_PARAM, { "source", PARAM_STRING, true },
		 { "import", PARAM_STRING, false },
		 { "flatten", PARAM_BOOL, false }, { "size", PARAM_U64, true },
		 { "order", PARAM_U64, true },
		 { "stripe_unit", PARAM_U64, true },
		 { "stripe_count", PARAM_U64, true },
		 { "data_pool", PARAM_STRING, false },
		 { "features", PARAM_U64, true }) },
	{ "urbd.task.Add", add_task,
	  PARAMS(SPEC_PARAM, { "action", PARAM_STRING, true }) },
	{ "urbd.task.Cancel", cancel_task, ID_PARAMS },
	{ "urbd.task.Get", get_task, ID_PARAMS },
	{ "urbd.task.List", list_tasks, PARAMS({ "after", PARAM_U64, false }) },
	{ 0 },
};
