// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <uuid.h>

#include "front/netlink/mapping.h"

static void adopt_if_ours(void *arg, const struct module_device *device)
{
	struct mappings *mappings = arg;

	if (!uuid_compare(device->identity.store,
			  catalog_store_uuid(mappings->env->catalog)))
		mapping_adopt(mappings, device);
}

static int start(const struct front_env *env, void **state, struct error *error)
{
	struct mappings *mappings = xzalloc(sizeof(*mappings));

	mappings->env = env;
	list_init(&mappings->all);
	module_for_each_device(adopt_if_ours, mappings);
	while (mappings->busy)
		loop_turn(env->loop);
	*state = mappings;
	return 0;
}

static bool stop(void *state)
{
	if (!mappings_stop(state))
		return false;
	free(state);
	return true;
}

static void map(struct call *call, void *state)
{
	const u64 depth = json_get_u64(call->params, "queue_depth");
	const u64 timeout = json_get_u64(call->params, "timeout");
	const struct map_request request = {
		.spec = json_get_string(call->params, "spec"),
		.read_only = json_get_bool(call->params, "read_only"),
		.no_trim = json_get_bool(call->params, "no_trim"),
		.queue_depth = MIN(depth, UINT32_MAX),
		.timeout = MIN(timeout, UINT32_MAX),
	};

	mapping_add(state, &request, call);
}

static const struct method methods[] = {
	{ "urbd.device.Map", map,
	  PARAMS({ "spec", PARAM_STRING, true },
		 { "read_only", PARAM_BOOL, false },
		 { "no_trim", PARAM_BOOL, false },
		 { "queue_depth", PARAM_U64, false },
		 { "timeout", PARAM_U64, false }) },
	{ 0 },
};

const struct front netlink_front = {
	.start = start,
	.stop = stop,
	.methods = methods,
};
