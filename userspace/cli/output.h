/* SPDX-License-Identifier: GPL-2.0 */
/* What commands print, as FORMAT_FLAGS ask. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "cli/command.h"
#include "control/message.h"

/* Prints @value and gives true if JSON was asked for. */
bool print_json(const struct args *args, json_object *value);

/* Lists of columns end with an empty entry. */
struct column {
	const char *title;
	const char *key; /* in each row */
	bool size; /* bytes, shown as "4 MiB" and set to the right */
	bool number; /* set to the right */
};

/* Prints an array of objects as a table. An empty one prints nothing. */
void print_table(const struct column *columns, json_object *rows);

#endif
