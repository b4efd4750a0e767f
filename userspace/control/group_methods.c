// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "control/describe.h"
#include "control/methods.h"
#include "image/group.h"

static void create(struct call *call, void *context)
{
	group_create(served_catalog(context), call_spec(call), &call->error,
		     call_done, call);
}

static void remove_group(struct call *call, void *context)
{
	group_remove(served_catalog(context), call_spec(call), &call->error,
		     call_done, call);
}

static void rename_group(struct call *call, void *context)
{
	group_rename(served_catalog(context), call_spec(call),
		     json_get_string(call->params, "dest"), &call->error,
		     call_done, call);
}

static void add_image(struct call *call, void *context)
{
	group_add_image(served_catalog(context), call_spec(call),
			json_get_string(call->params, "image"), &call->error,
			call_done, call);
}

static void remove_image(struct call *call, void *context)
{
	group_remove_image(served_catalog(context), call_spec(call),
			   json_get_string(call->params, "image"), &call->error,
			   call_done, call);
}

static void create_snap(struct call *call, void *context)
{
	group_snap_create(served_catalog(context), call_spec(call), time(NULL),
			  &call->error, call_done, call);
}

static void remove_snap(struct call *call, void *context)
{
	group_snap_remove(served_catalog(context), call_spec(call),
			  &call->error, call_done, call);
}

static void rename_snap(struct call *call, void *context)
{
	group_snap_rename(served_catalog(context), call_spec(call),
			  json_get_string(call->params, "name"), &call->error,
			  call_done, call);
}

static void roll_back(struct call *call, void *context)
{
	group_snap_rollback(served_catalog(context), call_spec(call),
			    &call->error, call_done, call);
}

static void list(struct call *call, void *context)
{
	call_finish(call,
		    place_for_each_group(served_catalog(context),
					 json_get_string(call->params, "pool"),
					 json_append_string, call_names(call),
					 &call->error));
}

static void list_images(struct call *call, void *context)
{
	json_object *images = json_object_new_array();

	json_set(call->result, "images", images);
	call_finish(call, group_for_each_image(
				  served_catalog(context), call_spec(call),
				  describe_briefly, images, &call->error));
}

static void list_snaps(struct call *call, void *context)
{
	call_finish(call,
		    group_for_each_snapshot(served_catalog(context),
					    call_spec(call), json_append_string,
					    call_names(call), &call->error));
}

const struct method group_methods[] = {
	{ "urbd.group.AddImage", add_image,
	  PARAMS(SPEC_PARAM, { "image", PARAM_STRING, true }) },
	{ "urbd.group.Create", create, PARAMS(SPEC_PARAM) },
	{ "urbd.group.CreateSnap", create_snap, PARAMS(SPEC_PARAM) },
	{ "urbd.group.List", list, PARAMS(PLACE_PARAM) },
	{ "urbd.group.ListImages", list_images, PARAMS(SPEC_PARAM) },
	{ "urbd.group.ListSnaps", list_snaps, PARAMS(SPEC_PARAM) },
	{ "urbd.group.Remove", remove_group, PARAMS(SPEC_PARAM) },
	{ "urbd.group.RemoveImage", remove_image,
	  PARAMS(SPEC_PARAM, { "image", PARAM_STRING, true }) },
	{ "urbd.group.RemoveSnap", remove_snap, PARAMS(SPEC_PARAM) },
	{ "urbd.group.Rename", rename_group,
	  PARAMS(SPEC_PARAM, { "dest", PARAM_STRING, true }) },
	{ "urbd.group.RenameSnap", rename_snap,
	  PARAMS(SPEC_PARAM, { "name", PARAM_STRING, true }) },
	{ "urbd.group.Rollback", roll_back, PARAMS(SPEC_PARAM) },
	{ 0 },
};
