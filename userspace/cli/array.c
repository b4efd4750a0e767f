// SPDX-License-Identifier: GPL-2.0
/* The commands for the stores that the daemon serves. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/output.h"
#include "control/client.h"
#include "device/path.h"
#include "store/place.h"

/* With @exact it waits for the figures to settle. */
static int list_stores(bool exact, json_object **out, struct error *error)
{
	json_object *params = json_object_new_object(), *result;
	int err;

	json_set_bool(params, "exact", exact);
	err = client_call("urbd.store.List", params, &result, error);
	if (err)
		return err;
	*out = json_object_get(json_get(result, "stores"));
	json_object_put(result);
	return 0;
}

/* By its path or its UUID. The only store needs no @name. */
static int find_store(json_object *stores, const char *name, json_object **out,
		      struct error *error)
{
	char *const path = lasting_path(name ?: "", PATH_MAX);
	json_object *store;

	json_for_each(store, stores) {
		if (name ? same_file(json_get_string(store, "path"), path) ||
				    !strcasecmp(json_get_string(store, "uuid"),
						name) :
			   !json_item(stores, 1))
			break;
	}
	free(path);
	*out = store;
	if (!store && !name)
		return fail(
			error, -EINVAL,
			"name one of the stores that 'urbd store ls' shows");
	return store ? 0 :
		       fail(error, -ENOENT,
			    "the daemon does not serve %s: see 'urbd store ls'",
			    name);
}

/* Makes parameters with the "stores" that the operands from @first on name. */
static int name_stores(const struct args *args, u32 first, json_object **params,
		       struct error *error)
{
	json_object *stores, *store;
	char *uuids = xstrdup("");
	int err = list_stores(false, &stores, error);

	if (err)
		stores = NULL;
	for (u32 i = first; !err && i < MAX(args->nr_operands, first + 1);
	     i++) {
		char *before = uuids;

		err = find_store(stores, args->operands[i], &store, error);
		uuids = format_text("%s %s", before,
				    err ? "" : json_get_string(store, "uuid"));
		free(before);
	}
	if (!err) {
		*params = json_object_new_object();
		json_set_string(*params, "stores", uuids + 1);
	}
	json_object_put(stores);
	free(uuids);
	return err;
}

static void join_pools(json_object *store)
{
	char *names = xstrdup(",");
	json_object *pool;

	json_for_each(pool, json_get(store, "pools")) {
		char *before = names;

		names = format_text("%s%s%s", before, before[1] ? "," : "",
				    json_object_get_string(pool));
		free(before);
	}
	json_set_string(store, "pools", names + 1);
	free(names);
}

static void print_stores(const struct args *args, json_object *stores)
{
	static const struct column columns[] = {
		{ .title = "PATH", .key = "path" },
		{ .title = "STATE", .key = "state" },
		{ .title = "SIZE", .key = "total_bytes", .size = true },
		{ .title = "USED", .key = "used_bytes", .size = true },
		{ .title = "AVAIL", .key = "avail_bytes", .size = true },
		{ .title = "DATA", .key = "data_bytes", .size = true },
		{ .title = "POOLS", .key = "pools" },
		{ 0 },
	};
	json_object *store;

	if (print_json(args, stores))
		return;
	json_for_each(store, stores)
		join_pools(store);
	print_table(columns, stores);
}

static int list(const struct args *args, struct error *error)
{
	json_object *stores;
	const int err = list_stores(true, &stores, error);

	if (err)
		return err;
	print_stores(args, stores);
	json_object_put(stores);
	return 0;
}

static void print_field(const char *label, const char *text)
{
	char *line = format_text("%s: %s", label, text ?: "");

	if (text)
		print_text(line);
	free(line);
}

static void print_size(const char *label, json_object *object, const char *key)
{
	print_field(label, size_text(json_get_u64(object, key)).text);
}

static void print_store(json_object *store)
{
	join_pools(store);
	print_field("path", json_get_string(store, "path"));
	print_field("uuid", json_get_string(store, "uuid"));
	print_field("state", json_get_string(store, "state"));
	print_field("reason", json_get_string(store, "reason"));
	print_field("pools", json_get_string(store, "pools"));
	if (!json_get_u64(store, "total_bytes"))
		return;
	print_size("size", store, "total_bytes");
	print_size("data", store, "data_bytes");
	print_size("metadata", store, "metadata_bytes");
	print_size("reserve", store, "reserve_bytes");
	print_size("available", store, "avail_bytes");
	print_size("written in its life", store, "lifetime_written_bytes");
	for_each_side(place)
		print_field(place_name(place),
			    json_get_string(json_get(store, place_name(place)),
					    "path"));
	printf("bad reads: %llu\n", json_get_u64(store, "bad_reads"));
}

static int info(const struct args *args, struct error *error)
{
	json_object *stores, *store;
	int err = list_stores(true, &stores, error);

	if (err)
		return err;
	err = find_store(stores, args->operands[0], &store, error);
	if (!err && !print_json(args, store))
		print_store(store);
	json_object_put(stores);
	return err;
}

static int need_operand(const struct args *args, const char *what,
			struct error *error)
{
	if (args->operands[0] && *args->operands[0])
		return 0;
	return fail(error, -EINVAL, "name the %s, as in: %s", what,
		    args->command->example);
}

/* At boot, systemd waits only for the stores that the file of settings names.
 */
static void advise(const char *verb, const char *path, const char *preposition)
{
	json_object *result, *row;
	struct error error;

	if (client_call("urbd.daemon.Settings", NULL, &result, &error))
		return;
	json_for_each(row, json_get(result, "settings")) {
		const char *source = json_get_string(row, "source");
		const char *line = strrchr(source, ':');

		if (line && !strcmp(json_get_string(row, "name"), "store"))
			fprintf(stderr,
				"%s 'store = %s' %s %.*s, and under systemd run 'systemctl daemon-reload'\n",
				verb, path, preposition, (int)(line - source),
				source);
	}
	json_object_put(result);
}

static int add(const struct args *args, struct error *error)
{
	json_object *params;
	char *path;
	int err;

	if (need_operand(args, "store", error))
		return -EINVAL;
	path = lasting_path(args->operands[0], PATH_MAX);
	params = json_object_new_object();
	json_set_string(params, "path", path);
	err = client_call("urbd.store.Add", params, NULL, error);
	if (!err)
		advise("Now add", path, "to");
	free(path);
	return err;
}

static int remove_store(const struct args *args, struct error *error)
{
	const bool force = args_value(args, "force");
	json_object *params;
	int err = need_operand(args, "store", error);

	if (!err && !force && args->nr_operands > 1)
		err = fail(error, -EINVAL, "remove one store at a time");
	err = err ?: name_stores(args, 0, &params, error);
	if (err)
		return err;
	if (force)
		err = client_call("urbd.store.GiveUp", params, NULL, error);
	else
		err = call_with_progress(args, "Removing store",
					 "urbd.store.Remove", params, NULL,
					 error);
	for (u32 i = 0; !err && i < args->nr_operands; i++)
		advise("Now take", args->operands[i], "out of");
	return err;
}

static int grow(const struct args *args, struct error *error)
{
	json_object *params;
	u64 size = 0;
	int err = args_store_size(args, &size, error);

	err = err ?: name_stores(args, 0, &params, error);
	if (err)
		return err;
	json_set_u64(params, "size", size);
	return client_call("urbd.store.Grow", params, NULL, error);
}

static int compact(const struct args *args, struct error *error)
{
	return call_with_progress(args, "Compacting metadata",
				  "urbd.store.Compact", NULL, NULL, error);
}

static int set_pool_stores(const struct args *args, struct error *error)
{
	const bool all = args_value(args, "all");
	json_object *params;
	int err = need_operand(args, "pool", error);

	if (!err && all == (args->nr_operands > 1))
		err = fail(
			error, -EINVAL,
			"name the pool's stores, or else give --all; 'urbd store ls' shows what each pool has now");
	if (!err && all)
		params = json_object_new_object();
	else
		err = err ?: name_stores(args, 1, &params, error);
	if (err)
		return err;
	json_set_string(params, "pool", args->operands[0]);
	return client_call("urbd.pool.SetStores", params, NULL, error);
}

const struct command array_commands[] = {
	{
		.name = "pool stores",
		.operands = "POOL [PATH]...",
		.max_operands = MAX_OPERANDS,
		.summary = "Choose the stores for a pool's new images",
		.example = "urbd pool stores fast /dev/nvme0n1 /dev/nvme1n1",
		.flags = FLAGS(FLAG("all", 0, NULL,
				    "every store, now and later, as at first")),
		.run = set_pool_stores,
	},
	{
		.name = "store add",
		.operands = "PATH",
		.max_operands = 1,
		.summary = "Have the daemon serve a new, empty store too",
		.example = "urbd store add /dev/nvme1n1",
		.run = add,
	},
	{
		.name = "store compact",
		.summary = "Rewrite the served metadata without what is dead",
		.example = "urbd store compact",
		.flags = FLAGS(PROGRESS_FLAG),
		.run = compact,
	},
	{
		.name = "store grow",
		.operands = "[PATH]",
		.max_operands = 1,
		.summary = "Enlarge a store that the daemon serves",
		.example = "urbd store grow --size 40G",
		.flags = FLAGS(
			FLAG("size", 's', "SIZE",
			     "the new size (default: all of the device)")),
		.run = grow,
	},
	{
		.name = "store info",
		.operands = "[PATH]",
		.max_operands = 1,
		.summary = "Show a store that the daemon serves",
		.example = "urbd store info /dev/nvme1n1",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = info,
	},
	{
		.name = "store list",
		.aliases = { "store ls" },
		.summary = "List the daemon's stores",
		.example = "urbd store ls",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "store remove",
		.aliases = { "store rm" },
		.operands = "PATH...",
		.max_operands = MAX_OPERANDS,
		.summary = "Move a store's data to the others, and let it go",
		.example = "urbd store rm /dev/nvme1n1",
		.flags = FLAGS(
			FLAG("force", 0, NULL,
			     "give up missing stores, and lose their data"),
			PROGRESS_FLAG),
		.run = remove_store,
	},
	{ 0 },
};
