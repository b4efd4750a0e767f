// SPDX-License-Identifier: GPL-2.0
#include <libsmartcols.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/output.h"

bool print_json(const struct args *args, json_object *value)
{
	const char *format = args_value(args, "format");
	int style = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (!format || strcasecmp(format, "json") != 0)
		return false;
	if (args_value(args, "pretty-format"))
		style |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	puts(json_object_to_json_string_ext(value, style));
	return true;
}

static void add_row(struct libscols_table *table, const struct column *columns,
		    json_object *row)
{
	struct libscols_line *line = scols_table_new_line(table, NULL);

	for (size_t i = 0; columns[i].title; i++) {
		const char *key = columns[i].key;
		const struct size_text size = size_text(json_get_u64(row, key));

		scols_line_set_data(line, i,
				    columns[i].size ?
					    size.text :
					    json_get_string(row, key));
	}
}

void print_table(const struct column *columns, json_object *rows)
{
	struct libscols_table *table = scols_new_table();
	json_object *row;

	scols_table_set_column_separator(table, "  ");
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	/* Names are printable UTF-8, whatever the locale. */
	scols_table_enable_noencoding(table, true);
	for (const struct column *c = columns; c->title; c++)
		scols_table_new_column(table, c->title, 0,
				       c->size ? SCOLS_FL_RIGHT : 0);
	json_for_each(row, rows)
		add_row(table, columns, row);
	if (!scols_table_is_empty(table))
		scols_print_table(table);
	scols_unref_table(table);
}

static void show(struct progress *progress, u64 percent, const char *end)
{
	if (!args_value(progress->args, "no-progress"))
		fprintf(stderr, "\r%s: %llu%% complete...%s", progress->what,
			percent, end);
	progress->shown = true;
	progress->percent = percent;
}

void progress_update(void *arg, json_object *report)
{
	struct progress *progress = arg;
	const u64 percent = json_get_u64(report, "percent");

	if (!progress->shown || percent != progress->percent)
		show(progress, percent, "");
}

int progress_end(struct progress *progress, int err)
{
	if (!err)
		show(progress, 100, "done.\n");
	else if (progress->shown)
		show(progress, progress->percent, "failed.\n");
	return err;
}
