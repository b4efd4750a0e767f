// SPDX-License-Identifier: GPL-2.0
/* The commands that tell how all stores are doing. */
#include <stdio.h>

#include "cli/output.h"
#include "control/client.h"

static void print_space(json_object *space)
{
	const struct column columns[] = {
		{ .title = "SIZE", .key = "total_bytes", .size = true },
		{ .title = "USED", .key = "used_bytes", .size = true },
		{ .title = "AVAIL", .key = "avail_bytes", .size = true },
		{ .title = "%USED", .key = "percent", .number = true },
		{ .title = "DATA", .key = "data_bytes", .size = true },
		{ .title = "METADATA", .key = "metadata_bytes", .size = true },
		{ .title = "RESERVE", .key = "reserve_bytes", .size = true },
		{ .title = json_get_u64(space, "thick_bytes") ? "THICK" : NULL,
		  .key = "thick_bytes",
		  .size = true },
		{ 0 },
	};
	json_object *rows = json_object_new_array();

	json_set_u64(space, "percent",
		     100 * json_get_u64(space, "used_bytes") /
			     json_get_u64(space, "total_bytes"));
	json_object_array_add(rows, json_object_get(space));
	print_table(columns, rows);
	json_object_put(rows);
	if (json_get_bool(space, "reclaiming"))
		puts("The space of removed images is still coming back.");
}

static int df(const struct args *args, struct error *error)
{
	json_object *space;
	const int err = client_call("urbd.store.Space", NULL, &space, error);

	if (err)
		return err;
	if (!print_json(args, space))
		print_space(space);
	json_object_put(space);
	return 0;
}

static int health(const struct args *args, struct error *error)
{
	json_object *result, *check;
	const int err = client_call("urbd.store.Health", NULL, &result, error);

	if (err)
		return err;
	if (!print_json(args, result)) {
		puts(json_get_string(result, "status"));
		json_for_each(check, json_get(result, "checks"))
			printf("%s: %s\n", json_get_string(check, "code"),
			       json_get_string(check, "message"));
	}
	json_object_put(result);
	return 0;
}

const struct command health_commands[] = {
	{
		.name = "df",
		.summary = "Show how the store's space is used",
		.example = "urbd df --format json",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = df,
	},
	{
		.name = "health",
		.summary = "Report lack of space, damage and failures",
		.example = "urbd health",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = health,
	},
	{ 0 },
};
