// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/defaults.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/shape.h"
#include "cli/snap_id.h"
#include "control/client.h"

static int clone_as(const struct args *args, const char *parent,
		    json_object *image, const char *spec, struct error *error)
{
	struct shape shape = shape_of(image);
	json_object *params;
	u64 format = 0;
	int err = args_shape(args, &shape, error);

	err = err   ?:
		      defaults_number(args, spec, OPTION_CLONE_FORMAT, &format,
				      error);
	if (err)
		return err;
	params = params_about(spec);
	json_set_string(params, "parent", parent);
	json_set_bool(params, "guards_parent", format == 1);
	shape_params(params, &shape);
	return client_call("urbd.image.Create", params, NULL, error);
}

static int clone_snap(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = json_object_new_object(), *image = NULL;
	char *parent = NULL, *spec = NULL;
	int err = take_spec(&operands, &parent);

	err = err ?: take_dest_spec(&operands, NULL, &spec);
	err = err ?: take_no_more(&operands);
	json_set_string(params, "spec", parent);
	err = err   ?:
		      client_call("urbd.image.Get", json_object_get(params),
				  &image, error);
	err = err ?: clone_as(args, parent, image, spec, error);
	json_object_put(image);
	json_object_put(params);
	free(spec);
	free(parent);
	return err;
}

static int flatten(const struct args *args, struct error *error)
{
	json_object *params;

	return spec_params(args, &params, error) ?:
		       call_with_progress(args, "Image flatten",
					  "urbd.image.Flatten", params, NULL,
					  error);
}

/* Takes over @params. */
static int add_children(json_object *rows, json_object *params,
			struct error *error)
{
	json_object *result, *child;
	const int err =
		client_call("urbd.image.Children", params, &result, error);

	if (err)
		return err;
	json_for_each(child, json_get(result, "children"))
		json_object_array_add(rows, json_object_get(child));
	json_object_put(result);
	return 0;
}

static int add_if_clone_of(json_object *rows, json_object *child, u64 snap_id,
			   struct error *error)
{
	char *spec = entry_id_spec(child);
	json_object *image;
	int err = image_fetch(spec, &image, error);

	free(spec);
	if (err)
		return err;
	if (json_get_u64(json_get(image, "parent"), "snapshot_id") == snap_id)
		json_object_array_add(rows, json_object_get(child));
	json_object_put(image);
	return 0;
}

/* A removed snapshot has no spec, so this sifts all of the image's clones. */
static int add_children_by_id(const struct args *args, json_object *rows,
			      json_object *params, struct error *error)
{
	json_object *all = json_object_new_array(), *snap, *child;
	int err = args_snap_by_id(args, json_get_string(params, "spec"), &snap,
				  error);

	err = err ?: add_children(all, json_object_get(params), error);
	json_for_each(child, all) {
		if (!err)
			err = add_if_clone_of(rows, child,
					      json_get_u64(snap, "id"), error);
	}
	json_object_put(snap);
	json_object_put(all);
	json_object_put(params);
	return err;
}

static void print_child(json_object *row)
{
	char *spec = entry_spec(row);

	if (json_get_bool(row, "trash"))
		printf("%s (trash %s)\n", spec, json_get_string(row, "id"));
	else
		puts(spec);
	free(spec);
}

static void print_children(const struct args *args, json_object *rows)
{
	json_object *shown = json_object_new_array(), *row;
	const bool all = args_value(args, "all");

	json_object_array_sort(rows, entry_compare);
	json_for_each(row, rows) {
		if (!all && json_get_bool(row, "trash"))
			continue;
		if (!all) {
			json_object_object_del(row, "id");
			json_object_object_del(row, "trash");
		}
		json_object_array_add(shown, json_object_get(row));
	}
	if (!print_json(args, shown)) {
		json_for_each(row, shown)
			print_child(row);
	}
	json_object_put(shown);
}

static int children(const struct args *args, struct error *error)
{
	json_object *params, *rows, *row;
	int err = spec_params(args, &params, error);

	if (err)
		return err;
	rows = json_object_new_array();
	err = args_value(args, "snap-id") ?
		      add_children_by_id(args, rows, params, error) :
		      add_children(rows, params, error);
	json_for_each(row,
		      !err && args_value(args, "descendants") ? rows : NULL) {
		char *spec = entry_id_spec(row);

		params = params_about(spec);
		free(spec);
		err = add_children(rows, params, error);
	}
	if (!err)
		print_children(args, rows);
	json_object_put(rows);
	return err;
}

const struct command clone_commands[] = {
	{
		.name = "clone",
		.operands = "SPEC@SNAP DEST",
		.max_operands = 2,
		.summary =
			"Make a writable image that shares a snapshot's data",
		.example = "urbd clone debian@base vm1",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, DEST_FLAGS, SHAPE_FLAGS),
		.run = clone_snap,
	},
	{
		.name = "children",
		.operands = "SPEC[@SNAP]",
		.max_operands = 1,
		.summary = "List the clones of an image or snapshot",
		.example = "urbd children debian@base",
		.flags =
			FLAGS(IMAGE_FLAGS, IMAGE_ID_FLAG, SNAP_FLAG,
			      SNAP_ID_FLAG, FORMAT_FLAGS,
			      FLAG("all", 'a', NULL, "with those in the trash"),
			      FLAG("descendants", 0, NULL,
				   "with the clones of clones")),
		.run = children,
	},
	{
		.name = "flatten",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Make a clone independent of its parent",
		.example = "urbd flatten vm1",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = flatten,
	},
	{ 0 },
};
