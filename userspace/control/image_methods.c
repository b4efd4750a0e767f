// SPDX-License-Identifier: GPL-2.0
#include <time.h>
#include <uuid.h>

#include "control/methods.h"

/* A page is built on the I/O thread, so it must be short. */
#define LIST_PAGE 250

static const char *spec_of(const struct call *call)
{
	return json_get_string(call->params, "spec");
}

static void create(struct call *call, void *context)
{
	const struct served *served = context;
	const u64 order = json_get_u64(call->params, "order");
	const u64 unit = json_get_u64(call->params, "stripe_unit");
	const u64 count = json_get_u64(call->params, "stripe_count");
	struct image_options options = {
		.size = json_get_u64(call->params, "size"),
		.layout.order = MIN(order, UINT32_MAX),
		.layout.stripe_unit = MIN(unit, UINT32_MAX),
		.layout.stripe_count = count,
		.features = json_get_u64(call->params, "features"),
		.created = time(NULL),
	};

	if (count > UINT32_MAX) {
		call_finish(call, fail(&call->error, -EINVAL,
				       "the stripe count must be below 2^32"));
		return;
	}
	uuid_generate_random(options.uuid);
	image_create(served->catalog, spec_of(call), &options, &call->error,
		     call_done, call);
}

static void resize(struct call *call, void *context)
{
	const struct served *served = context;

	image_resize(served->catalog, spec_of(call),
		     json_get_u64(call->params, "size"),
		     json_get_bool(call->params, "allow_shrink"), &call->error,
		     call_done, call);
}

static void remove_image(struct call *call, void *context)
{
	const struct served *served = context;

	image_remove(served->catalog, spec_of(call), &call->error, call_done,
		     call);
}

static void set_id(json_object *object, const struct image_info *info)
{
	char id[17];

	for (size_t i = 0; i < 8; i++)
		snprintf(id + 2 * i, 3, "%02x", info->uuid[i]);
	json_set_string(object, "id", id);
}

static void describe_opener(void *openers, const struct opener *opener,
			    bool holds_lock)
{
	json_object *entry = json_object_new_object();

	json_set_string(entry, "address",
			opener->kind == OPENER_NBD ? "nbd" : opener->name);
	json_set_u64(entry, "client", opener->pid);
	json_set_u64(entry, "cookie", opener->client);
	json_set_bool(entry, "read_only", opener->read_only);
	json_set_bool(entry, "lock_holder", holds_lock);
	json_object_array_add(openers, entry);
}

static void describe(json_object *object, const struct image_info *info)
{
	json_object *openers = json_object_new_array();

	json_set_string(object, "name", info->name);
	set_id(object, info);
	json_set_u64(object, "size", info->size);
	json_set_u64(object, "order", info->layout.order);
	json_set_u64(object, "stripe_unit", info->layout.stripe_unit);
	json_set_u64(object, "stripe_count", info->layout.stripe_count);
	json_set_u64(object, "features", info->features);
	json_set_u64(object, "created", info->created);
	image_for_each_opener(info, describe_opener, openers);
	json_set(object, "watchers", openers);
}

static void get(struct call *call, void *context)
{
	const struct served *served = context;
	const struct image_info *info;
	const int err = catalog_find(served->catalog, spec_of(call), &info,
				     &call->error);

	if (!err)
		describe(call->result, info);
	call_finish(call, err);
}

static void note_lock(void *entry, const struct opener *opener, bool holds_lock)
{
	if (holds_lock)
		json_set_string(entry, "lock_type", "exclusive");
}

static bool add_row(void *rows, const struct image_info *info)
{
	json_object *entry = json_object_new_object();

	json_set_string(entry, "image", info->name);
	set_id(entry, info);
	json_set_u64(entry, "size", info->size);
	json_set_u64(entry, "format", 2);
	image_for_each_opener(info, note_lock, entry);
	json_object_array_add(rows, entry);
	return json_object_array_length(rows) < LIST_PAGE;
}

static void list(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *rows = json_object_new_array();
	const int err = catalog_list(served->catalog,
				     json_get_string(call->params, "pool"),
				     json_get_string(call->params, "after"),
				     add_row, rows, &call->error);

	json_set(call->result, "images", rows);
	json_set_bool(call->result, "more",
		      json_object_array_length(rows) == LIST_PAGE);
	call_finish(call, err);
}

#define SPEC_PARAM                         \
	{                                  \
		"spec", PARAM_STRING, true \
	}

const struct method image_methods[] = {
	{ "urbd.image.Create", create,
	  PARAMS(SPEC_PARAM, { "size", PARAM_U64, true },
		 { "order", PARAM_U64, true },
		 { "stripe_unit", PARAM_U64, true },
		 { "stripe_count", PARAM_U64, true },
		 { "features", PARAM_U64, true }) },
	{ "urbd.image.Get", get, PARAMS(SPEC_PARAM) },
	{ "urbd.image.List", list,
	  PARAMS({ "pool", PARAM_STRING, true },
		 { "after", PARAM_STRING, false }) },
	{ "urbd.image.Remove", remove_image, PARAMS(SPEC_PARAM) },
	{ "urbd.image.Resize", resize,
	  PARAMS(SPEC_PARAM, { "size", PARAM_U64, true },
		 { "allow_shrink", PARAM_BOOL, false }) },
	{ 0 },
};
