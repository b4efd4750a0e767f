/* SPDX-License-Identifier: GPL-2.0 */
/* Answers to a command line that names none of urbd's commands. */
#ifndef CLI_UNKNOWN_H
#define CLI_UNKNOWN_H

#include "cli/command.h"

/*
 * rbd's commands that urbd lacks, whatever follows. A summary is the way out.
 */
extern const struct command lacking_commands[];

/* Refuses @argv, with the command that it is nearest to. */
int refuse_unknown(const struct command *const *tables, int argc, char **argv,
		   struct error *error);

#endif
