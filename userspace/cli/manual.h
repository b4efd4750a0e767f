/* SPDX-License-Identifier: GPL-2.0 */
/* The commands' part of the man page, from their tables. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/command.h"

void manual_print(const struct command *const *tables);

#endif
