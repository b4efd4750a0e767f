// SPDX-License-Identifier: GPL-2.0
/* When mirror snapshots are taken, and when the trash is purged. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/mirror/commands.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/schedule.h"
#include "image/spec.h"

static bool is_purge(const struct args *args)
{
	return has_prefix(args->command->name, "trash");
}

/*
 * With none of IMAGE_FLAGS it is the whole store. As in rbd, --pool may have
 * the namespace too. Put it even after a failure.
 */
static int level_params(const struct args *args, json_object **params,
			struct error *error)
{
	const char *image = args_value(args, "image");
	struct spec place, spec;
	char *text;
	int err = 0;

	*params = NULL;
	if (image || args_value(args, "pool") || args_value(args, "namespace"))
		err = place_params(args, NULL, params, error);
	else
		*params = json_object_new_object();
	if (err)
		return err;
	json_set_bool(*params, "purge", is_purge(args));
	if (!image)
		return 0;
	err = place_parse(json_get_string(*params, "pool"), &place, error);
	err = err   ?:
		      spec_parse(image,
				 &(struct spec_defaults){
					 .pool = place.pool,
					 .namespace = place.namespace },
				 &spec, error);
	if (err)
		return err;
	text = spec_text(&spec);
	json_object_object_del(*params, "pool");
	json_set_string(*params, "spec", text);
	free(text);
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
	return change(args, "urbd.schedule.Add", error);
}

static int remove_schedule(const struct args *args, struct error *error)
{
	return change(args, "urbd.schedule.Remove", error);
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

/* Each has its "items". Those of a @purge have no "image". */
static json_object *group_by_level(json_object *rows, bool purge)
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
			if (purge)
				json_object_object_del(level, "image");
			json_set(level, "items", json_object_new_array());
		}
		add_item(json_get(level, "items"), row);
	}
	return levels;
}

static void print_levels(json_object *levels, bool recursive, bool purge)
{
	const struct column schedule = { .title = "SCHEDULE",
					 .key = "schedule" };
	const struct column image = { .title = "IMAGE", .key = "image" };
	const struct column columns[] = {
		{ .title = "POOL", .key = "pool" },
		{ .title = "NAMESPACE", .key = "namespace" },
		purge ? schedule : image,
		purge ? (struct column){ 0 } : schedule,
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
		err = client_call("urbd.schedule.List", json_object_get(params),
				  &result, error);
	}
	json_object_put(params);
	if (err)
		return err;
	levels = group_by_level(json_get(result, "schedules"), is_purge(args));
	items = json_get(json_item(levels, 0), "items");
	if (!recursive && !items)
		err = fail(
			error, -ENOENT,
			"there is no schedule at this level: -R lists those above and below it");
	else if (!print_json(args, recursive ? levels : items))
		print_levels(levels, recursive, is_purge(args));
	json_object_put(levels);
	json_object_put(result);
	return err;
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
		      client_call("urbd.schedule.List", json_object_get(params),
				  NULL, error);
	err = err   ?:
		      mirror_list(json_get_string(params, "pool"), &images,
				  error);
	if (!err)
		print_coming(args, images, json_get_string(params, "spec"));
	json_object_put(images);
	json_object_put(params);
	return err;
}

static int purge_status(const struct args *args, struct error *error)
{
	static const struct column columns[] = {
		{ .title = "POOL", .key = "pool" },
		{ .title = "NAMESPACE", .key = "namespace" },
		{ .title = "SCHEDULE TIME", .key = "schedule_time" },
		{ 0 },
	};
	json_object *params, *result, *rows, *row;
	const int err =
		level_params(args, &params, error) ?:
			client_call("urbd.schedule.Purges",
				    json_object_get(params), &result, error);

	json_object_put(params);
	if (err)
		return err;
	rows = json_get(result, "purges");
	json_for_each(row, rows)
		set_date(row, "schedule_time",
			 json_get_u64(row, "schedule_time"));
	if (!print_json(args, rows))
		print_table(columns, rows);
	json_object_put(result);
	return 0;
}

/* clang-format off */
#define RECURSIVE_FLAG FLAG("recursive", 'R', NULL, "with those of the levels above and below")

const struct command purge_schedule_commands[] = {
	{
		.name = "trash purge schedule add",
		.operands = "INTERVAL [START]",
		.max_operands = 2,
		.summary = "Purge the trash regularly, of all pools, one or a namespace",
		.example = "urbd trash purge schedule add --pool rbd 1d 03:00",
		.flags = FLAGS(POOL_FLAGS),
		.run = add,
	},
	{
		.name = "trash purge schedule list",
		.aliases = { "trash purge schedule ls" },
		.summary = "List those schedules",
		.example = "urbd trash purge schedule ls -R",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS, RECURSIVE_FLAG),
		.run = list,
	},
	{
		.name = "trash purge schedule remove",
		.aliases = { "trash purge schedule rm" },
		.operands = "[INTERVAL [START]]",
		.max_operands = 2,
		.summary = "Remove one schedule, or all of a level",
		.example = "urbd trash purge schedule rm --pool rbd 1d",
		.flags = FLAGS(POOL_FLAGS),
		.run = remove_schedule,
	},
	{
		.name = "trash purge schedule status",
		.summary = "Show when each trash is next purged",
		.example = "urbd trash purge schedule status",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS),
		.run = purge_status,
	},
	{ 0 },
};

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
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS, RECURSIVE_FLAG),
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
