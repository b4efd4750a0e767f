// SPDX-License-Identifier: GPL-2.0
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"

/* getopt_long() gives this plus the index for a flag's long form. */
#define LONG_FLAG 256
#define OPERAND 1

/* The command line, as read for one name of one command. */
struct reading {
	struct args args;
	const char *unmatched; /* the words of the name that are yet to come */
	bool mismatch;
	bool help;
	int err;
	struct error error;
};

struct grammar {
	struct option options[MAX_FLAGS + 2];
	char letters[2 * MAX_FLAGS + 4];
};

static void make_grammar(const struct flag *flags, struct grammar *grammar)
{
	char *letter = stpcpy(grammar->letters, "-:h");

	grammar->options[0] = (struct option){ "help", .val = 'h' };
	for (int i = 0; flags && flags[i].name; i++) {
		assert(i < MAX_FLAGS);
		grammar->options[i + 1] =
			(struct option){ flags[i].name, !!flags[i].value,
					 .val = LONG_FLAG + i };
		if (flags[i].letter)
			*letter++ = flags[i].letter;
		if (flags[i].letter && flags[i].value)
			*letter++ = ':';
	}
}

static int take_operand(struct reading *reading, const char *word,
			struct error *error)
{
	const size_t len = strcspn(reading->unmatched, " ");
	struct args *args = &reading->args;

	if (len) {
		reading->mismatch |=
			strlen(word) != len ||
			strncmp(word, reading->unmatched, len) != 0;
		reading->unmatched += len + !!reading->unmatched[len];
	} else if (args->nr_operands < args->command->max_operands) {
		args->operands[args->nr_operands++] = word;
	} else {
		return fail(error, -EUSAGE, "too many arguments, from '%s' on",
			    word);
	}
	return 0;
}

static int take_flag(struct args *args, int found, struct error *error)
{
	const struct flag *flag = args->command->flags;
	char **value, *old;

	if (found >= LONG_FLAG)
		flag += found - LONG_FLAG;
	while (found < LONG_FLAG && flag->letter != found)
		flag++;
	value = &args->values[flag - args->command->flags];
	old = *value;
	if (flag->unsupported)
		return fail(error, -EOPNOTSUPP, "--%s is not supported",
			    flag->name);
	if (old && !flag->repeats)
		return fail(error, -EUSAGE, "--%s is given more than once",
			    flag->name);
	*value = format_text("%s%s%s", old ?: "", old ? "," : "",
			     flag->value ? optarg : "");
	free(old);
	return 0;
}

/* An abbreviation would change its meaning whenever a flag is added. */
static bool abbreviated(const struct args *args, int found, const char *typed)
{
	return found >= LONG_FLAG &&
	       strcspn(typed + 2, "=") !=
		       strlen(args->command->flags[found - LONG_FLAG].name);
}

static int take(struct reading *reading, int found, const char *typed,
		struct error *error)
{
	if (found == 'h') {
		reading->help = true;
		return 0;
	}
	if (found == OPERAND)
		return take_operand(reading, typed, error);
	if (found == ':')
		return fail(error, -EUSAGE, "%s needs a value", typed);
	if (found == '?' || abbreviated(&reading->args, found, typed))
		return fail(error, -EUSAGE,
			    "unrecognised option '%s': see 'urbd help %s'",
			    typed, reading->args.command->name);
	return take_flag(&reading->args, found, error);
}

static void read_line(struct reading *reading, int argc, char **argv)
{
	struct grammar grammar = { 0 };
	bool options = true;

	make_grammar(reading->args.command->flags, &grammar);
	optind = 0;
	for (int at = 1; at < argc && !reading->mismatch;) {
		const int found =
			options ? getopt_long(argc, argv, grammar.letters,
					      grammar.options, NULL) :
				  OPERAND;
		struct error later;
		int err = 0;

		if (found != -1)
			err = take(reading, found, argv[at],
				   reading->err ? &later : &reading->error);
		reading->err = reading->err ?: err;
		at = options ? optind : at + 1;
		options &= found != -1;
	}
}

static void release(struct reading *reading)
{
	for (size_t i = 0; i < MAX_FLAGS; i++)
		free(reading->args.values[i]);
}

/* Tries @command under each of its names. On success, release() @reading. */
static bool recognise(const struct command *command, int argc, char **argv,
		      struct reading *reading)
{
	for (size_t i = 0; i <= ARRAY_SIZE(command->aliases); i++) {
		const char *name = i ? command->aliases[i - 1] : command->name;

		if (!name)
			break;
		*reading = (struct reading){ .args.command = command,
					     .unmatched = name };
		read_line(reading, argc, argv);
		if (!reading->mismatch && !*reading->unmatched)
			return true;
		release(reading);
	}
	return false;
}

static int check_format(const struct args *args, struct error *error)
{
	const char *format = args_value(args, "format") ?: "plain";

	if (!strcasecmp(format, "json"))
		return 0;
	if (strcasecmp(format, "plain") != 0)
		return fail(error, -EUSAGE,
			    "--format %s is not supported: use plain or json",
			    format);
	if (args_value(args, "pretty-format"))
		return fail(error, -EINVAL,
			    "--pretty-format needs --format json");
	return 0;
}

static int run(struct reading *reading, bool help, struct error *error)
{
	const struct args *args = &reading->args;
	int err = 0;

	if (help || reading->help)
		help_command(args->command);
	else if (reading->err)
		err = fail(error, reading->err, "%s", reading->error.text);
	else
		err = check_format(args, error) ?:
						  args->command->run(args, error);
	release(reading);
	return err;
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return !strcmp(word, one) || !strcmp(word, other);
}

int command_run(const struct command *const *tables, int argc, char **argv,
		struct error *error)
{
	bool help = argc > 1 && !strcmp(argv[1], "help");
	struct reading reading;

	argc -= help;
	argv += help;
	if (argc < 2 || (argc == 2 && is_either(argv[1], "-h", "--help"))) {
		help_list(tables, "");
		return 0;
	}
	if (is_either(argv[1], "-v", "--version")) {
		puts("urbd " URBD_VERSION);
		return 0;
	}
	for (const struct command *const *table = tables; *table; table++) {
		for (const struct command *c = *table; c->name; c++) {
			if (recognise(c, argc, argv, &reading))
				return run(&reading, help, error);
		}
	}
	help |= is_either(argv[argc - 1], "-h", "--help");
	if (help && help_list(tables, argv[1]))
		return 0;
	return fail(error, -EUSAGE,
		    "unknown command '%s%s%s': 'urbd --help' lists them",
		    argv[1], argc > 2 ? " " : "", argc > 2 ? argv[2] : "");
}
