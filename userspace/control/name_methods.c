// SPDX-License-Identifier: GPL-2.0
/* Renaming, the trash, and advisory locks. */
#include <stdlib.h>
#include <time.h>

#include "control/describe.h"
#include "control/methods.h"
#include "image/advisory.h"
#include "image/rename.h"

static void rename_image(struct call *call, void *context)
{
	image_rename(served_catalog(context), call_spec(call),
		     json_get_string(call->params, "dest"), &call->error,
		     call_done, call);
}

static u64 time_param(const struct call *call, const char *key)
{
	return json_get(call->params, key) ? json_get_u64(call->params, key) :
					     (u64)time(NULL);
}

static void move_to_trash(struct call *call, void *context)
{
	trash_move(served_catalog(context), call_spec(call), time(NULL),
		   time_param(call, "expires"), &call->error, call_done, call);
}

static void restore(struct call *call, void *context)
{
	trash_restore(served_catalog(context), call_spec(call),
		      json_get_string(call->params, "name"), &call->error,
		      call_done, call);
}

static void remove_from_trash(struct call *call, void *context)
{
	trash_remove(served_catalog(context), call_spec(call),
		     time_param(call, "expired_by"), &call->error, call_done,
		     call);
}

static void add_lock(struct call *call, void *context)
{
	const struct advisory_lock lock = {
		.id = json_get_string(call->params, "id"),
		.locker = arc4random() >> 1,
		.pid = json_get_u64(call->params, "pid"),
		.tag = json_get_string(call->params, "tag"),
	};

	advisory_add(served_catalog(context), call_spec(call), &lock,
		     &call->error, call_done, call);
}

static void remove_lock(struct call *call, void *context)
{
	advisory_remove(served_catalog(context), call_spec(call),
			json_get_string(call->params, "id"),
			json_get_u64(call->params, "locker"), &call->error,
			call_done, call);
}

static void list_locks(struct call *call, void *context)
{
	const struct image_info *info;
	const int err = catalog_find(served_catalog(context), call_spec(call),
				     &info, &call->error);

	if (!err)
		describe_locks(call->result, info);
	call_finish(call, err);
}

const struct method name_methods[] = {
	{ "urbd.image.Rename", rename_image,
	  PARAMS(SPEC_PARAM, { "dest", PARAM_STRING, true }) },
	{ "urbd.lock.Add", add_lock,
	  PARAMS(SPEC_PARAM, { "id", PARAM_STRING, true },
		 { "pid", PARAM_U64, false }, { "tag", PARAM_STRING, false }) },
	{ "urbd.lock.List", list_locks, PARAMS(SPEC_PARAM) },
	{ "urbd.lock.Remove", remove_lock,
	  PARAMS(SPEC_PARAM, { "id", PARAM_STRING, true },
		 { "locker", PARAM_U64, true }) },
	{ "urbd.trash.Move", move_to_trash,
	  PARAMS(SPEC_PARAM, { "expires", PARAM_U64, false }) },
	{ "urbd.trash.Remove", remove_from_trash,
	  PARAMS(SPEC_PARAM, { "expired_by", PARAM_U64, false }) },
	{ "urbd.trash.Restore", restore,
	  PARAMS(SPEC_PARAM, { "name", PARAM_STRING, false }) },
	{ 0 },
};
