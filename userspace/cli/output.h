/* SPDX-License-Identifier: GPL-2.0 */
/* What commands print, as FORMAT_FLAGS ask. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "base/progress.h"
#include "cli/command.h"
#include "control/message.h"

/* As it was typed, or else the command's default. */
const char *args_format(const struct args *args);
/* XML is made from the JSON, so a command that wants it wants both. */
bool wants_xml(const struct args *args);
bool wants_json(const struct args *args);
/* Prints @value and gives true if JSON or XML was asked for. */
bool print_json(const struct args *args, json_object *value);

/* Prints an array of names, one to a line or as JSON. */
void print_names(const struct args *args, json_object *names);

/*
 * A line of a user's text. Only on a terminal are control characters escaped.
 */
void print_text(const char *text);

/* Adds seconds since 1970 as the local time, in rbd's form. */
void json_set_time(json_object *object, const char *key, u64 seconds);

/* Lists of columns end with an empty entry. */
struct column {
	const char *title;
	const char *key; /* in each row */
	bool size; /* bytes, shown as "4 MiB" and set to the right */
	bool number; /* set to the right */
	bool title_right; /* set to the right, with its title */
};

/* Prints an array of objects as a table. An empty one prints nothing. */
void print_table(const struct column *columns, json_object *rows);

/* Quiet with PROGRESS_FLAG. */
struct progress new_progress(const struct args *args, const char *what);
/* As client_call(), and shows how far @what has come. */
int call_with_progress(const struct args *args, const char *what,
		       const char *method, json_object *params,
		       json_object **result, struct error *error);

#endif
