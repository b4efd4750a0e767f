/* SPDX-License-Identifier: GPL-2.0 */
/* The file of images to map at boot: see urbdmap(5). */
#ifndef CLI_MAP_FILE_H
#define CLI_MAP_FILE_H

#include "cli/command.h"

#define MAP_FILE_WORDS 32

extern const struct command map_file_commands[];

/* Cuts the @len bytes of @line, and the zero after them, into its words. */
int map_file_split(char *line, size_t len, char *words[MAP_FILE_WORDS],
		   struct error *error);

#endif
