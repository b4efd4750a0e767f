/* SPDX-License-Identifier: GPL-2.0 */
/* Completing a command line for a shell, from the tables of commands. */
#ifndef CLI_COMPLETE_H
#define CLI_COMPLETE_H

#include "cli/command.h"

/*
 * Prints what the last of @words, which follow "urbd", may become: a line each.
 * Gives false instead if it is a file's name, which the shell knows better.
 */
bool complete(const struct command *const *tables, int count, char **words);

#endif
