/* SPDX-License-Identifier: GPL-2.0 */
/* Help, from the tables of commands. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

/* Lists the commands that start with @prefix; gives false if there is none. */
bool help_list(const struct command *const *tables, const char *prefix);
void help_command(const struct command *command);

#endif
