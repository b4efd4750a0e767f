// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "control/client.h"

/*
 * Offline work needs RocksDB, which would slow the start of every command, so
 * it is done by the urbdd next to this program or else on the PATH. That gets
 * @mode, the first so many operands as @stores, and all flags but --size.
 * Returns only on failure.
 */
static int hand_over(const struct args *args, u32 stores, const char *mode,
		     struct error *error)
{
	const char *argv[2 * MAX_OPERANDS + MAX_FLAGS + 3] = { "urbd", mode };
	const char **next = argv + 2;
	char *flags[MAX_FLAGS], path[PATH_MAX + sizeof("urbdd")];
	size_t count = 0;

	if (!args->operands[0])
		return fail(error, -EINVAL, "name the store: urbd %s PATH",
			    args->command->name);
	for (u32 i = 0; i < stores; i++) {
		*next++ = "--store";
		*next++ = args->operands[i];
	}
	for (const struct flag *f = args->command->flags; f->name; f++) {
		const char *value = args_value(args, f->name);

		if (!value || !strcmp(f->name, "size"))
			continue;
		flags[count] = format_text("--%s%s%s", f->name,
					   f->value ? "=" : "", value);
		*next++ = flags[count++];
	}
	if (realpath("/proc/self/exe", path)) {
		memcpy(strrchr(path, '/'), "/urbdd", sizeof("/urbdd"));
		execv(path, (char **)argv);
	}
	execvp("urbdd", (char **)argv);
	while (count)
		free(flags[--count]);
	return fail(error, -errno,
		    "cannot run urbdd, which belongs next to urbd: %s",
		    strerror(errno));
}

int args_store_size(const struct args *args, u64 *size, struct error *error)
{
	const int err = args_size(args, "size", MiB, size, error);

	if (!err && !*size && args_value(args, "size"))
		return fail(error, -EINVAL, "a store's size cannot be 0");
	return err;
}

static int create(const struct args *args, struct error *error)
{
	char mode[32];
	u64 size = 0;
	const int err = args_store_size(args, &size, error);

	snprintf(mode, sizeof(mode), "--create=%llu", size);
	return err ?: hand_over(args, 1, mode, error);
}

static int check(const struct args *args, struct error *error)
{
	if (!args_value(args, "repair") &&
	    (args_value(args, "drop-log-tail") ||
	     args_value(args, "drop-unreachable")))
		return fail(error, -EINVAL, "dropping data needs --repair too");
	return hand_over(args, args->nr_operands, "--check", error);
}

static int migrate(const struct args *args, struct error *error)
{
	if (!args_value(args, "db") && !args_value(args, "no-db") &&
	    !args_value(args, "wal") && !args_value(args, "no-wal"))
		return fail(
			error, -EINVAL,
			"say where to: --db PATH, --wal PATH, --no-db or --no-wal");
	return hand_over(args, 1, "--migrate", error);
}

static int export_db(const struct args *args, struct error *error)
{
	char *mode;
	int err;

	if (!args->operands[1])
		return fail(
			error, -EINVAL,
			"name the store and a new directory: urbd store export-db PATH DIR");
	mode = format_text("--export-db=%s", args->operands[1]);
	err = hand_over(args, 1, mode, error);
	free(mode);
	return err;
}

static int compact(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Compacting metadata");

	return progress_end(&progress, client_stream("urbd.store.Compact", NULL,
						     progress_update, &progress,
						     NULL, error));
}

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

/* clang-format off */
#define SIDE_FLAGS                                                              \
	FLAG("db", 0, "PATH", "a faster file or device for the metadata"),      \
	FLAG("db-size", 0, "SIZE", "its size (default: all, or 2% if new)"),    \
	FLAG("wal", 0, "PATH", "a still faster one for the logs"),              \
	FLAG("wal-size", 0, "SIZE", "its size (default: all, or enough if new)")
/* clang-format on */

const struct command store_commands[] = {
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
	{
		.name = "store create",
		.operands = "PATH",
		.max_operands = 1,
		.summary = "Format a file or block device as a store",
		.example = "urbd store create /var/lib/urbd.store --size 20G",
		.flags = FLAGS(
			FLAG("size", 's', "SIZE",
			     "at least 256M (default: all of what exists)"),
			FLAG("sparse", 0, NULL,
			     "let the file take room only as it is written"),
			SIDE_FLAGS,
			FLAG("force", 0, NULL, "destroy what the paths hold")),
		.run = create,
	},
	{
		.name = "store check",
		.operands = "PATH...",
		.max_operands = MAX_OPERANDS,
		.summary = "Check the metadata of stores that are not served",
		.example = "urbd store check /var/lib/urbd.store",
		.flags = FLAGS(FLAG("repair", 0, NULL,
				    "mend what can be mended without loss"),
			       FLAG("drop-log-tail", 0, NULL,
				    "lose the writes past damage in the log"),
			       FLAG("drop-unreachable", 0, NULL,
				    "free data that belongs to no image"),
			       PROGRESS_FLAG),
		.run = check,
	},
	{
		.name = "store compact",
		.summary = "Rewrite the served metadata without what is dead",
		.example = "urbd store compact",
		.flags = FLAGS(PROGRESS_FLAG),
		.run = compact,
	},
	{
		.name = "store export-db",
		.operands = "PATH DIR",
		.max_operands = 2,
		.summary =
			"Copy RocksDB's files out of a store that is not served",
		.example = "urbd store export-db /var/lib/urbd.store db",
		.flags = FLAGS(PROGRESS_FLAG),
		.run = export_db,
	},
	{
		.name = "store migrate",
		.operands = "PATH",
		.max_operands = 1,
		.summary = "Move the metadata of a store that is not served",
		.example =
			"urbd store migrate /var/lib/urbd.store --db /dev/nvme0n1p2",
		.flags =
			FLAGS(SIDE_FLAGS,
			      FLAG("no-db", 0, NULL, "give up the db device"),
			      FLAG("no-wal", 0, NULL, "give up the wal device"),
			      FLAG("force", 0, NULL,
				   "destroy what the new devices hold"),
			      PROGRESS_FLAG),
		.run = migrate,
	},
	{ 0 },
};
