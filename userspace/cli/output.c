// SPDX-License-Identifier: GPL-2.0
#include <libsmartcols.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/xml.h"
#include "control/client.h"

void json_set_time(json_object *object, const char *key, u64 seconds)
{
	const time_t when = (time_t)seconds;
	char text[64] = "";
	struct tm parts;

	if (localtime_r(&when, &parts))
		strftime(text, sizeof(text), "%a %b %e %T %Y", &parts);
	json_set_string(object, key, text);
}

const char *args_format(const struct args *args)
{
	return args_value(args, "format") ?: args->command->format ?: "plain";
}

bool wants_xml(const struct args *args)
{
	return !strcasecmp(args_format(args), "xml");
}

bool wants_json(const struct args *args)
{
	return !strcasecmp(args_format(args), "json") || wants_xml(args);
}

/* rbd indents by four spaces, and keeps what is empty on one line. */
static void print_indented(const char *text)
{
	for (; *text; text++) {
		const char *next = text + 1 + strspn(text + 1, "\n\t");

		if (*text == '\t')
			fputs("    ", stdout);
		else
			putchar(*text);
		if (strchr("[{", *text) && *next && strchr("]}", *next))
			text = next - 1;
	}
	putchar('\n');
}

bool print_json(const struct args *args, json_object *value)
{
	const int style = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (!wants_json(args))
		return false;
	if (wants_xml(args))
		xml_print(args, value);
	else if (args_value(args, "pretty-format"))
		print_indented(json_object_to_json_string_ext(
			value, style | JSON_C_TO_STRING_PRETTY |
				       JSON_C_TO_STRING_PRETTY_TAB |
				       JSON_C_TO_STRING_SPACED));
	else
		puts(json_object_to_json_string_ext(value, style));
	return true;
}

void print_names(const struct args *args, json_object *names)
{
	json_object *name;

	if (print_json(args, names))
		return;
	json_for_each(name, names)
		puts(json_object_get_string(name));
}

void print_text(const char *text)
{
	char *shown = isatty(STDOUT_FILENO) ? escape_text(text) : NULL;

	puts(shown ?: text);
	free(shown);
}

static char *cell_text(const struct column *column, json_object *row)
{
	if (column->size)
		return xstrdup(size_text(json_get_u64(row, column->key)).text);
	return escape_text(json_get_string(row, column->key) ?: "");
}

/* As in rbd, a title stays on the left of a column that is set to the right. */
static void add_column(struct libscols_table *table,
		       const struct column *column, json_object *rows)
{
	const bool right = column->size || column->number;
	size_t width = 0;
	json_object *row;
	char *text;

	json_for_each(row, right ? rows : NULL) {
		text = cell_text(column, row);
		width = MAX(width, strlen(text));
		free(text);
	}
	text = format_text("%-*s", (int)width, column->title);
	scols_table_new_column(table, text, 0,
			       right || column->title_right ? SCOLS_FL_RIGHT :
							      0);
	free(text);
}

static void add_row(struct libscols_table *table, const struct column *columns,
		    json_object *row)
{
	struct libscols_line *line = scols_table_new_line(table, NULL);

	for (size_t i = 0; columns[i].title; i++)
		scols_line_refer_data(line, i, cell_text(&columns[i], row));
}

void print_table(const struct column *columns, json_object *rows)
{
	struct libscols_table *table = scols_new_table();
	json_object *row;

	scols_table_set_column_separator(table, "  ");
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	/* Cells are printable UTF-8, whatever the locale. */
	scols_table_enable_noencoding(table, true);
	for (const struct column *c = columns; c->title; c++)
		add_column(table, c, rows);
	json_for_each(row, rows)
		add_row(table, columns, row);
	if (!scols_table_is_empty(table))
		scols_print_table(table);
	scols_unref_table(table);
}

struct progress new_progress(const struct args *args, const char *what)
{
	return (struct progress){ .what = what,
				  .quiet = args_value(args, "no-progress") };
}

static void progress_update(void *progress, json_object *report)
{
	progress_set(progress, json_get_u64(report, "percent"));
}

int call_with_progress(const struct args *args, const char *what,
		       const char *method, json_object *params,
		       json_object **result, struct error *error)
{
	struct progress progress = new_progress(args, what);

	return progress_end(&progress,
			    client_stream(method, params, progress_update,
					  &progress, result, error));
}
