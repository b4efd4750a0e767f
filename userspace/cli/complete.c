// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/complete.h"
#include "cli/suggest.h"

/* What the words between the command's name and the last word say. */
struct line {
	const struct command *command;
	const struct flag *open; /* the last word is this flag's value */
	const char *pool, *namespace, *image;
	u32 operands;
	bool dashes; /* "--" has ended the flags */
};

/* What is left of @name after @words, or NULL; *@used of them belong to it. */
static const char *follow(const char *name, int count, char **words, int *used)
{
	for (*used = 0; *name && *used < count; ++*used) {
		const size_t len = strcspn(name, " ");

		if (strlen(words[*used]) != len ||
		    strncmp(words[*used], name, len) != 0)
			return NULL;
		name += len + !!name[len];
	}
	return name;
}

/* Gives true if @words start with a name of @command, or else suggests it. */
static bool try_command(const struct command *command, int count, char **words,
			int *used)
{
	for (size_t i = 0; i <= ARRAY_SIZE(command->aliases); i++) {
		const char *name = i ? command->aliases[i - 1] : command->name;
		const char *rest =
			name ? follow(name, count, words, used) : NULL;

		if (rest && !*rest)
			return true;
		if (rest)
			suggest(words[count], "%.*s", (int)strcspn(rest, " "),
				rest);
	}
	return false;
}

static const struct flag *find_flag(const struct command *command,
				    const char *word)
{
	const size_t len = strcspn(word, "=");

	for (const struct flag *f = command->flags; f && f->name; f++) {
		if (word[1] == '-' ?
			    len == strlen(f->name) + 2 &&
				    !strncmp(word + 2, f->name, len - 2) :
			    word[1] == f->letter && !word[2])
			return f;
	}
	return NULL;
}

static void note_value(struct line *line, const char *value)
{
	if (!strcmp(line->open->name, "pool"))
		line->pool = value;
	else if (!strcmp(line->open->name, "namespace"))
		line->namespace = value;
	else if (!strcmp(line->open->name, "image"))
		line->image = value;
	line->open = NULL;
}

static void note_word(struct line *line, const char *word)
{
	if (line->open) {
		note_value(line, word);
	} else if (line->dashes || word[0] != '-' || !word[1]) {
		if (!line->operands++)
			line->image = word;
	} else if (!strcmp(word, "--")) {
		line->dashes = true;
	} else {
		const struct flag *flag = find_flag(line->command, word);

		line->open = flag && flag->value ? flag : NULL;
		if (line->open && strchr(word, '='))
			note_value(line, strchr(word, '=') + 1);
	}
}

static bool is_file(const char *placeholder)
{
	static const char *const kinds[] = { "PATH", "FILE", "FIRST",
					     "SECOND" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strstr(placeholder, kinds[i]))
			return true;
	}
	return false;
}

/* @typed starts with @lead, which is "--flag=" or empty. */
static bool complete_value(const struct line *line, const struct flag *flag,
			   const char *typed, const char *lead)
{
	const struct spec_defaults place = { .pool = line->pool,
					     .namespace = line->namespace };

	if (strstr(flag->name, "pool")) {
		suggest_pools(typed, lead, "");
	} else if (!strcmp(flag->name, "image")) {
		suggest_specs(typed, lead, &place);
	} else if (strstr(flag->name, "snap") && line->image) {
		suggest_snapshots(typed, lead, line->image, &place);
	} else if (!strcmp(flag->name, "format")) {
		suggest(typed, "%sjson", lead);
		suggest(typed, "%splain", lead);
		suggest(typed, "%sxml", lead);
	}
	return !is_file(flag->value);
}

static bool complete_flag(const struct line *line, const char *typed)
{
	const char *equals = strchr(typed, '=');
	const struct flag *flag;
	bool done;
	char *lead;

	if (!equals) {
		suggest(typed, "--help");
		for (flag = line->command->flags; flag && flag->name; flag++) {
			if (flag->help && !flag->unsupported)
				suggest(typed, "--%s", flag->name);
		}
		return true;
	}
	flag = find_flag(line->command, typed);
	lead = format_text("%.*s", (int)(equals + 1 - typed), typed);
	done = !flag || !flag->value || complete_value(line, flag, typed, lead);
	free(lead);
	return done;
}

static bool complete_operand(const struct line *line, const char *typed)
{
	const struct spec_defaults place = { .pool = line->pool,
					     .namespace = line->namespace };
	const char *rest = line->command->operands ?: "";
	char *placeholder;
	bool file;

	for (u32 i = 0; i < line->operands; i++)
		rest = strchr(rest, ' ') ? strchr(rest, ' ') + 1 : "";
	placeholder = format_text("%.*s", (int)strcspn(rest, " "), rest);
	file = is_file(placeholder);
	if (strstr(placeholder, "DEVICE"))
		suggest_devices(typed);
	if (strstr(placeholder, "SPEC") || strstr(placeholder, "IMAGE"))
		suggest_specs(typed, "", &place);
	else if (strstr(placeholder, "GROUP"))
		suggest_groups(typed, &place);
	else if (strstr(placeholder, "POOL"))
		suggest_pools(typed, "", "");
	else if (strstr(placeholder, "DEST"))
		suggest_pools(typed, "", "/");
	free(placeholder);
	return !file;
}

static bool complete_arguments(const struct command *command, int count,
			       char **words)
{
	struct line line = { .command = command };
	const char *typed = words[count];

	for (int i = 0; i < count; i++)
		note_word(&line, words[i]);
	if (line.open)
		return complete_value(&line, line.open, typed, "");
	if (*typed == '-' && !line.dashes)
		return complete_flag(&line, typed);
	return complete_operand(&line, typed);
}

bool complete(const struct command *const *tables, int count, char **words)
{
	const bool help = count > 1 && !strcmp(*words, "help");
	int used;

	/* From here on, the word to complete is words[count]. */
	count -= 1 + help;
	words += help;
	if (!count && !help)
		suggest(*words, "help");
	for (; *tables; tables++) {
		for (const struct command *c = *tables; c->name; c++) {
			if (try_command(c, count, words, &used))
				return help ||
				       complete_arguments(c, count - used,
							  words + used);
		}
	}
	return true;
}
