// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/unknown.h"

/* No command's name has more words, or more bytes. */
#define MAX_WORDS 5
#define MAX_BYTES 64

#define LACKING(name_, why)                   \
	{                                     \
		.name = name_, .summary = why \
	}

const struct command lacking_commands[] = {
	LACKING("device attach", "a device finds its daemon again by itself"),
	LACKING("device detach", "a device outlives its daemon by itself"),
	LACKING("encryption", "run cryptsetup on the mapped device"),
	LACKING("journal", "urbd has no journaling"),
	LACKING("mirror pool peer bootstrap",
		"a token holds a key: use 'urbd mirror pool peer add'"),
	LACKING("watch", "'urbd status' shows who has an image open"),
	{ 0 },
};

/* The command line's first word, its first two, and so on. */
struct starts {
	char texts[MAX_WORDS][MAX_BYTES];
	struct guess guesses[MAX_WORDS];
	size_t count;
};

static void read_starts(struct starts *starts, int argc, char **argv)
{
	char line[MAX_BYTES] = "";

	for (int i = 1; i < argc && starts->count < MAX_WORDS; i++) {
		const size_t len = strlen(line);

		if (*argv[i] == '-' && i + 1 < argc) {
			i += !strchr(argv[i], '=');
			continue;
		}
		snprintf(line + len, sizeof(line) - len, "%s%s", len ? " " : "",
			 argv[i]);
		starts->guesses[starts->count].typed = memcpy(
			starts->texts[starts->count], line, sizeof(line));
		starts->count++;
	}
}

static void offer(struct starts *starts, const char *name)
{
	size_t spaces = 0;

	for (const char *at = name; *at; at++)
		spaces += *at == ' ';
	if (spaces < starts->count)
		guess_offer(&starts->guesses[spaces], name);
}

static bool is_group(const struct command *command, const char *words)
{
	const size_t len = strlen(words);

	return !strncmp(command->name, words, len) && command->name[len] == ' ';
}

int refuse_unknown(const struct command *const *tables, int argc, char **argv,
		   struct error *error)
{
	struct starts starts = { 0 };
	size_t known = 0; /* words that some commands start with */

	read_starts(&starts, argc, argv);
	if (!starts.count)
		return fail(error, -EUSAGE,
			    "no command was given: 'urbd help' lists them");
	for (; *tables; tables++) {
		for (const struct command *c = *tables; c->name; c++) {
			offer(&starts, c->name);
			for (size_t i = 0;
			     i < ARRAY_SIZE(c->aliases) && c->aliases[i]; i++)
				offer(&starts, c->aliases[i]);
			while (known < starts.count &&
			       is_group(c, starts.texts[known]))
				known++;
		}
	}
	if (known && known == starts.count)
		return fail(error, -EUSAGE,
			    "'%s' is not a whole command: see 'urbd help %s'",
			    starts.texts[known - 1], starts.texts[known - 1]);
	for (size_t i = starts.count; i-- > known;) {
		const struct guess *guess = &starts.guesses[i];

		if (guess_is_near(guess) && guess->edits)
			return fail(error, -EUSAGE,
				    "unknown command '%s': did you mean '%s'?",
				    guess->typed, guess->best);
	}
	return fail(error, -EUSAGE,
		    "unknown command '%s': 'urbd help%s%s' lists them",
		    starts.texts[known], known ? " " : "",
		    known ? starts.texts[known - 1] : "");
}
