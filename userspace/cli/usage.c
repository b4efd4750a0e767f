// SPDX-License-Identifier: GPL-2.0
/* urbd du, laid out as rbd's is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"

struct tally {
	const struct args *args;
	json_object *rows;
	u64 count; /* of rows, before they are merged */
	u64 provisioned, used;
	u64 used_by_snapshots; /* of the image at hand */
	bool to_snapshot; /* there will be no row for the head */
};

static void add_row(struct tally *tally, json_object *row)
{
	const bool merge = args_value(tally->args, "merge-snapshots");
	const bool snapshot = json_get(row, "snapshot");
	const u64 used = json_get_u64(row, "used_size");

	tally->count++;
	tally->used += used;
	if (!snapshot || tally->to_snapshot)
		tally->provisioned += json_get_u64(row, "provisioned_size");
	if (merge && snapshot) {
		tally->used_by_snapshots += used;
		return;
	}
	json_set_u64(row, "used_size", used + tally->used_by_snapshots);
	tally->used_by_snapshots = 0;
	json_object_array_add(tally->rows, json_object_get(row));
}

static void add_rows(struct tally *tally, json_object *rows)
{
	json_object *row;

	json_for_each(row, rows) {
		const char *why = json_get_string(row, "left_out");

		if (why)
			fprintf(stderr, "urbd: not counted: %s\n", why);
		else
			add_row(tally, row);
	}
}

/* Takes over @params. */
static int fetch(struct tally *tally, const char *method, json_object *params,
		 struct error *error)
{
	json_object *rows;
	int err;

	json_set_bool(params, "exact", args_value(tally->args, "exact"));
	err = client_list(method, params, "name", &rows, error);
	if (err)
		return err;
	add_rows(tally, rows);
	json_object_put(rows);
	return 0;
}

static int tally_image(struct tally *tally, struct error *error)
{
	json_object *params;
	const int err = spec_params(tally->args, &params, error);

	if (err)
		return err;
	tally->to_snapshot = strchr(json_get_string(params, "spec"), '@');
	json_set_string(params, "from_snap",
			args_value(tally->args, "from-snap"));
	return fetch(tally, "urbd.image.Usage", params, error);
}

static int tally_pool(struct tally *tally, struct error *error)
{
	json_object *params;

	return place_params(tally->args, NULL, &params, error) ?:
		       fetch(tally, "urbd.pool.Usage", params, error);
}

static void print_plain(const struct tally *tally)
{
	static const struct column columns[] = {
		{ .title = "NAME", .key = "name" },
		{ .title = "PROVISIONED",
		  .key = "provisioned_size",
		  .size = true },
		{ .title = "USED", .key = "used_size", .size = true },
		{ 0 },
	};
	json_object *row;

	json_for_each(row, tally->rows) {
		const char *snapshot = json_get_string(row, "snapshot");
		char *name = format_text("%s%s%s", json_get_string(row, "name"),
					 snapshot ? "@" : "", snapshot ?: "");

		json_set_string(row, "name", name);
		free(name);
	}
	if (tally->count > 1) {
		row = json_object_new_object();
		json_set_string(row, "name", "<TOTAL>");
		json_set_u64(row, "provisioned_size", tally->provisioned);
		json_set_u64(row, "used_size", tally->used);
		json_object_array_add(tally->rows, row);
	}
	print_table(columns, tally->rows);
}

static int du(const struct args *args, struct error *error)
{
	const bool of_pool = !args->nr_operands && !args_value(args, "image") &&
			     !args_value(args, "snap") &&
			     !args_value(args, "from-snap");
	struct tally tally = { .args = args, .rows = json_object_new_array() };
	json_object *all = json_object_new_object();
	const int err = of_pool ? tally_pool(&tally, error) :
				  tally_image(&tally, error);

	json_set(all, "images", tally.rows);
	if (of_pool) {
		json_set_u64(all, "total_provisioned_size", tally.provisioned);
		json_set_u64(all, "total_used_size", tally.used);
	}
	if (!err && !print_json(args, all))
		print_plain(&tally);
	json_object_put(all);
	return err;
}

const struct command usage_commands[] = {
	{
		.name = "disk-usage",
		.aliases = { "du" },
		.operands = "[SPEC]",
		.max_operands = 1,
		.summary = "Show the space that images and snapshots use",
		.example = "urbd du disk --exact",
		.flags =
			FLAGS(IMAGE_FLAGS, SNAP_FLAG,
			      FLAG("from-snap", 0, "NAME",
				   "begin after this snapshot"),
			      FLAG("exact", 0, NULL,
				   "count 4 KiB blocks, and not whole objects"),
			      FLAG("merge-snapshots", 0, NULL,
				   "count snapshots with their image"),
			      FORMAT_FLAGS),
		.run = du,
	},
	{ 0 },
};
