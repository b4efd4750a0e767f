// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/names.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/quiesce.h"
#include "cli/snap_id.h"
#include "control/client.h"
#include "image/spec.h"

/* As spec_params(), for a command that needs a snapshot or refuses one. */
static int params_for(const struct args *args, bool snap, json_object **params,
		      struct error *error)
{
	const int err = spec_params(args, params, error);

	if (err || snap == !!strchr(json_get_string(*params, "spec"), '@'))
		return err;
	json_object_put(*params);
	fail(error, -EINVAL,
	     snap ? "snapshot name was not specified: write IMAGE@SNAPSHOT" :
		    "this command takes an image, not a snapshot");
	return -EINVAL;
}

static int create(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Creating snap");
	json_object *params, *images;
	int err = params_for(args, true, &params, error);

	if (err)
		return err;
	images = json_object_new_array();
	json_append_string(images, json_get_string(params, "spec"));
	err = quiesced_call(args, images, "urbd.snap.Create", params, error);
	json_object_put(images);
	json_object_put(params);
	return progress_end(&progress, err);
}

static int flatten_clone(json_object *child, struct error *error)
{
	char *spec = entry_id_spec(child);
	json_object *params = params_about(spec);

	free(spec);
	return client_call("urbd.image.Flatten", params, NULL, error);
}

static int force_removal(json_object *params, struct error *error)
{
	json_object *result = NULL, *child;
	int err = client_call("urbd.image.Children", json_object_get(params),
			      &result, error);

	json_for_each(child, json_get(result, "children")) {
		if (!err && !json_get_bool(child, "trash"))
			err = flatten_clone(child, error);
	}
	json_object_put(result);
	json_set_bool(params, "force", true);
	err = err   ?:
		      client_call("urbd.snap.Remove", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	return err;
}

/* Adds the name of the snapshot that --snap-id means to the "spec". */
static int add_name(const struct args *args, json_object *params,
		    struct error *error)
{
	const char *image = json_get_string(params, "spec");
	json_object *snap;
	char *spec;
	int err = args_snap_by_id(args, image, &snap, error);

	if (err)
		return err;
	if (json_get_bool(snap, "removed"))
		err = fail(
			error, -EBUSY,
			"that snapshot is removed already, and goes with its last clone: see 'urbd children --snap-id'");
	else if (json_get(snap, "group"))
		err = fail(
			error, -EPERM,
			"that snapshot is a group's: see 'urbd help group snap rm'");
	spec = format_text("%s@%s", image, json_get_string(snap, "name"));
	json_set_string(params, "spec", spec);
	free(spec);
	json_object_put(snap);
	return err;
}

static int params_by_id(const struct args *args, json_object **params,
			struct error *error)
{
	int err = spec_params(args, params, error);

	if (err)
		return err;
	err = add_name(args, *params, error);
	if (err)
		json_object_put(*params);
	return err;
}

static int remove_snap(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Removing snap");
	json_object *params;
	int err = args_value(args, "snap-id") ?
			  params_by_id(args, &params, error) :
			  params_for(args, true, &params, error);

	if (!err && args_value(args, "force"))
		err = force_removal(params, error);
	else if (!err)
		err = client_call("urbd.snap.Remove", params, NULL, error);
	return progress_end(&progress, err);
}

static int rollback(const struct args *args, struct error *error)
{
	struct progress progress =
		new_progress(args, "Rolling back to snapshot");
	json_object *params;
	int err = params_for(args, true, &params, error);

	err = err ?: client_call("urbd.snap.Rollback", params, NULL, error);
	return progress_end(&progress, err);
}

static int set_protection(const struct args *args, bool protect,
			  struct error *error)
{
	json_object *params;
	const int err = params_for(args, true, &params, error);

	if (err)
		return err;
	json_set_bool(params, "protect", protect);
	return client_call("urbd.snap.Protect", params, NULL, error);
}

static int protect(const struct args *args, struct error *error)
{
	return set_protection(args, true, error);
}

static int unprotect(const struct args *args, struct error *error)
{
	return set_protection(args, false, error);
}

/* It may be bare, or a spec of the same image. */
static int take_new_name(struct operands *operands, const char *old,
			 json_object *params)
{
	const struct args *args = operands->args;
	const char *name = args_value(args, "dest-snap");
	const char *text = args_value(args, "dest");
	struct spec from, to;
	char *whole;
	int err = text || name ?
			  0 :
			  take_path(operands, NULL, "the new name", &text);

	if (!err && !args_value(args, "dest") && !strchr(text ?: "", '@')) {
		json_set_string(params, "name", name ?: text);
		return 0;
	}
	err = err ?: spec_parse(old, NULL, &from, operands->error);
	err = err   ?:
		      spec_parse(text,
				 &(struct spec_defaults){
					 args_value(args, "dest-pool") ?:
						 from.pool,
					 args_value(args, "dest-namespace") ?:
						 from.namespace,
					 name },
				 &to, operands->error);
	if (err)
		return err;
	json_set_string(params, "name", to.snap);
	memcpy(to.snap, from.snap, sizeof(to.snap));
	whole = spec_text(&to);
	if (strcmp(whole, old) != 0)
		err = fail(operands->error, -EINVAL,
			   "source and destination image must be the same");
	free(whole);
	return err;
}

static int rename_snap(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	json_object *params = json_object_new_object();
	char *spec = NULL;
	int err = take_spec(&operands, &spec);

	json_set_string(params, "spec", spec);
	err = err ?: take_new_name(&operands, spec, params);
	err = err ?: take_no_more(&operands);
	err = err   ?:
		      client_call("urbd.snap.Rename", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	free(spec);
	return err;
}

static int set_limit(const struct args *args, struct error *error)
{
	json_object *params;
	u64 limit = 0;
	int err = args_number(args, "limit", &limit, error);

	if (!args_value(args, "limit"))
		return fail(error, -ERANGE, "must specify --limit N");
	err = err ?: params_for(args, false, &params, error);
	if (err)
		return err;
	json_set_u64(params, "limit", limit);
	return client_call("urbd.snap.Limit", params, NULL, error);
}

static int clear_limit(const struct args *args, struct error *error)
{
	json_object *params;

	return params_for(args, false, &params, error) ?:
		       client_call("urbd.snap.Limit", params, NULL, error);
}

static void set_group(json_object *row, const char *text, bool json)
{
	char *words = format_text("group (%s)", text);
	json_object *namespace;
	struct error error;
	struct spec spec;

	json_set_string(row, "namespace", words);
	free(words);
	if (!json || spec_parse(text, NULL, &spec, &error))
		return;
	namespace = json_object_new_object();
	json_set_string(namespace, "type", "group");
	json_set_string(namespace, "pool", spec.pool);
	json_set_string(namespace, "group", spec.image);
	json_set_string(namespace, "group snap", spec.snap);
	json_set(row, "namespace", namespace);
}

static json_object *snap_row(json_object *snap, bool all, bool json)
{
	const bool protected = json_get_bool(snap, "protected");
	const char *space = json_get_bool(snap, "removed") ? "trash" :
			    json_get_bool(snap, "mirror")  ? "mirror" :
							     "user";
	json_object *row = json_object_new_object(), *namespace;

	json_set_u64(row, "id", json_get_u64(snap, "id"));
	json_set_string(row, "name", json_get_string(snap, "name"));
	json_set_u64(row, "size", json_get_u64(snap, "size"));
	if (json)
		json_set_string(row, "protected", protected ? "true" : "false");
	else
		json_set_string(row, "protected", protected ? "yes" : NULL);
	json_set_time(row, "timestamp", json_get_u64(snap, "created"));
	if (json_get(snap, "group")) {
		set_group(row, json_get_string(snap, "group"), json);
		return row;
	}
	if (!json && json_get_bool(snap, "removed")) {
		char *text = format_text("%s (%s)", space,
					 json_get_string(snap, "name"));

		json_set_string(row, "namespace", text);
		free(text);
		return row;
	}
	if (!all || !json) {
		json_set_string(row, "namespace", all ? space : NULL);
		return row;
	}
	namespace = json_object_new_object();
	json_set_string(namespace, "type", space);
	if (json_get_bool(snap, "removed"))
		json_set_string(namespace, "original_name",
				json_get_string(snap, "name"));
	json_set(row, "namespace", namespace);
	return row;
}

static int list(const struct args *args, struct error *error)
{
	const bool all = args_value(args, "all");
	const struct column columns[] = {
		{ .title = "SNAPID", .key = "id", .number = true },
		{ .title = "NAME", .key = "name" },
		{ .title = "SIZE", .key = "size", .size = true },
		{ .title = "PROTECTED", .key = "protected" },
		{ .title = "TIMESTAMP", .key = "timestamp" },
		{ .title = all ? "NAMESPACE" : NULL, .key = "namespace" },
		{ 0 },
	};
	json_object *params, *snaps, *rows, *snap;
	int err = params_for(args, false, &params, error);

	if (err)
		return err;
	json_set_bool(params, "all", all);
	err = client_list_snapshots(params, &snaps, error);
	if (err)
		return err;
	rows = json_object_new_array();
	json_for_each(snap, snaps)
		json_object_array_add(rows,
				      snap_row(snap, all, wants_json(args)));
	if (!print_json(args, rows))
		print_table(columns, rows);
	json_object_put(rows);
	json_object_put(snaps);
	return 0;
}

/* Goes on past those that are open, and gives the first refusal. */
static int remove_each(struct client *client, const char *image,
		       json_object *snaps, struct progress *progress,
		       struct error *error)
{
	const size_t count = json_object_array_length(snaps);
	struct error later;
	int first = 0;

	for (size_t i = 0; i < count; i++) {
		const char *name = json_get_string(json_item(snaps, i), "name");
		json_object *params;
		char *spec;
		int err;

		if (json_get_bool(json_item(snaps, i), "protected")) {
			report(REPORT_WARNING,
			       "snapshot '%s' is protected, and stays", name);
			continue;
		}
		progress_set(progress, 100 * i / count);
		spec = format_text("%s@%s", image, name);
		params = params_about(spec);
		free(spec);
		err = client_ask(client, "urbd.snap.Remove", params, NULL,
				 first ? &later : error);
		first = first ?: err == -ENOENT ? 0 : err;
		if (err && err != -EBUSY && err != -ENOENT)
			break;
	}
	return count ? progress_end(progress, first) : 0;
}

static int purge(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Removing all snapshots");
	json_object *params, *snaps = NULL;
	struct client *client;
	int err = params_for(args, false, &params, error);

	if (err)
		return err;
	err = client_list_snapshots(json_object_get(params), &snaps, error);
	err = err ?: client_open(&client, error);
	if (!err) {
		err = remove_each(client, json_get_string(params, "spec"),
				  snaps, &progress, error);
		client_close(client);
	}
	json_object_put(snaps);
	json_object_put(params);
	return err;
}

#define ON_IMAGE .operands = "SPEC", .max_operands = 1
#define ON_SNAP .operands = "SPEC@SNAP", .max_operands = 1

const struct command snap_commands[] = {
	{
		.name = "snap create",
		.aliases = { "snap add" },
		ON_SNAP,
		.summary = "Take a snapshot, freezing mounted filesystems",
		.example = "urbd snap create disk@monday",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, QUIESCE_FLAGS,
			       PROGRESS_FLAG),
		.run = create,
	},
	{
		.name = "snap list",
		.aliases = { "snap ls" },
		ON_IMAGE,
		.summary = "List an image's snapshots",
		.example = "urbd snap ls disk",
		.flags = FLAGS(
			IMAGE_FLAGS, IMAGE_ID_FLAG, FORMAT_FLAGS,
			FLAG("all", 'a', NULL,
			     "with groups', and removed ones that clones use")),
		.run = list,
	},
	{
		.name = "snap remove",
		.aliases = { "snap rm" },
		ON_SNAP,
		.summary = "Delete a snapshot",
		.example = "urbd snap rm disk@monday",
		.flags = FLAGS(
			IMAGE_FLAGS, IMAGE_ID_FLAG, SNAP_FLAG, SNAP_ID_FLAG,
			PROGRESS_FLAG,
			FLAG("force", 0, NULL,
			     "flatten its clones first, and heed no protection")),
		.run = remove_snap,
	},
	{
		.name = "snap purge",
		ON_IMAGE,
		.summary = "Delete all unprotected snapshots",
		.example = "urbd snap purge disk",
		.flags = FLAGS(IMAGE_FLAGS, IMAGE_ID_FLAG, PROGRESS_FLAG),
		.run = purge,
	},
	{
		.name = "snap rollback",
		.aliases = { "snap revert" },
		ON_SNAP,
		.summary = "Return an image that is not in use to a snapshot",
		.example = "urbd snap rollback disk@monday",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, PROGRESS_FLAG),
		.run = rollback,
	},
	{
		.name = "snap rename",
		.operands = "SPEC@SNAP SPEC@NEW",
		.max_operands = 2,
		.summary = "Rename a snapshot",
		.example = "urbd snap rename disk@monday disk@keep",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, DEST_FLAGS,
			       FLAG("dest-snap", 0, "NAME", "the new name")),
		.run = rename_snap,
	},
	{
		.name = "snap protect",
		ON_SNAP,
		.summary = "Keep a snapshot from being deleted",
		.example = "urbd snap protect disk@keep",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG),
		.run = protect,
	},
	{
		.name = "snap unprotect",
		ON_SNAP,
		.summary = "Allow a snapshot to be deleted",
		.example = "urbd snap unprotect disk@keep",
		.flags = FLAGS(IMAGE_FLAGS, IMAGE_ID_FLAG, SNAP_FLAG),
		.run = unprotect,
	},
	{
		.name = "snap limit set",
		ON_IMAGE,
		.summary = "Limit how many snapshots an image may have",
		.example = "urbd snap limit set disk --limit 30",
		.flags = FLAGS(IMAGE_FLAGS,
			       FLAG("limit", 0, "N", "the most snapshots")),
		.run = set_limit,
	},
	{
		.name = "snap limit clear",
		ON_IMAGE,
		.summary = "Remove that limit",
		.example = "urbd snap limit clear disk",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = clear_limit,
	},
	{ 0 },
};
