// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/points.h"
#include "image/geometry.h"
#include "image/map.h"
#include "image/sparsify.h"

#define MAP_PAGE_BYTES (16 * MAP_CRC_BYTES)

struct read_call {
	struct call *call;
	struct opener opener;
	struct map_read read;
	u8 states[MAP_PAGE_BYTES];
};

static void map_was_read(struct map_read *read, int err)
{
	struct read_call *rc = container_of(read, struct read_call, read);
	const size_t bytes =
		DIV_ROUND_UP(read->end - read->first, MAP_STATES_PER_BYTE);
	struct call *call = rc->call;
	char *text = xzalloc(2 * bytes + 1);

	/* A digit for every two objects. */
	for (size_t i = 0; i < 2 * bytes; i++)
		text[i] = "0123456789abcdef"[rc->states[i / 2] >> (~i % 2 * 4) &
					     15];
	json_set_string(call->result, "states", text);
	free(text);
	image_close(&rc->opener);
	free(rc);
	call_finish(call, err);
}

static int aim_read(struct read_call *rc)
{
	const struct image_info *info = image_info(&rc->opener);
	const u64 objects = objects_in(&info->layout, info->size);
	struct call *call = rc->call;
	const u64 first = json_get_u64(call->params, "offset");

	if (objects > MAP_MAX_OBJECTS)
		return fail(
			&call->error, -EINVAL,
			"'%s' has %llu objects, and a map holds at most %llu: use 'urbd diff --whole-object'",
			call_spec(call), objects, MAP_MAX_OBJECTS);
	if (first > objects || first % MAP_STATES_PER_BYTE)
		return fail(&call->error, -EINVAL,
			    "no page of the map starts at object %llu", first);
	rc->read = (struct map_read){
		.opener = &rc->opener,
		.first = first,
		.end = MIN(objects,
			   first + sizeof(rc->states) * MAP_STATES_PER_BYTE),
		.states = rc->states,
		.done = map_was_read,
		.error = &call->error,
	};
	json_set_u64(call->result, "objects", objects);
	if (rc->read.end < objects)
		json_set_u64(call->result, "next", rc->read.end);
	return 0;
}

static void read_map(struct call *call, void *context)
{
	struct read_call *rc = xzalloc(sizeof(*rc));
	const struct image_info *none;
	int err = open_for_page(call, context, &rc->opener, &none);

	rc->call = call;
	if (err)
		goto refuse;
	err = aim_read(rc);
	if (!err) {
		map_read_start(&rc->read);
		return;
	}
	image_close(&rc->opener);
refuse:
	free(rc);
	call_finish(call, err);
}

/* A call that shows progress. */
struct long_call {
	struct call *call;
	struct opener opener;
	union {
		struct map_audit audit;
		struct sparsify sparsify;
	};
};

static void end_long_call(struct long_call *lc, int err)
{
	struct call *call = lc->call;

	free(lc);
	call_finish(call, err);
}

static bool audit_wanted(struct map_audit *audit, u32 percent)
{
	return call_proceed(container_of(audit, struct long_call, audit)->call,
			    percent);
}

static void audited(struct map_audit *audit, int err)
{
	struct long_call *lc = container_of(audit, struct long_call, audit);

	json_set_u64(lc->call->result, "faults", audit->faults);
	json_set_u64(lc->call->result, "first_fault", audit->first_fault);
	image_close(&lc->opener);
	end_long_call(lc, err);
}

static void check_map(struct call *call, void *context)
{
	struct long_call *lc = xzalloc(sizeof(*lc));
	const int err = open_to_read(call, context, &lc->opener);

	lc->call = call;
	lc->audit = (struct map_audit){
		.opener = &lc->opener,
		.mend = json_get_bool(call->params, "mend"),
		.proceed = audit_wanted,
		.done = audited,
		.error = &call->error,
	};
	if (err)
		end_long_call(lc, err);
	else
		map_audit_start(&lc->audit);
}

static bool sparsify_wanted(struct sparsify *sparsify, u32 percent)
{
	return call_proceed(
		container_of(sparsify, struct long_call, sparsify)->call,
		percent);
}

static void sparsified(struct sparsify *sparsify, int err)
{
	struct long_call *lc =
		container_of(sparsify, struct long_call, sparsify);

	if (err) {
		end_long_call(lc, err);
		return;
	}
	image_make_thin(sparsify->catalog, sparsify->spec, sparsify->error,
			call_done, lc->call);
	free(lc);
}

static void start_sparsify(struct call *call, void *context)
{
	struct long_call *lc = xzalloc(sizeof(*lc));
	const struct served *served = context;

	lc->call = call;
	lc->sparsify = (struct sparsify){
		.spec = call_spec(call),
		.sparse_size = json_get_u64(call->params, "sparse_size"),
		.proceed = sparsify_wanted,
		.done = sparsified,
		.error = &call->error,
	};
	sparsify_start(&lc->sparsify, served->catalog);
}

const struct method map_methods[] = {
	{ "urbd.image.ReadMap", read_map,
	  PARAMS(SPEC_PARAM, { "offset", PARAM_U64, false },
		 { "ends", PARAM_STRING, false }) },
	{ "urbd.image.CheckMap", check_map,
	  PARAMS(SPEC_PARAM, { "mend", PARAM_BOOL, false }) },
	{ "urbd.image.Sparsify", start_sparsify,
	  PARAMS(SPEC_PARAM, { "sparse_size", PARAM_U64, true }) },
	{ 0 },
};
