// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/names.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/quiesce.h"
#include "control/client.h"
#include "image/spec.h"

/* A command line as it is read, and the call that it becomes. */
struct line {
	struct operands operands;
	struct spec group;
	json_object *params;
	int err; /* the first */
};

static void set_spec(struct line *line, const char *key,
		     const struct spec *spec)
{
	char *text = line->err ? NULL : spec_text(spec);

	json_set_string(line->params, key, text);
	free(text);
}

/* Every line starts with a group. It must be sent, which frees it. */
static struct line read_group(const struct args *args, bool snap,
			      struct error *error)
{
	struct line line = { .operands = { args, error, 0 },
			     .params = json_object_new_object() };
	const struct spec_defaults defaults = {
		.pool = args_value(args, "group-pool") ?:
							 args_value(args, "pool"),
		.namespace = args_value(args, "group-namespace") ?:
				     args_value(args, "namespace"),
		.snap = args_value(args, "snap"),
	};
	const char *text;

	line.err = take_path(&line.operands, "group", "group name", &text) ?:
			   group_spec_parse(text, &defaults, snap, &line.group,
					    error);
	set_spec(&line, "spec", &line.group);
	return line;
}

static int send_line(struct line *line, const char *method,
		     json_object **result)
{
	const int err = line->err ?: take_no_more(&line->operands);

	if (!err)
		return client_call(method, line->params, result,
				   line->operands.error);
	json_object_put(line->params);
	return err;
}

static int simple(const struct args *args, bool snap, const char *method,
		  json_object **result, struct error *error)
{
	struct line line = read_group(args, snap, error);

	return send_line(&line, method, result);
}

static int create(const struct args *args, struct error *error)
{
	return simple(args, false, "urbd.group.Create", NULL, error);
}

static int remove_group(const struct args *args, struct error *error)
{
	return simple(args, false, "urbd.group.Remove", NULL, error);
}

static int list(const struct args *args, struct error *error)
{
	json_object *params;

	return place_params(args, args->operands[0], &params, error) ?:
		       list_names(args, "urbd.group.List", params, error);
}

static int rename_group(const struct args *args, struct error *error)
{
	struct line line = read_group(args, false, error);
	const struct spec_defaults defaults = {
		.pool = args_value(args, "dest-pool") ?: line.group.pool,
		.namespace = args_value(args, "dest-namespace") ?:
				     line.group.namespace,
	};
	const char *text = NULL;
	struct spec to;

	line.err = line.err ?:
			      take_path(&line.operands, "dest-group",
					"destination group name", &text);
	line.err = line.err ?:
			   group_spec_parse(text, &defaults, false, &to, error);
	set_spec(&line, "dest", &to);
	return send_line(&line, "urbd.group.Rename", NULL);
}

static int with_image(const struct args *args, const char *method,
		      struct error *error)
{
	const bool by_id = args_value(args, "image-id");
	const struct spec_defaults defaults = {
		.pool = args_value(args, "image-pool") ?:
							 args_value(args, "pool"),
		.namespace = args_value(args, "image-namespace"),
	};
	struct line line = read_group(args, false, error);
	const char *text = NULL;
	struct spec image;

	if (by_id &&
	    (args_value(args, "image") || args->operands[line.operands.next]))
		line.err =
			line.err ?:
				   fail(error, -EINVAL,
					"give the image's name or its id, not both");
	line.err =
		line.err ?:
			   take_path(&line.operands, by_id ? "image-id" : "image",
				     "image name", &text);
	line.err = line.err ?: spec_parse(text, &defaults, &image, error);
	if (!line.err && *image.snap)
		line.err = fail(error, -EINVAL,
				"this command takes an image, not a snapshot");
	if (!line.err && by_id)
		line.err = spec_use_id(&image, error);
	set_spec(&line, "image", &image);
	return send_line(&line, method, NULL);
}

static int add_image(const struct args *args, struct error *error)
{
	return with_image(args, "urbd.group.AddImage", error);
}

static int remove_image(const struct args *args, struct error *error)
{
	return with_image(args, "urbd.group.RemoveImage", error);
}

static void add_image_row(json_object *rows, json_object *entry, bool json)
{
	json_object *row;
	char *spec;

	if (!json) {
		spec = entry_spec(entry);
		json_append_string(rows, spec);
		free(spec);
		return;
	}
	row = json_append(rows);
	json_set_string(row, "image", json_get_string(entry, "image"));
	json_set_string(row, "pool", json_get_string(entry, "pool"));
	json_set_string(row, "namespace",
			json_get_string(entry, "pool_namespace"));
	json_set_u64(row, "state", 0); /* attached: there is no other */
}

static int list_images(const struct args *args, struct error *error)
{
	json_object *result, *entry, *rows;
	const int err =
		simple(args, false, "urbd.group.ListImages", &result, error);

	if (err)
		return err;
	rows = json_object_new_array();
	json_object_array_sort(json_get(result, "images"), entry_compare);
	json_for_each(entry, json_get(result, "images"))
		add_image_row(rows, entry, wants_json(args));
	print_names(args, rows);
	json_object_put(rows);
	json_object_put(result);
	return 0;
}

static int create_snap(const struct args *args, struct error *error)
{
	struct line line = read_group(args, true, error);
	json_object *params = json_object_get(line.params);
	json_object *images = json_object_new_array(), *result = NULL, *entry;
	int err = send_line(&line, "urbd.group.ListImages", &result);

	json_for_each(entry, json_get(result, "images")) {
		char *spec = entry_id_spec(entry);

		json_append_string(images, spec);
		free(spec);
	}
	err = err   ?:
		      quiesced_call(args, images, "urbd.group.CreateSnap",
				    params, error);
	json_object_put(result);
	json_object_put(images);
	json_object_put(params);
	return err;
}

static int list_snaps(const struct args *args, struct error *error)
{
	static const struct column columns[] = {
		{ .title = "NAME", .key = "snapshot" },
		{ .title = "STATUS", .key = "state", .number = true },
		{ 0 },
	};
	json_object *result, *name, *rows;
	const int err =
		simple(args, false, "urbd.group.ListSnaps", &result, error);

	if (err)
		return err;
	rows = json_object_new_array();
	json_for_each(name, json_get(result, "names")) {
		json_object *row = json_append(rows);

		json_set(row, "snapshot", json_object_get(name));
		json_set_string(row, "state",
				"ok"); /* none is ever incomplete */
	}
	if (!print_json(args, rows))
		print_table(columns, rows);
	json_object_put(rows);
	json_object_put(result);
	return 0;
}

static int remove_snap(const struct args *args, struct error *error)
{
	return simple(args, true, "urbd.group.RemoveSnap", NULL, error);
}

static int rename_snap(const struct args *args, struct error *error)
{
	struct line line = read_group(args, true, error);
	const char *name = NULL;

	line.err = line.err ?:
			      take_path(&line.operands, "dest-snap",
					"destination snapshot name", &name);
	json_set_string(line.params, "name", name);
	return send_line(&line, "urbd.group.RenameSnap", NULL);
}

static int roll_back(const struct args *args, struct error *error)
{
	struct progress progress =
		new_progress(args, "Rolling back to group snapshot");

	return progress_end(&progress, simple(args, true, "urbd.group.Rollback",
					      NULL, error));
}

/* clang-format off */
#define ON_GROUP .operands = "GROUP", .max_operands = 1
#define ON_SNAP .operands = "GROUP@SNAP", .max_operands = 1
#define GROUP_FLAG FLAG("group", 0, "NAME", "group name")
#define GROUP_FLAGS POOL_FLAGS, GROUP_FLAG
#define MEMBER_FLAGS \
	GROUP_FLAG, \
	FLAG("group-pool", 0, "NAME", "the group's pool"), \
	FLAG("group-namespace", 0, "NAME", "the group's namespace"), \
	FLAG("image", 0, "NAME", "image name"), \
	FLAG("image-pool", 0, "NAME", "the image's pool"), \
	FLAG("image-namespace", 0, "NAME", "the image's namespace"), \
	FLAG("pool", 'p', "NAME", "the pool of both")
/* clang-format on */

const struct command group_commands[] = {
	{
		.name = "group create",
		ON_GROUP,
		.summary =
			"Make a group, for snapshots of several images at once",
		.example = "urbd group create db",
		.flags = FLAGS(GROUP_FLAGS),
		.run = create,
	},
	{
		.name = "group list",
		.aliases = { "group ls" },
		.operands = "[POOL]",
		.max_operands = 1,
		.summary = "List groups",
		.example = "urbd group ls",
		.flags = FLAGS(POOL_FLAGS, FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "group remove",
		.aliases = { "group rm" },
		ON_GROUP,
		.summary =
			"Delete a group and its snapshots, but not its images",
		.example = "urbd group rm db",
		.flags = FLAGS(GROUP_FLAGS),
		.run = remove_group,
	},
	{
		.name = "group rename",
		.operands = "GROUP NEW",
		.max_operands = 2,
		.summary = "Rename a group",
		.example = "urbd group rename db orders",
		.flags = FLAGS(GROUP_FLAGS, FLAG("dest-pool", 0, "NAME", NULL),
			       FLAG("dest-namespace", 0, "NAME", NULL),
			       FLAG("dest-group", 0, "NAME", "the new name")),
		.run = rename_group,
	},
	{
		.name = "group image add",
		.operands = "GROUP SPEC",
		.max_operands = 2,
		.summary = "Add an image to a group",
		.example = "urbd group image add db disk",
		.flags = FLAGS(MEMBER_FLAGS),
		.run = add_image,
	},
	{
		.name = "group image list",
		.aliases = { "group image ls" },
		ON_GROUP,
		.summary = "List a group's images",
		.example = "urbd group image ls db",
		.flags = FLAGS(GROUP_FLAGS, FORMAT_FLAGS),
		.run = list_images,
	},
	{
		.name = "group image remove",
		.aliases = { "group image rm" },
		.operands = "GROUP SPEC",
		.max_operands = 2,
		.summary = "Take an image out of a group",
		.example = "urbd group image rm db disk",
		.flags = FLAGS(MEMBER_FLAGS, IMAGE_ID_FLAG),
		.run = remove_image,
	},
	{
		.name = "group snap create",
		ON_SNAP,
		.summary =
			"Take a snapshot of all of a group's images at one instant",
		.example = "urbd group snap create db@monday",
		.flags = FLAGS(GROUP_FLAGS, SNAP_FLAG, QUIESCE_FLAGS),
		.run = create_snap,
	},
	{
		.name = "group snap list",
		.aliases = { "group snap ls" },
		ON_GROUP,
		.summary = "List a group's snapshots",
		.example = "urbd group snap ls db",
		.flags = FLAGS(GROUP_FLAGS, FORMAT_FLAGS),
		.run = list_snaps,
	},
	{
		.name = "group snap remove",
		.aliases = { "group snap rm" },
		ON_SNAP,
		.summary = "Delete a group snapshot",
		.example = "urbd group snap rm db@monday",
		.flags = FLAGS(GROUP_FLAGS, SNAP_FLAG),
		.run = remove_snap,
	},
	{
		.name = "group snap rename",
		.operands = "GROUP@SNAP NEW",
		.max_operands = 2,
		.summary = "Rename a group snapshot",
		.example = "urbd group snap rename db@monday keep",
		.flags = FLAGS(GROUP_FLAGS, SNAP_FLAG,
			       FLAG("dest-snap", 0, "NAME", "the new name")),
		.run = rename_snap,
	},
	{
		.name = "group snap rollback",
		ON_SNAP,
		.summary =
			"Return all of a group snapshot's images to it, or none",
		.example = "urbd group snap rollback db@monday",
		.flags = FLAGS(GROUP_FLAGS, SNAP_FLAG, PROGRESS_FLAG),
		.run = roll_back,
	},
	{ 0 },
};
