// SPDX-License-Identifier: GPL-2.0
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cache.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/manual.h"
#include "cli/map_file.h"
#include "cli/mirror/commands.h"
#include "cli/mirror/visit.h"
#include "mirror/worker.h"

static const struct command *const tables[] = {
	create_commands,
	info_commands,
	image_commands,
	upkeep_commands,
	pool_commands,
	purge_schedule_commands, /* or `trash purge` would take them */
	trash_commands,
	snap_commands,
	clone_commands,
	group_commands,
	lock_commands,
	diff_commands,
	usage_commands,
	map_commands,
	feature_commands,
	transfer_commands,
	device_commands,
	map_file_commands,
	bench_commands,
	health_commands,
	store_commands,
	array_commands,
	migration_commands,
	task_commands,
	cache_commands,
	metadata_commands,
	config_commands,
	perf_commands,
	daemon_commands,
	mirror_image_commands,
	mirror_pool_commands,
	mirror_schedule_commands,
	NULL,
};

/* The first three are for shells, for the build and for the daemon. */
static int run(int argc, char **argv, struct error *error)
{
	if (argc > 2 && !strcmp(argv[1], "--complete"))
		return complete(tables, argc - 2, argv + 2) ? 0 : -EUSAGE;
	if (argc == 2 && !strcmp(argv[1], "--manual")) {
		manual_print(tables);
		return 0;
	}
	if (argc > 3 && !strcmp(argv[1], WORKER_FLAG))
		return mirror_visit(argv + 2, error);
	return command_run(tables, argc, argv, error);
}

int main(int argc, char **argv)
{
	struct error error = { "" };
	int err;

	/* For the width of names in tables. */
	setlocale(LC_CTYPE, "C.UTF-8");
	err = run(argc, argv, &error);
	if ((fflush(stdout) || ferror(stdout)) && !err)
		err = fail(&error, -EIO, "cannot write the output: %s",
			   strerror(errno));
	if (err && *error.text) {
		char *text = escape_text(error.text);

		fprintf(stderr, "urbd: %s\n", text);
		free(text);
	}
	return abs(err);
}
