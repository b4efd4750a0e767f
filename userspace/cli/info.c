// SPDX-License-Identifier: GPL-2.0
/* The commands that show images, laid out as rbd's are. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cache.h"
#include "cli/image.h"
#include "cli/migration.h"
#include "cli/names.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/features.h"
#include "image/geometry.h"

static void set_text(json_object *row, const char *key, char *text)
{
	json_set_string(row, key, text);
	free(text);
}

static void word_row(json_object *row)
{
	const char *snap = json_get_string(row, "snapshot");
	const char *lock = json_get_string(row, "lock_type");

	if (snap) {
		set_text(row, "image",
			 format_text("%s@%s", json_get_string(row, "image"),
				     snap));
		json_set_string(
			row, "protected",
			*json_get_string(row, "protected") == 't' ? "yes" : "");
	}
	if (json_get(row, "parent"))
		set_text(row, "parent", entry_spec(json_get(row, "parent")));
	if (lock)
		json_set_string(row, "lock", *lock == 's' ? "shr" : "excl");
}

static void print_long(const struct args *args, json_object *rows)
{
	static const struct column columns[] = {
		{ .title = "NAME", .key = "image" },
		{ .title = "SIZE", .key = "size", .size = true },
		{ .title = "PARENT", .key = "parent" },
		{ .title = "FMT", .key = "format", .number = true },
		{ .title = "PROT", .key = "protected" },
		{ .title = "LOCK", .key = "lock" },
		{ 0 },
	};
	json_object *row;

	if (print_json(args, rows))
		return;
	json_for_each(row, rows)
		word_row(row);
	print_table(columns, rows);
}

static int list(const struct args *args, struct error *error)
{
	const bool details = args_value(args, "long");
	json_object *params, *rows;
	int err = place_params(args, args->operands[0], &params, error);

	if (err)
		return err;
	json_set_bool(params, "long", details);
	err = client_list("urbd.image.List", params, details ? "image" : NULL,
			  &rows, error);
	if (err)
		return err;
	(details ? print_long : print_names)(args, rows);
	json_object_put(rows);
	return 0;
}

static json_object *feature_names(u64 features)
{
	json_object *names = json_object_new_array();

	for (u32 bit = 0; feature_name(bit); bit++) {
		if (features >> bit & 1)
			json_append_string(names, feature_name(bit));
	}
	return names;
}

static void copy_field(json_object *to, json_object *from, const char *key)
{
	if (json_get(from, key))
		json_set(to, key, json_object_get(json_get(from, key)));
}

static json_object *make_parent(json_object *from)
{
	static const char *const keys[] = { "pool", "pool_namespace", "image",
					    "id", "snapshot" };
	json_object *parent = json_object_new_object();

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		copy_field(parent, from, keys[i]);
	json_set_bool(parent, "trash",
		      json_get_bool(from, "image_trashed") ||
			      json_get_bool(from, "trash"));
	copy_field(parent, from, "overlap");
	return parent;
}

static void add_family(json_object *info, json_object *image)
{
	if (json_get(image, "protected"))
		json_set_string(info, "protected",
				json_get_string(image, "protected"));
	copy_field(info, image, "snapshot_limit");
	if (json_get(image, "parent"))
		json_set(info, "parent",
			 make_parent(json_get(image, "parent")));
}

static json_object *make_info(json_object *image)
{
	const struct urbd_layout layout = {
		.order = json_get_u64(image, "order"),
		.stripe_unit = json_get_u64(image, "stripe_unit"),
		.stripe_count = json_get_u64(image, "stripe_count"),
	};
	const u64 size = json_get_u64(image, "size");
	const u64 features = json_get_u64(image, "features");
	char *prefix = format_text("rbd_data.%s", json_get_string(image, "id"));
	json_object *info = json_object_new_object();

	json_set_string(info, "name", json_get_string(image, "name"));
	json_set_string(info, "id", json_get_string(image, "id"));
	json_set_u64(info, "size", size);
	json_set_u64(info, "objects", objects_in(&layout, size));
	json_set_u64(info, "order", layout.order);
	json_set_u64(info, "object_size", object_size(&layout));
	copy_field(info, image, "snapshot_count");
	json_set_string(info, "data_pool", json_get_string(image, "data_pool"));
	json_set_string(info, "block_name_prefix", prefix);
	json_set_u64(info, "format", 2);
	json_set(info, "features", feature_names(features));
	if (json_get(image, "data_pool"))
		json_append_string(json_get(info, "features"), "data-pool");
	if (json_item(json_get(image, "op_features"), 0))
		json_append_string(json_get(info, "features"), "operations");
	if (features & FEATURE_DIRTY_CACHE)
		json_append_string(json_get(info, "features"), "dirty-cache");
	if (json_get(image, "migration"))
		json_append_string(json_get(info, "features"), "migrating");
	copy_field(info, image, "op_features");
	json_set(info, "flags", json_object_new_array());
	copy_field(info, image, "group");
	json_set_time(info, "create_timestamp", json_get_u64(image, "created"));
	json_set_time(info, "access_timestamp",
		      json_get_u64(image, "accessed"));
	json_set_time(info, "modify_timestamp",
		      json_get_u64(image, "modified"));
	add_family(info, image);
	copy_field(info, image, "mirroring");
	if (features & FEATURE_STRIPING) {
		json_set_u64(info, "stripe_unit", layout.stripe_unit);
		json_set_u64(info, "stripe_count", layout.stripe_count);
	}
	free(prefix);
	return info;
}

static void print_field(json_object *info, const char *key)
{
	json_object *value = json_get(info, key), *item;
	const char *comma = "";

	if (!value)
		return;
	printf("\t%s: ", key);
	if (!json_object_is_type(value, json_type_array))
		fputs(json_object_get_string(value), stdout);
	json_for_each(item, value) {
		printf("%s%s", comma, json_object_get_string(item));
		comma = ", ";
	}
	putchar('\n');
}

static void print_family(json_object *info)
{
	json_object *parent = json_get(info, "parent");
	const char *protected = json_get_string(info, "protected");

	if (protected)
		printf("\tprotected: %s\n",
		       *protected == 't' ? "True" : "False");
	print_field(info, "snapshot_limit");
	if (parent) {
		char *spec = entry_spec(parent);

		printf("\tparent: %s", spec);
		if (json_get_bool(parent, "trash"))
			printf(" (trash %s)", json_get_string(parent, "id"));
		printf("\n\toverlap: %s\n",
		       size_text(json_get_u64(parent, "overlap")).text);
		free(spec);
	}
}

static void print_mirroring(json_object *role)
{
	static const char *const keys[] = { "state", "mode", "global_id",
					    "primary" };

	for (size_t i = 0; role && i < ARRAY_SIZE(keys); i++)
		printf("\tmirroring %s: %s\n",
		       strchr(keys[i], '_') ? "global id" : keys[i],
		       json_get_string(role, keys[i]));
}

static void print_info(json_object *info)
{
	static const char *const fields[] = {
		"snapshot_count",
		"id",
		"data_pool",
		"block_name_prefix",
		"format",
		"features",
		"op_features",
		"flags",
		"group",
		"create_timestamp",
		"access_timestamp",
		"modify_timestamp",
	};

	printf("rbd image '%s':\n", json_get_string(info, "name"));
	printf("\tsize %s in %llu objects\n",
	       size_text(json_get_u64(info, "size")).text,
	       json_get_u64(info, "objects"));
	printf("\torder %llu (%s objects)\n", json_get_u64(info, "order"),
	       size_text(json_get_u64(info, "object_size")).text);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		print_field(info, fields[i]);
	print_family(info);
	print_mirroring(json_get(info, "mirroring"));
	if (json_get(info, "stripe_unit"))
		printf("\tstripe unit: %s\n\tstripe count: %llu\n",
		       size_text(json_get_u64(info, "stripe_unit")).text,
		       json_get_u64(info, "stripe_count"));
}

/* Fetches the image, makes a view of it and prints that. */
static int show(const struct args *args, json_object *(*make)(json_object *),
		void (*print)(json_object *), struct error *error)
{
	json_object *params, *image, *view;
	int err = spec_params(args, &params, error);

	err = err ?: client_call("urbd.image.Get", params, &image, error);
	if (err)
		return err;
	view = make(image);
	if (!print_json(args, view))
		print(view);
	json_object_put(view);
	json_object_put(image);
	return 0;
}

static int info(const struct args *args, struct error *error)
{
	return show(args, make_info, print_info, error);
}

static json_object *make_status(json_object *image)
{
	json_object *status = json_object_new_object();

	json_set(status, "watchers",
		 json_object_get(json_get(image, "watchers")));
	if (json_get(image, "migration"))
		json_set(status, "migration",
			 json_object_get(json_get(image, "migration")));
	copy_field(status, image, "persistent_cache");
	return status;
}

static void print_status(json_object *status)
{
	json_object *watchers = json_get(status, "watchers"), *watcher;

	puts(json_item(watchers, 0) ? "Watchers:" : "Watchers: none");
	json_for_each(watcher, watchers) {
		printf("\twatcher=%s", json_get_string(watcher, "address"));
		/* Ceph does not know which of its watchers only read. */
		if (!json_get(watcher, "read_only"))
			printf(" client.%llu cookie=%llu",
			       json_get_u64(watcher, "client"),
			       json_get_u64(watcher, "cookie"));
		else if (json_get_u64(watcher, "client"))
			printf(" pid=%llu", json_get_u64(watcher, "client"));
		printf("%s%s\n",
		       json_get_bool(watcher, "read_only") ? " read-only" : "",
		       json_get_bool(watcher, "lock_holder") ?
			       " (holds the exclusive lock)" :
			       "");
	}
	print_migration(json_get(status, "migration"));
	print_cache(json_get(status, "persistent_cache"));
}

static int status(const struct args *args, struct error *error)
{
	return show(args, make_status, print_status, error);
}

const struct command info_commands[] = {
	{
		.name = "list",
		.aliases = { "ls" },
		.operands = "[POOL]",
		.max_operands = 1,
		.summary = "List images",
		.example = "urbd ls -l",
		.flags = FLAGS(FLAG("long", 'l', NULL,
				    "show snapshots, sizes, parents and locks"),
			       POOL_FLAGS, FORMAT_FLAGS),
		.run = list,
	},
	{
		.name = "info",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Show an image's size, layout and features",
		.example = "urbd info disk --format json",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, IMAGE_ID_FLAG,
			       FORMAT_FLAGS),
		.run = info,
	},
	{
		.name = "status",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Show who has an image open, and who may write",
		.example = "urbd status disk",
		.flags = FLAGS(IMAGE_FLAGS, FORMAT_FLAGS),
		.run = status,
	},
	{ 0 },
};
