// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/describe.h"
#include "control/extents.h"
#include "control/points.h"
#include "image/detour.h"
#include "image/spec.h"
#include "image/usage.h"

/* A page of usage ends with the batch that brings it to so many rows. */
#define USAGE_PAGE 250
/* Images that share one trip to the thread that scans the index. */
#define USAGE_BATCH 16

struct diff_call {
	struct call *call;
	struct opener opener;
	struct diff diff;
	struct extent_page page;
};

static bool add_extent(struct diff *diff, const struct diff_extent *extent)
{
	struct diff_call *dc = container_of(diff, struct diff_call, diff);

	if (extent_page_add(&dc->page, extent))
		return true;
	json_set_u64(dc->call->result, "next", extent->offset);
	return false;
}

static bool diff_wanted(struct diff *diff)
{
	return !call_abandoned(
		container_of(diff, struct diff_call, diff)->call);
}

static void diff_done(struct diff *diff, int err)
{
	struct diff_call *dc = container_of(diff, struct diff_call, diff);
	const struct image_info *info = image_info(&dc->opener);
	struct call *call = dc->call;

	json_set_string(call->result, "extents", dc->page.text);
	json_set_u64(call->result, "size", info->size);
	json_set_u64(call->result, "order", info->layout.order);
	json_set_u64(call->result, "stripe_unit", info->layout.stripe_unit);
	json_set_u64(call->result, "stripe_count", info->layout.stripe_count);
	image_close(&dc->opener);
	free(dc);
	call_finish(call, err);
}

static void get_diff(struct call *call, void *context)
{
	struct diff_call *dc = xzalloc(sizeof(*dc));
	const struct image_info *from;
	const int err = open_for_page(call, context, &dc->opener, &from);

	if (err) {
		free(dc);
		call_finish(call, err);
		return;
	}
	dc->call = call;
	dc->diff = (struct diff){
		.to = &dc->opener,
		.from = from,
		.without_parent = json_get_bool(call->params, "without_parent"),
		.whole_object = json_get_bool(call->params, "whole_object"),
		.settled = json_get(call->params, "ends"),
		.offset = json_get_u64(call->params, "offset"),
		.end = UINT64_MAX,
		.visit = add_extent,
		.proceed = diff_wanted,
		.done = diff_done,
		.error = &call->error,
	};
	diff_start(&dc->diff);
}

struct measured {
	struct usage usage;
	struct usage_call *uc;
	json_object *rows;
};

struct usage_call {
	struct call *call;
	struct catalog *catalog;
	json_object *rows; /* the call's result owns it */
	char after[NAME_MAX_BYTES + 1]; /* the last image that was begun */
	bool settled;
	struct measured batch[USAGE_BATCH];
	size_t count, running;
	int err;
	struct task next_page;
};

static struct measured *measured_of(struct usage *usage)
{
	return container_of(usage, struct measured, usage);
}

static void add_row(struct usage *usage, const struct image_info *info,
		    u64 bytes)
{
	json_object *row = json_append(measured_of(usage)->rows);

	json_set_string(row, "name", info->name);
	json_set_image_id(row, info);
	if (info->snap_id) {
		json_set_string(row, "snapshot", info->snap);
		json_set_u64(row, "snapshot_id", info->snap_id);
	}
	json_set_u64(row, "provisioned_size", info->size);
	json_set_u64(row, "used_size", info->thick ? info->size : bytes);
}

static bool usage_wanted(struct usage *usage)
{
	return !call_abandoned(measured_of(usage)->uc->call);
}

static void end_usage(struct usage_call *uc, int err)
{
	struct call *call = uc->call;

	free(uc);
	call_finish(call, err);
}

static void image_measured(struct usage *usage, int err);

static void measure(struct usage_call *uc, const struct image_info *info,
		    const struct image_info *from)
{
	struct measured *measured = &uc->batch[uc->count++];
	struct call *call = uc->call;

	measured->uc = uc;
	measured->rows = json_object_new_array();
	measured->usage = (struct usage){
		.last = info,
		.from = from,
		.exact = json_get_bool(call->params, "exact"),
		.settled = uc->settled,
		.row = add_row,
		.proceed = usage_wanted,
		.done = image_measured,
		.error = &call->error,
	};
	uc->running++;
	usage_start(&measured->usage);
}

static bool join_batch(void *arg, const struct image_info *info)
{
	struct usage_call *uc = arg;
	struct error why;

	if (image_check_whole(info, &why))
		json_set_string(json_append(uc->rows), "left_out", why.text);
	else
		measure(uc, info, NULL);
	name_copy(uc->after, info->name);
	return uc->count < USAGE_BATCH;
}

static void begin_batch(struct usage_call *uc)
{
	struct call *call = uc->call;
	const int err =
		catalog_list(uc->catalog, json_get_string(call->params, "pool"),
			     uc->after, join_batch, uc, &call->error);

	if (!uc->count)
		end_usage(uc, err);
}

static void end_batch(struct usage_call *uc)
{
	const bool more = !uc->err && uc->count == USAGE_BATCH;
	json_object *row;

	for (size_t i = 0; i < uc->count; i++) {
		json_for_each(row, uc->batch[i].rows)
			json_object_array_add(uc->rows, json_object_get(row));
		json_object_put(uc->batch[i].rows);
	}
	uc->count = 0;
	uc->settled = true;
	if (more && json_object_array_length(uc->rows) < USAGE_PAGE) {
		begin_batch(uc);
	} else if (!more || !call_send_page(uc->call, &uc->next_page)) {
		json_set_bool(uc->call->result, "more", more);
		end_usage(uc, uc->err);
	}
}

static void image_measured(struct usage *usage, int err)
{
	struct usage_call *uc = measured_of(usage)->uc;

	uc->err = err ?: uc->err; /* the last, as its text is */
	if (!--uc->running)
		end_batch(uc);
}

static void begin_page(struct usage_call *uc)
{
	uc->rows = json_object_new_array();
	json_set(uc->call->result, "images", uc->rows);
}

static void next_page(struct task *task)
{
	struct usage_call *uc =
		container_of(task, struct usage_call, next_page);

	begin_page(uc);
	begin_batch(uc);
}

static struct usage_call *new_usage(struct call *call, struct served *served)
{
	struct usage_call *uc = xzalloc(sizeof(*uc));

	uc->call = call;
	uc->catalog = served->catalog;
	uc->next_page.run = next_page;
	begin_page(uc);
	return uc;
}

static void get_usage(struct call *call, void *context)
{
	struct usage_call *uc = new_usage(call, context);
	const struct image_info *info, *from;
	int err =
		catalog_find(uc->catalog, call_spec(call), &info, &call->error);

	err = err ?: find_from_snap(call, info, &from);
	if (err)
		end_usage(uc, err);
	else
		measure(uc, info, from);
}

static void get_pool_usage(struct call *call, void *context)
{
	struct usage_call *uc = new_usage(call, context);

	name_copy(uc->after, json_get_string(call->params, "after") ?: "");
	begin_batch(uc);
}

const struct method diff_methods[] = {
	{ "urbd.image.Diff", get_diff,
	  PARAMS(SPEC_PARAM, { "from_snap", PARAM_STRING, false },
		 { "from_id", PARAM_U64, false },
		 { "without_parent", PARAM_BOOL, false },
		 { "whole_object", PARAM_BOOL, false },
		 { "offset", PARAM_U64, false },
		 { "ends", PARAM_STRING, false }) },
	{ "urbd.image.Usage", get_usage,
	  PARAMS(SPEC_PARAM, { "from_snap", PARAM_STRING, false },
		 { "exact", PARAM_BOOL, false }) },
	{ "urbd.pool.Usage", get_pool_usage,
	  PARAMS({ "pool", PARAM_STRING, true },
		 { "after", PARAM_STRING, false },
		 { "exact", PARAM_BOOL, false }) },
	{ 0 },
};
