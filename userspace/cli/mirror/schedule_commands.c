// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/mirror/commands.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"
#include "mirror/schedule.h"

/* With none of IMAGE_FLAGS it is the whole store. Put it even after a failure.
 */
static int level_params(const struct args *args, json_object **params,
			struct error *error)
{
	struct args bare = *args;
	char *spec;
	int err;

	*params = NULL;
	if (!args_value(args, "image") &&
	    (args_value(args, "pool") || args_value(args, "namespace")))
		return place_params(args, NULL, params, error);
	*params = json_object_new_object();
	if (!args_value(args, "image"))
		return 0;
	bare.operands[0] = NULL;
	err = args_spec(&bare, &spec, error);
	if (err)
		return err;
	json_set_string(*params, "spec", spec);
	free(spec);
	return 0;
}

static int change(const struct args *args, const char *method,
		  struct error *error)
{
	json_object *params;
	u64 seconds = 0;
	int err = level_params(args, &params, error);

	if (!err && args->operands[0]) {
		err = parse_interval(args->operands[0], &seconds, error);
		json_set_u64(params, "interval", seconds);
	}
	if (!err && args->operands[1]) {
		err = parse_start_time(args->operands[1], &seconds, error);
		json_set_u64(params, "start", seconds);
	}
	err = err ?: client_call(method, json_object_get(params), NULL, error);
	json_object_put(params);
	return err;
}

static int add(const struct args *args, struct error *error)
{
	if (!args->operands[0])
		return fail(
			error, -EINVAL,
			"the interval was not specified: give one such as 5m");
	return change(args, "urbd.mirror.AddSchedule", error);
}

static int remove_schedule(const struct args *args, struct error *error)
{
	return change(args, "urbd.mirror.RemoveSchedules", error);
}

static void add_item(json_object *items, json_object *row)
{
	const u64 start = json_get_u64(row, "start");
	json_object *item = json_append(items);

	json_set_string(item, "interval",
			interval_text(json_get_u64(row, "interval")).text);
	json_set_string(item, "start_time",
			start ? start_time_text(start).text : "");
}

/* To free(). */
static char *items_text(json_object *items)
{
	json_object *item;
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	json_for_each(item, items) {
		const char *start = json_get_string(item, "start_time");

		fprintf(out, "%severy %s%s%s", item_i ? ", " : "",
			json_get_string(item, "interval"),
			*start ? " starting at " : "", start);
	}
	fclose(out);
	return text;
}

static const char *const level_keys[] = { "pool", "namespace", "image" };

static bool same_level(json_object *one, json_object *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(level_keys); i++) {
		if (!json_object_equal(json_get(one, level_keys[i]),
				       json_get(other, level_keys[i])))
			return false;
	}
	return true;
}

/* Each has its "items". */
static json_object *group_by_level(json_object *rows)
{
	json_object *levels = json_object_new_array(), *level = NULL, *row;

	json_for_each(row, rows) {
		if (!row_i || !same_level(row, json_item(rows, row_i - 1))) {
			level = json_append(levels);
			for (size_t i = 0; i < ARRAY_SIZE(level_keys); i++) {
				const char *name =
					json_get_string(row, level_keys[i]);

				json_set_string(level, level_keys[i],
						*name ? name : "-");
			}
			json_set(level, "items", json_object_new_array());
		}
		add_item(json_get(level, "items"), row);
	}
	return levels;
}

static void print_levels(json_object *levels, bool recursive)
{
	static const struct column columns[] = {
		{ .title = "POOL", .key = "pool" },
		{ .title = "NAMESPACE", .key = "namespace" },
		{ .title = "IMAGE", .key = "image" },
		{ .title = "SCHEDULE", .key = "schedule" },
		{ 0 },
	};
	json_object *level;

	json_for_each(level, levels) {
		char *text = items_text(json_get(level, "items"));

		json_set_string(level, "schedule", text);
		if (!recursive)
			puts(text);
		free(text);
	}
	if (recursive)
		print_table(columns, levels);
}

static int list(const struct args *args, struct error *error)
{
	const bool recursive = args_value(args, "recursive");
	json_object *params, *result, *levels, *items;
	int err = level_params(args, &params, error);

	if (!err) {
		json_set_bool(params, "recursive", recursive);
		err = client_call("urbd.mirror.Schedules",
				  json_object_get(params), &result, error);
	}
	json_object_put(params);
	if (err)
		return err;
	levels = group_by_level(json_get(result, "schedules"));
	items = json_get(json_item(levels, 0), "items");
	if (!print_json(args, recursive || !items ? levels : items))
		print_levels(levels, recursive);
	json_object_put(levels);
	json_object_put(result);
	return 0;
}

static void print_coming(const struct args *args, json_object *images,
			 const char *only)
{
	static const struct column columns[] = {
		{ .title = "SCHEDULE TIME", .key = "schedule_time" },
		{ .title = "IMAGE", .key = "image" },
		{ 0 },
	};
	json_object *rows = json_object_new_array(), *image;

	json_for_each(image, images) {
		const char *spec = json_get_string(image, "spec");
		const u64 next = json_get_u64(image, "next_snapshot");
		json_object *row;

		if (!next || (only && strcmp(spec, only) != 0))
			continue;
		row = json_append(rows);
		set_date(row, "schedule_time", next);
		json_set_string(row, "image", spec);
	}
	if (!print_json(args, rows))
		print_table(columns, rows);
	json_object_put(rows);
}

static int status(const struct args *args, struct error *error)
{
	json_object *params, *images = NULL;
	int err = level_params(args, &params, error);

	err = err   ?:
		      client_call("urbd.mirror.Schedules",
				  json_object_get(params), NULL, error);
	err = err   ?:
		      mirror_list(json_get_string(params, "pool"), &images,
				  error);
	if (!err)
		print_coming(args, images, json_get_string(params, "spec"));
	json_object_put(images);
	json_object_put(params);
	return err;
}

/* clang-format off */
const struct command mirror_schedule_commands[] = {
	{
		.name = "mirror snapshot schedule add",
		.operands = "INTERVAL [START]",
		.max_operands = 2,
		.summary = "Take mirror snapshots regularly, of all images, a pool's or one",
		.example = "urbd mirror snapshot schedule add --image disk 5m",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = add,
	},
	{
		.name = "mirror snapshot schedule list",
		.aliases = { "mirror snapshot schedule ls" },
		.summary = "List those schedules",
		.example = "urbd mirror snapshot schedule ls -R",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS, FLAG("recursive", 'R', NULL, "with those of all that lies within")),
		.run = list,
	},
	{
		.name = "mirror snapshot schedule remove",
		.aliases = { "mirror snapshot schedule rm" },
		.operands = "[INTERVAL [START]]",
		.max_operands = 2,
		.summary = "Remove one schedule, or all of a level",
		.example = "urbd mirror snapshot schedule rm --image disk 5m",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = remove_schedule,
	},
	{
		.name = "mirror snapshot schedule status",
		.summary = "Show when each image's next one is due",
		.example = "urbd mirror snapshot schedule status",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS),
		.run = status,
	},
	{ 0 },
};
/* clang-format on */
