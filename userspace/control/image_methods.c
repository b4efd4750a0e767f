// SPDX-License-Identifier: GPL-2.0
#include <time.h>
#include <uuid.h>

#include "control/describe.h"
#include "control/methods.h"
#include "image/features.h"
#include "image/placement.h"
#include "image/retire.h"

bool call_options(struct call *call, const struct served *served,
		  struct image_options *options)
{
	const u64 order = json_get_u64(call->params, "order");
	const u64 unit = json_get_u64(call->params, "stripe_unit");
	const u64 count = json_get_u64(call->params, "stripe_count");
	const char *data_pool = json_get_string(call->params, "data_pool");
	int err = 0;

	*options = (struct image_options){
		.size = json_get_u64(call->params, "size"),
		.layout.order = MIN(order, UINT32_MAX),
		.layout.stripe_unit = MIN(unit, UINT32_MAX),
		.layout.stripe_count = count,
		.features = json_get_u64(call->params, "features"),
		.guards_parent = json_get_bool(call->params, "guards_parent"),
		.thick = json_get_bool(call->params, "thick"),
		.created = time(NULL),
	};
	uuid_generate_random(options->uuid);
	if (count > UINT32_MAX)
		err = fail(&call->error, -EINVAL,
			   "the stripe count must be below 2^32");
	else if (data_pool)
		err = pool_id_of(served->catalog, data_pool,
				 &options->data_pool, &call->error);
	if (err)
		call_finish(call, err);
	return !err;
}

static void create(struct call *call, void *context)
{
	const struct served *served = context;
	struct image_options options;

	if (call_options(call, context, &options))
		image_clone(served->catalog, call_spec(call),
			    json_get_string(call->params, "parent"), &options,
			    &call->error, call_done, call);
}

static void resize(struct call *call, void *context)
{
	const struct served *served = context;

	image_resize(served->catalog, call_spec(call),
		     json_get_u64(call->params, "size"),
		     json_get_bool(call->params, "allow_shrink"), &call->error,
		     call_done, call);
}

/* A command that has applied the options itself passes all three. */
static void remove_image(struct call *call, void *context)
{
	struct catalog *catalog = served_catalog(context);
	struct retirement how = {
		json_get_bool(call->params, "to_trash"),
		MIN(json_get_u64(call->params, "kept_seconds"), UINT32_MAX),
		json_get_bool(call->params, "parent_to_trash"),
	};

	if (!json_get(call->params, "to_trash"))
		how = retirement_of(catalog, call_spec(call));
	image_retire(catalog, call_spec(call), how, time(NULL), &call->error,
		     call_done, call);
}

static const char *first_name(u64 features)
{
	return feature_name(__builtin_ctzll(features)) ?: "unknown";
}

static int check_toggle(u64 has, u64 features, bool enable, struct error *error)
{
	const u64 fixed = features & (FEATURE_LAYERING | FEATURE_STRIPING |
				      (enable ? FEATURE_DEEP_FLATTEN : 0));
	const u64 already = features & (enable ? has : ~has);

	if (fixed)
		return fail(
			error, -EINVAL,
			"the feature '%s' cannot be %s once an image exists",
			first_name(fixed), enable ? "enabled" : "disabled");
	if (already)
		return fail(error, -EINVAL, "the feature '%s' is already %s",
			    first_name(already),
			    enable ? "enabled" : "disabled");
	return 0;
}

static void set_features(struct call *call, void *context)
{
	/* rbd turns these on and off together. */
	const u64 pair = FEATURE_OBJECT_MAP | FEATURE_FAST_DIFF;
	const bool enable = json_get_bool(call->params, "enable");
	u64 features = json_get_u64(call->params, "features");
	const struct served *served = context;
	const struct image_info *info;
	int err = catalog_find(served->catalog, call_spec(call), &info,
			       &call->error);

	err = err   ?:
		      check_toggle(info->features, features, enable,
				   &call->error);
	if (err) {
		call_finish(call, err);
		return;
	}
	features |= features & pair ? pair : 0;
	image_change_features(served->catalog, call_spec(call),
			      enable ? features : 0, enable ? 0 : features,
			      &call->error, call_done, call);
}

static void get(struct call *call, void *context)
{
	const struct served *served = context;
	const struct image_info *info;
	const int err = catalog_find(served->catalog, call_spec(call), &info,
				     &call->error);

	if (!err)
		describe_image(call->result, info);
	call_finish(call, err);
}

static void init_pool(struct call *call, void *context)
{
	const struct served *served = context;

	pool_create(served->catalog, json_get_string(call->params, "pool"),
		    &call->error, call_done, call);
}

const struct method image_methods[] = {
	{ "urbd.image.Create", create, CREATE_PARAMS },
	{ "urbd.image.Get", get, PARAMS(SPEC_PARAM) },
	{ "urbd.image.Remove", remove_image,
	  PARAMS(SPEC_PARAM, { "to_trash", PARAM_BOOL, false },
		 { "kept_seconds", PARAM_U64, false },
		 { "parent_to_trash", PARAM_BOOL, false }) },
	{ "urbd.image.Resize", resize,
	  PARAMS(SPEC_PARAM, { "size", PARAM_U64, true },
		 { "allow_shrink", PARAM_BOOL, false }) },
	{ "urbd.image.SetFeatures", set_features,
	  PARAMS(SPEC_PARAM, { "features", PARAM_U64, true },
		 { "enable", PARAM_BOOL, true }) },
	{ "urbd.pool.Init", init_pool, PARAMS({ "pool", PARAM_STRING, true }) },
	{ 0 },
};
