// SPDX-License-Identifier: GPL-2.0
#include "cli/extents.h"
#include "cli/image.h"
#include "control/client.h"
#include "control/extents.h"

/* Replaces *@page, which starts as NULL, with the next. */
static int fetch(struct diff_query *query, json_object **page,
		 struct error *error)
{
	json_object *params = params_about(query->spec);
	int err;

	json_set_string(params, "from_snap", query->from_snap);
	json_set_u64(params, "from_id", query->from_id);
	json_set_bool(params, "without_parent", query->without_parent);
	json_set_bool(params, "whole_object", query->whole_object);
	json_set_string(params, "ends", json_get_string(*page, "ends"));
	json_set_u64(params, "offset", json_get_u64(*page, "next"));
	json_object_put(*page);
	*page = NULL;
	err = client_call("urbd.image.Diff", params, page, error);
	query->size = json_get_u64(*page, "size");
	query->layout = (struct urbd_layout){
		.order = json_get_u64(*page, "order"),
		.stripe_unit = json_get_u64(*page, "stripe_unit"),
		.stripe_count = json_get_u64(*page, "stripe_count"),
	};
	return err;
}

int diff_each(struct diff_query *query,
	      int (*visit)(void *arg, const struct diff_extent *extent),
	      void *arg, struct error *error)
{
	json_object *page = NULL;
	int err;

	do {
		struct diff_extent extent = { 0 };
		const char *text;

		err = fetch(query, &page, error);
		text = json_get_string(page, "extents") ?: "";
		while (!err && extent_page_next(&text, &extent))
			err = visit(arg, &extent);
	} while (!err && json_get(page, "next"));
	json_object_put(page);
	return err;
}
