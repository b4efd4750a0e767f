// SPDX-License-Identifier: GPL-2.0
/* Reading the INI file of settings. */
#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/settings.h"

#define CONFIG_MAX_LINES 10000
#define CONFIG_MAX_LINE 8192 /* bytes, without the comment */

struct loader {
	struct settings *settings;
	const char *path;
	FILE *file;
	int line;
	bool failed;
	struct error why;
};

/* Gives '\n' for each kind of line ending. */
static int next_char(FILE *file)
{
	int c = getc(file);

	if (c != '\r')
		return c;
	c = getc(file);
	if (c != '\n')
		ungetc(c, file);
	return '\n';
}

/* Cuts off a comment. Within a word or a quoted value, # and ; start none. */
static void cut_comment(char *line)
{
	bool value = false;

	for (char *at = line; *at; at++) {
		if (strchr("#;", *at) && (at == line || isspace((u8)at[-1]))) {
			*at = '\0';
			return;
		}
		if (!value && strchr("=:", *at)) {
			char *const first = at + 1 + strspn(at + 1, " \t");

			value = true;
			if (*first == '"' || *first == '\'')
				at = strchr(first + 1, *first) ?: at;
		}
	}
}

/* inih would pass over what follows a heading. */
static bool follows_heading(const char *line)
{
	const char *const end = *line == '[' ? strchr(line, ']') : NULL;

	return end && end[1 + strspn(end + 1, " \t")];
}

/* Reads a line without its byte order mark, indent and comment. */
static char *read_line(char *line, int room, void *arg)
{
	struct loader *loader = arg;
	int len = 0, c;

	if (loader->failed || feof(loader->file) || ferror(loader->file))
		return NULL;
	if (++loader->line > CONFIG_MAX_LINES) {
		loader->failed = fail(&loader->why, -EFBIG, "too many lines");
		return NULL;
	}
	while ((c = next_char(loader->file)) > 0 && c != '\n') {
		if (len + 1 < room && (len || !isspace(c)))
			line[len++] = (char)c;
		if (len == 3 && !memcmp(line, BYTE_ORDER_MARK, 3))
			len = 0;
	}
	line[len] = '\0';
	cut_comment(line);
	if (!c)
		loader->failed = fail(&loader->why, -EINVAL,
				      "not plain text: save the file as UTF-8");
	else if (strlen(line) > CONFIG_MAX_LINE)
		loader->failed = fail(&loader->why, -EINVAL,
				      "the line is longer than %d bytes",
				      CONFIG_MAX_LINE);
	else if (follows_heading(line))
		loader->failed = fail(&loader->why, -EINVAL,
				      "a heading needs a line of its own");
	return loader->failed ? NULL : line;
}

static bool is_known_section(const char *section)
{
	char *const copy = xstrdup(section);
	const char *const name = setting_unwrap(copy);
	const bool known = !*name || setting_is("global", name) ||
			   setting_is("urbdd", name);

	free(copy);
	return known;
}

static int take_pair(void *arg, const char *section, const char *key,
		     const char *value)
{
	struct loader *loader = arg;
	char *source = format_text("%s:%d", loader->path, loader->line);
	char *copy = xstrdup(value);

	if (!is_known_section(section))
		loader->failed = fail(
			&loader->why, -EINVAL,
			"unknown section [%s]: use [global] or none", section);
	else
		loader->failed = settings_set(loader->settings, key, copy,
					      source, &loader->why);
	free(source);
	free(copy);
	return true;
}

int settings_load(struct settings *settings, const char *path,
		  struct error *error)
{
	struct loader loader = { .settings = settings,
				 .path = path,
				 .file = fopen(path, "re") };
	int bad_line = 0, err = -errno;

	/* With room to see that a line is too long, and for inih's line end. */
	ini_max_line = CONFIG_MAX_LINE + 8;
	ini_allow_inline_comments = false;
	if (loader.file) {
		bad_line = ini_parse_stream(read_line, &loader, take_pair,
					    &loader);
		err = ferror(loader.file) ? -errno : 0;
		fclose(loader.file);
	}
	if (err)
		return fail(error, err, "cannot read %s: %s", path,
			    strerror(-err));
	if (bad_line)
		return fail(error, -EINVAL, "%s:%d: expected KEY = VALUE", path,
			    bad_line);
	if (loader.failed)
		return fail(error, -EINVAL, "%s:%d: %s", path, loader.line,
			    loader.why.text);
	return 0;
}
