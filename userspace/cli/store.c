// SPDX-License-Identifier: GPL-2.0
/* The commands for stores that no daemon serves. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"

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

/* clang-format off */
#define SIDE_FLAGS                                                              \
	FLAG("db", 0, "PATH", "a faster file or device for the metadata"),      \
	FLAG("db-size", 0, "SIZE", "its size (default: all, or 2% if new)"),    \
	FLAG("wal", 0, "PATH", "a still faster one for the logs"),              \
	FLAG("wal-size", 0, "SIZE", "its size (default: all, or enough if new)")
/* clang-format on */

const struct command store_commands[] = {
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
