// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "control/describe.h"
#include "control/methods.h"
#include "control/pager.h"
#include "control/vigil.h"
#include "image/snapshot.h"
#include "image/spec.h"

static void create(struct call *call, void *context)
{
	snapshot_create(served_catalog(context), call_spec(call), time(NULL),
			&call->error, call_done, call);
}

static void remove_snap(struct call *call, void *context)
{
	const bool force = json_get_bool(call->params, "force");

	(force ? snapshot_force_remove :
		 snapshot_remove)(served_catalog(context), call_spec(call),
				  &call->error, call_done, call);
}

static void rename_snap(struct call *call, void *context)
{
	snapshot_rename(served_catalog(context), call_spec(call),
			json_get_string(call->params, "name"), &call->error,
			call_done, call);
}

static void protect(struct call *call, void *context)
{
	snapshot_protect(served_catalog(context), call_spec(call),
			 json_get_bool(call->params, "protect"), &call->error,
			 call_done, call);
}

static void rollback(struct call *call, void *context)
{
	snapshot_rollback(served_catalog(context), call_spec(call),
			  &call->error, call_done, call);
}

static void limit(struct call *call, void *context)
{
	snapshot_set_limit(served_catalog(context), call_spec(call),
			   json_get(call->params, "limit") ?
				   json_get_u64(call->params, "limit") :
				   NO_SNAPSHOT_LIMIT,
			   &call->error, call_done, call);
}

struct lister {
	struct call *call;
	struct task task;
	struct snapshot_pager pager;
};

static void list_page(struct task *task)
{
	struct lister *lister = container_of(task, struct lister, task);
	struct call *call = lister->call;
	json_object *rows = json_object_new_array();

	json_set(call->result, "snapshots", rows);
	while (pager_fill(&lister->pager, rows)) {
		if (call_send_page(call, task))
			return;
	}
	free(lister);
	call_finish(call, 0);
}

static void list_in_pages(struct call *call, const struct image_info *info)
{
	struct lister *lister = xzalloc(sizeof(*lister));

	lister->call = call;
	lister->task.run = list_page;
	lister->pager.all = json_get_bool(call->params, "all");
	lister->pager.describe = describe_snapshot;
	pager_start(&lister->pager, info);
	list_page(&lister->task);
}

static void list(struct call *call, void *context)
{
	const struct image_info *info;
	const int err = catalog_find(served_catalog(context), call_spec(call),
				     &info, &call->error);

	if (err) {
		call_finish(call, err);
		return;
	}
	json_set_image_id(call->result, info);
	if (!json_get(call->params, "from_snap")) {
		list_in_pages(call, info);
		return;
	}
	json_set(call->result, "snapshots", json_object_new_array());
	describe_snapshots(json_get(call->result, "snapshots"), info,
			   call->params);
	call_finish(call, 0);
}

static void children(struct call *call, void *context)
{
	const struct image_info *info;
	const int err = catalog_find(served_catalog(context), call_spec(call),
				     &info, &call->error);

	json_set(call->result, "children", json_object_new_array());
	if (!err)
		describe_children(json_get(call->result, "children"), info);
	call_finish(call, err);
}

struct flattening {
	struct vigil vigil;
	struct catalog *catalog;
	char *spec; /* by its id, as it may be renamed */
};

static int look_at_flatten(struct vigil *vigil, u32 *percent)
{
	const struct flattening *flattening =
		container_of(vigil, struct flattening, vigil);
	struct error *error = &vigil->call->error;
	const struct image_info *info;
	int err = catalog_find(flattening->catalog, flattening->spec, &info,
			       error);

	if (err)
		return err;
	err = image_flatten_state(info, percent);
	if (!err || err == -EINPROGRESS)
		return err;
	if (err == -ENOSPC)
		return fail(
			error, err,
			"the store has no room for the parent's data or for metadata, so the clone stays as it was: see 'urbd df'");
	return fail(
		error, err,
		"cannot flatten, so the clone stays as it was: %s; see 'urbd health'",
		strerror(-err));
}

static void end_flatten(struct vigil *vigil, int err)
{
	struct flattening *flattening =
		container_of(vigil, struct flattening, vigil);

	call_finish(vigil->call, err);
	free(flattening->spec);
	free(flattening);
}

static void flatten_begun(void *arg, int err)
{
	struct flattening *flattening = arg;
	struct call *call = flattening->vigil.call;
	const struct image_info *info;

	err = err   ?:
		      catalog_find(flattening->catalog, call_spec(call), &info,
				   &call->error);
	if (err) {
		end_flatten(&flattening->vigil, err);
		return;
	}
	flattening->spec = info_id_spec(info);
	vigil_start(&flattening->vigil, 0);
}

static void flatten(struct call *call, void *context)
{
	struct flattening *flattening = xzalloc(sizeof(*flattening));
	const struct served *served = context;

	flattening->catalog = served->catalog;
	flattening->vigil = (struct vigil){
		.call = call,
		.sched = served->sched,
		.work = "the flatten",
		.resumes = true,
		.look = look_at_flatten,
		.done = end_flatten,
	};
	image_flatten(served->catalog, call_spec(call), &call->error,
		      flatten_begun, flattening);
}

const struct method snap_methods[] = {
	{ "urbd.image.Children", children, PARAMS(SPEC_PARAM) },
	{ "urbd.image.Flatten", flatten, PARAMS(SPEC_PARAM) },
	{ "urbd.snap.Create", create, PARAMS(SPEC_PARAM) },
	{ "urbd.snap.Limit", limit,
	  PARAMS(SPEC_PARAM, { "limit", PARAM_U64, false }) },
	{ "urbd.snap.List", list,
	  PARAMS(SPEC_PARAM, { "all", PARAM_BOOL, false },
		 { "from_snap", PARAM_STRING, false },
		 { "to_snap", PARAM_STRING, false }) },
	{ "urbd.snap.Protect", protect,
	  PARAMS(SPEC_PARAM, { "protect", PARAM_BOOL, true }) },
	{ "urbd.snap.Remove", remove_snap,
	  PARAMS(SPEC_PARAM, { "force", PARAM_BOOL, false }) },
	{ "urbd.snap.Rename", rename_snap,
	  PARAMS(SPEC_PARAM, { "name", PARAM_STRING, true }) },
	{ "urbd.snap.Rollback", rollback, PARAMS(SPEC_PARAM) },
	{ 0 },
};
