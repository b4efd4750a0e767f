// SPDX-License-Identifier: GPL-2.0
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/command.h"

static const struct command *const tables[] = {
	create_commands,
	info_commands,
	image_commands,
	snap_commands,
	clone_commands,
	diff_commands,
	usage_commands,
	map_commands,
	feature_commands,
	transfer_commands,
	device_commands,
	bench_commands,
	store_commands,
	metadata_commands,
	config_commands,
	daemon_commands,
	NULL,
};

int main(int argc, char **argv)
{
	struct error error = { "" };
	int err;

	/* For the width of names in tables. */
	setlocale(LC_CTYPE, "C.UTF-8");
	err = command_run(tables, argc, argv, &error);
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
