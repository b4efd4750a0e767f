// SPDX-License-Identifier: GPL-2.0
/* urbd device map, unmap and list, for every kind of device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/device.h"
#include "cli/device_users.h"
#include "cli/output.h"
#include "control/module.h"
#include "image/spec.h"

/* udev opens a device for a moment after each change. */
#define BUSY_TRIES 20
#define BUSY_PAUSE_US 100000

/* The first is the default. */
static const struct device_kind *const kinds[] = {
	&module_device_kind,
	&nbd_device_kind,
};

/* As rbd-nbd, through a link called so, or with a word that only that has. */
static bool means_nbd(const struct args *args)
{
	const char *dash = strrchr(program_invocation_short_name, '-');

	return (dash && !strcmp(dash, "-nbd")) ||
	       args_value(args, "try-netlink") ||
	       !strcmp(args->command->name, "list-mapped");
}

/* The kind that the command line asks for, or NULL. */
static int chosen_kind(const struct args *args, const struct device_kind **kind,
		       struct error *error)
{
	const char *name = args_value(args, "device-type");

	*kind = !name && means_nbd(args) ? &nbd_device_kind : NULL;
	if (!name)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!strcasecmp(name, kinds[i]->name))
			*kind = kinds[i];
	}
	if (!strcasecmp(name, "ubbd") || !strcasecmp(name, "ggate"))
		return fail(error, -EOPNOTSUPP,
			    "-t %s is not supported: use krbd or nbd", name);
	if (!*kind)
		return fail(error, -EUSAGE,
			    "unknown device type '%s': use krbd or nbd", name);
	if (*kind != &nbd_device_kind && args_value(args, "try-netlink"))
		return fail(error, -EUSAGE, "--try-netlink is for -t nbd");
	return 0;
}

/* As args_spec(), but null:SIZE stays as it is. */
static int device_spec(const struct args *args, char **spec,
		       struct error *error)
{
	const char *operand = args->operands[0];

	if (!operand || !is_null_spec(operand) || args_value(args, "pool"))
		return args_spec(args, spec, error);
	*spec = xstrdup(operand);
	return 0;
}

static int run_map(const struct args *args, struct error *error)
{
	const struct device_kind *kind;
	struct map_options options;
	char *spec, *path;
	int err = chosen_kind(args, &kind, error) ?:
			  device_spec(args, &spec, error);

	if (err)
		return err;
	kind = kind ?: kinds[0];
	err = args_map_options(args, kind->name, spec, &options, error);
	err = err ?: kind->map(spec, &options, &path, error);
	free(spec);
	if (err)
		return err;
	puts(path);
	free(path);
	return 0;
}

void device_row(json_object *rows, u32 id, const struct spec *spec,
		const char *path)
{
	json_object *row = json_object_new_object();
	char *number = format_text("%u", id);

	json_set_string(row, "id", number);
	json_set_string(row, "pool", spec->pool);
	json_set_string(row, "namespace", spec->namespace);
	json_set_string(row, "name", spec->image);
	json_set_string(row, "snap", spec->snap);
	json_set_string(row, "device", path);
	json_object_array_add(rows, row);
	free(number);
}

int device_rows(const struct device_kind *only, json_object *rows,
		struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(kinds); i++) {
		if (!only || only == kinds[i])
			err = kinds[i]->list(rows, error);
	}
	return err;
}

/* Only for printing, as rbd does: a snapshot may have this name too. */
static void show_heads_as_dashes(json_object *rows)
{
	json_object *row;

	json_for_each(row, rows) {
		if (!*json_get_string(row, "snap"))
			json_set_string(row, "snap", "-");
	}
}

/* rbd-nbd has these where krbd has "name" and a string for "id". */
static void add_nbd_keys(json_object *rows)
{
	json_object *row;

	json_for_each(row, rows) {
		json_set_string(row, "image", json_get_string(row, "name"));
		json_set_u64(row, "id", json_get_u64(row, "id"));
	}
}

static int run_list(const struct args *args, struct error *error)
{
	static const struct column columns[] = {
		{ .title = "id", .key = "id" },
		{ .title = "pool", .key = "pool" },
		{ .title = "namespace", .key = "namespace" },
		{ .title = "image", .key = "name" },
		{ .title = "snap", .key = "snap" },
		{ .title = "device", .key = "device" },
		{ 0 },
	};
	json_object *rows = json_object_new_array();
	const struct device_kind *only;
	const int err = chosen_kind(args, &only, error) ?:
				device_rows(only, rows, error);

	show_heads_as_dashes(rows);
	if (!err && only == &nbd_device_kind)
		add_nbd_keys(rows);
	if (!err && !print_json(args, rows))
		print_table(columns, rows);
	json_object_put(rows);
	return err;
}

/* The device that an unmap is after. */
struct target {
	char *name; /* a path under /dev, or a spec */
	bool by_path;
	/* The first match, and how many there are. */
	const struct device_kind *kind;
	u32 id;
	char *path;
	u32 matches;
};

static int name_target(const struct args *args, struct target *target,
		       struct error *error)
{
	const char *operand = args->operands[0];

	if (!operand && !args_value(args, "image"))
		return fail(error, -EINVAL,
			    "name the device or the image to unmap");
	target->by_path =
		operand && (*operand == '/' || !strncmp(operand, "./", 2) ||
			    !strncmp(operand, "../", 3));
	if (!target->by_path)
		return device_spec(args, &target->name, error);
	target->name = realpath(operand, NULL) ?: xstrdup(operand);
	return 0;
}

char *device_row_spec(json_object *row)
{
	const char *pool = json_get_string(row, "pool");
	const char *namespace = json_get_string(row, "namespace");
	const char *snap = json_get_string(row, "snap");

	return format_text("%s%s%s%s%s%s%s", pool, *pool ? "/" : "", namespace,
			   *namespace ? "/" : "", json_get_string(row, "name"),
			   *snap ? "@" : "", snap);
}

static bool row_matches(json_object *row, const struct target *target)
{
	char *spec;
	bool same;

	if (target->by_path)
		return is_node_of(target->name,
				  basename(json_get_string(row, "device")));
	spec = device_row_spec(row);
	same = !strcmp(spec, target->name);
	free(spec);
	return same;
}

static int search_kind(const struct device_kind *kind, struct target *target,
		       struct error *error)
{
	json_object *rows = json_object_new_array();
	const int err = kind->list(rows, error);
	json_object *row;

	json_for_each(row, rows) {
		if (!row_matches(row, target) || target->matches++)
			continue;
		target->kind = kind;
		target->id = strtoul(json_get_string(row, "id"), NULL, 10);
		target->path = xstrdup(json_get_string(row, "device"));
	}
	json_object_put(rows);
	return err;
}

static int find_target(const struct args *args, bool force,
		       struct target *target, struct error *error)
{
	const struct device_kind *only;
	int err = chosen_kind(args, &only, error) ?:
			  name_target(args, target, error);

	if (!target->name)
		return err;
	for (size_t i = 0; !err && i < ARRAY_SIZE(kinds); i++) {
		if (!only || only == kinds[i])
			err = search_kind(kinds[i], target, error);
	}
	if (err)
		return err;
	if (!target->matches)
		return fail(error, -EINVAL,
			    "%s: not a mapped %s; see 'urbd device list'",
			    target->name,
			    target->by_path ? "device" : "image or snapshot");
	/* They may even be different stores' images. */
	if (target->matches > 1 && force)
		return fail(
			error, -EINVAL,
			"%s: mapped more than once, and force can lose data; name the device, from 'urbd device list'",
			target->name);
	if (target->matches > 1)
		fprintf(stderr,
			"urbd: %s: mapped more than once, unmapping %s only\n",
			target->name, target->path);
	return 0;
}

static int unmap_target(const struct target *target, bool force,
			struct error *error)
{
	const char *disk = basename(target->path);
	struct error reason;
	char *user = NULL;
	int err;

	for (u32 tries = 1;; tries++) {
		err = target->kind->unmap(target->id, force, &reason);
		if (err != -EBUSY || (user = disk_claimant(disk)) ||
		    tries == BUSY_TRIES)
			break;
		usleep(BUSY_PAUSE_US);
	}
	if (err != -EBUSY)
		return err ? fail(error, err, "cannot unmap %s: %s",
				  target->path, reason.text) :
			     0;
	user = user ?: disk_opener(disk);
	fail(error, err,
	     "%s is busy: it is %s. Release it first; '-o force' unmaps it anyway, and loses what is not yet written",
	     target->path,
	     user ?: "in use by the kernel (a lazy unmount?) or by a process that cannot be seen from here");
	free(user);
	return err;
}

static int run_unmap(const struct args *args, struct error *error)
{
	struct target target = { 0 };
	bool force;
	int err = args_unmap_options(args, &force, error) ?:
			  find_target(args, force, &target, error);

	if (!err && target.path)
		err = unmap_target(&target, force, error);
	free(target.name);
	free(target.path);
	return err;
}

#define TYPE_FLAG(help) FLAG("device-type", 't', "TYPE", help)
#define OPTIONS_FLAG(help) FLAG("options", 'o', "LIST", help, .repeats = true)

const struct command device_commands[] = {
	{
		.name = "device map",
		.aliases = { "map" },
		.operands = "SPEC|null:SIZE",
		.max_operands = 1,
		.summary =
			"Make a block device of an image, and print its path",
		.example = "urbd map disk1 -o timeout=60",
		.flags = FLAGS(
			IMAGE_FLAGS, SNAP_FLAG,
			TYPE_FLAG("krbd (the urbd module; the default) or nbd"),
			FLAG("read-only", 0, NULL, "refuse writes"),
			FLAG("exclusive", 0, NULL,
			     "refuse an image that others could write to"),
			FLAG("timeout", 0, "SECONDS",
			     "fail I/O after so long with no daemon"),
			FLAG("io-timeout", 0, "SECONDS", NULL),
			FLAG("try-netlink", 0, NULL, "the same as -t nbd"),
			OPTIONS_FLAG(
				"ro, rw, exclusive, notrim, noudev, queue_depth=N, timeout=SECONDS"),
			UNSUPPORTED("cookie", "TEXT"),
			UNSUPPORTED("show-cookie", NULL),
			UNSUPPORTED("quiesce", NULL),
			UNSUPPORTED("quiesce-hook", "PATH")),
		.run = run_map,
	},
	{
		.name = "device unmap",
		.aliases = { "unmap" },
		.operands = "DEVICE|SPEC",
		.max_operands = 1,
		.summary = "Remove a block device; needs no daemon",
		.example = "urbd unmap /dev/urbd0",
		.flags = FLAGS(
			IMAGE_FLAGS, SNAP_FLAG,
			TYPE_FLAG("look only at krbd or at nbd devices"),
			OPTIONS_FLAG(
				"force (even if it is in use; its I/O fails)")),
		.run = run_unmap,
	},
	{
		.name = "device list",
		.aliases = { "device ls", "showmapped" },
		.summary = "List the mapped images",
		.example = "urbd device list --format json",
		.flags = FLAGS(TYPE_FLAG("list only krbd or nbd devices"),
			       FORMAT_FLAGS),
		.run = run_list,
	},
	{
		.name = "list-mapped",
		.summary = "List the nbd devices, as rbd-nbd does",
		.example = "urbd list-mapped",
		.flags = FLAGS(FORMAT_FLAGS),
		.run = run_list,
	},
	{ 0 },
};
