// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/device.h"
#include "cli/map_file.h"
#include "control/cluster.h"
#include "image/spec.h"

#define DEFAULT_FILE "/etc/urbd/urbdmap"
#define BLANKS " \t\r\n"

enum wanted {
	WANT_LOCAL = 1,
	WANT_CEPH = 2,
};

static int unescape(char *word, struct error *error)
{
	const char *from = word;

	for (; *from; word++) {
		if (*from != '\\') {
			*word = *from++;
			continue;
		}
		if (from[1] != 'x' || !isxdigit((u8)from[2]) ||
		    !isxdigit((u8)from[3]) || !strncmp(from + 2, "00", 2))
			return fail(
				error, -EINVAL,
				"a backslash must begin \\xNN: a space is \\x20, and a backslash \\x5c");
		*word = (char)strtoul((char[]){ from[2], from[3], 0 }, NULL,
				      16);
		from += strlen("\\xNN");
	}
	*word = '\0';
	return 0;
}

int map_file_split(char *line, size_t len, char *words[MAP_FILE_WORDS],
		   struct error *error)
{
	int count = 0;
	char *word;

	if (strlen(line) != len)
		return fail(error, -EINVAL,
			    "not plain text: save the file as UTF-8");
	/* A comment would otherwise hide all that follows. */
	word = line + strcspn(line, "\r");
	if (word[strspn(word, BLANKS)])
		return fail(error, -EINVAL, "lines must end in LF or CR LF");
	if (has_prefix(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	while ((word = strsep(&line, BLANKS)) && *word != '#') {
		if (!*word)
			continue;
		if (count == MAP_FILE_WORDS)
			return fail(error, -EINVAL, "too many words");
		if (unescape(word, error))
			return -EINVAL;
		words[count++] = word;
	}
	return count;
}

static bool is_mapped(const struct spec *spec)
{
	json_object *rows = json_object_new_array(), *row;
	char *wanted = spec_text(spec);
	struct error ignored;
	bool found = false;

	device_rows(NULL, rows, &ignored);
	json_for_each(row, rows) {
		char *text = device_row_spec(row);

		found |= !strcmp(text, wanted);
		free(text);
	}
	free(wanted);
	json_object_put(rows);
	return found;
}

static int map_line(char *line, size_t len, enum wanted wanted,
		    struct error *error)
{
	static const struct command *const tables[] = { device_commands, NULL };
	char *argv[MAP_FILE_WORDS + 3] = { "urbd", "map" };
	const int count = map_file_split(line, len, argv + 2, error);
	const char *const usual_pool = default_pool;
	struct spec spec;
	int err;

	if (!(wanted & (is_ceph_spec(argv[2]) ? WANT_CEPH : WANT_LOCAL)))
		return 0;
	if (count < 0 || !argv[2])
		return count;
	if (*argv[2] == '-')
		return fail(error, -EINVAL,
			    "the line must start with POOL/IMAGE");
	if (spec_parse(argv[2], NULL, &spec, error))
		return -EINVAL;
	if (is_mapped(&spec))
		return 0;
	/* What a line chooses is not for the next. */
	cluster_forget();
	err = command_run(tables, count + 2, argv, error);
	default_pool = usual_pool;
	return err;
}

/* Goes on past a line that fails, and gives the first failure. */
static int map_lines(FILE *file, const char *path, enum wanted wanted)
{
	char *line = NULL;
	size_t room = 0;
	int first = 0;
	ssize_t len;

	for (u32 number = 1; (len = getline(&line, &room, file)) > 0;
	     number++) {
		struct error why = { "" }, where;
		const int err = map_line(line, len, wanted, &why);
		char *text;

		if (!err)
			continue;
		first = first ?: err;
		fail(&where, err, "%s:%u: %s", path, number, why.text);
		text = escape_text(where.text);
		report(REPORT_ERROR, "%s", text);
		free(text);
	}
	free(line);
	return first;
}

static int map_file(const char *path, enum wanted wanted, struct error *error)
{
	FILE *file = fopen(path, "re");
	int err = file ? map_lines(file, path, wanted) : 0;

	*error->text = '\0';
	if (!file || ferror(file))
		err = fail(error, -errno, "cannot read %s: %s", path,
			   strerror(errno));
	if (file)
		fclose(file);
	return err;
}

static int map_all(const struct args *args, struct error *error)
{
	const char *path = args->operands[0] ?: DEFAULT_FILE;
	const char *only = args_value(args, "only");

	if (!only)
		return map_file(path, WANT_LOCAL | WANT_CEPH, error);
	if (!strcasecmp(only, "local"))
		return map_file(path, WANT_LOCAL, error);
	if (!strcasecmp(only, "ceph"))
		return map_file(path, WANT_CEPH, error);
	return fail(error, -EUSAGE, "--only takes local or ceph, not '%s'",
		    only);
}

const struct command map_file_commands[] = {
	{
		.name = "device map-all",
		.operands = "[FILE]",
		.max_operands = 1,
		.summary = "Map the images in " DEFAULT_FILE
			   " that are not yet mapped",
		.example = "urbd device map-all",
		.flags = FLAGS(FLAG("only", 0, "KIND",
				    "just the local lines, or the ceph ones")),
		.run = map_all,
	},
	{ 0 },
};
