// SPDX-License-Identifier: GPL-2.0
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/ceph_flags.h"
#include "cli/command.h"
#include "cli/defaults.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/unknown.h"

/* getopt_long() gives this plus the index for a flag's long form. */
#define LONG_FLAG 256
#define OPERAND 1
#define ALL_FLAGS (MAX_FLAGS + CEPH_FLAGS)

/* The command line, as read for one name of one command. */
struct reading {
	struct args args;
	const char *unmatched; /* the words of the name that are yet to come */
	bool mismatch;
	bool help;
	int err;
	struct error error;
};

/* A command's own flags come first, and so win over those that all have. */
struct grammar {
	struct option options[ALL_FLAGS + 2];
	char letters[2 * ALL_FLAGS + 4];
	const struct flag *flags[ALL_FLAGS];
	char **values[ALL_FLAGS];
	int count;
};

static void add_flags(struct grammar *grammar, const struct flag *flag,
		      char **value)
{
	char *letter = strchr(grammar->letters, '\0');

	for (; flag && flag->name; flag++, value++) {
		const int i = grammar->count++;

		assert(i < ALL_FLAGS);
		grammar->flags[i] = flag;
		grammar->values[i] = value;
		grammar->options[i + 1] =
			(struct option){ flag->name, !!flag->value,
					 .val = LONG_FLAG + i };
		if (flag->letter)
			*letter++ = flag->letter;
		if (flag->letter && flag->value)
			*letter++ = ':';
	}
}

static void make_grammar(struct args *args, struct grammar *grammar)
{
	*grammar = (struct grammar){ .options[0] = { "help", .val = 'h' },
				     .letters = "-:h" };
	add_flags(grammar, args->command->flags, args->values);
	assert(grammar->count <= MAX_FLAGS);
	add_flags(grammar, ceph_flags, args->ceph);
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

static int store_flag(const struct grammar *grammar, int index,
		      const char *text, struct error *error)
{
	const struct flag *flag = grammar->flags[index];
	char *const old = *grammar->values[index];

	if (flag->unsupported)
		return fail(error, -EOPNOTSUPP, "--%s is not supported%s%s",
			    flag->name, flag->help ? ": " : "",
			    flag->help ?: "");
	if (old && !flag->repeats)
		return fail(error, -EUSAGE, "--%s is given more than once",
			    flag->name);
	*grammar->values[index] = format_text(
		"%s%s%s", old ?: "", old ? "," : "", flag->value ? text : "");
	free(old);
	return 0;
}

/* Gives its index, or -1. An abbreviation would change as flags are added. */
static int find_flag(const struct grammar *grammar, int found,
		     const char *typed)
{
	for (int i = 0; i < grammar->count; i++) {
		const struct flag *flag = grammar->flags[i];

		if (flag->letter == found ||
		    (found == LONG_FLAG + i &&
		     strcspn(typed + 2, "=") == strlen(flag->name)))
			return i;
	}
	return -1;
}

static int unrecognised(const struct args *args, const struct grammar *grammar,
			const char *name, struct error *error)
{
	struct guess guess = { .typed = name + strspn(name, "-") };

	for (int i = 0; name[1] == '-' && i < grammar->count; i++)
		guess_offer(&guess, grammar->flags[i]->name);
	if (guess_is_near(&guess) && guess.edits)
		return fail(error, -EUSAGE,
			    "unrecognised option '%s': did you mean --%s?",
			    name, guess.best);
	return fail(error, -EUSAGE,
		    "unrecognised option '%s': see 'urbd help %s'", name,
		    args->command->name);
}

/* Ceph's settings are flags too, with dashes and underscores alike. */
static int take_other(struct args *args, const struct grammar *grammar,
		      char **rest, struct error *error)
{
	const char *equals = strchr(*rest, '=');
	char *name = format_text("%.*s", (int)strcspn(*rest, "="), *rest);
	const bool is_option = !strncmp(name, "--rbd", strlen("--rbd"));
	const char *value = equals ? equals + 1 : rest[1];
	int err;

	if (is_option)
		err = defaults_take_flag(args, name + 2, value, error);
	else if (value && setting_is("__mon_host", name))
		err = store_flag(grammar, find_flag(grammar, 'm', NULL), value,
				 error);
	else
		err = unrecognised(args, grammar, name, error);
	optind += (is_option || !err) && !equals && value;
	free(name);
	return err;
}

/* @rest starts with the word in which getopt_long() has @found something. */
static int take(struct reading *reading, const struct grammar *grammar,
		int found, char **rest, struct error *error)
{
	const int index = find_flag(grammar, found, *rest);

	if (found == 'h') {
		reading->help = true;
		return 0;
	}
	if (found == OPERAND)
		return take_operand(reading, *rest, error);
	if (found == ':')
		return fail(error, -EUSAGE, "%s needs a value", *rest);
	if (index < 0)
		return take_other(&reading->args, grammar, rest, error);
	return store_flag(grammar, index, optarg, error);
}

static void read_line(struct reading *reading, int argc, char **argv)
{
	struct grammar grammar;
	bool options = true;

	make_grammar(&reading->args, &grammar);
	optind = 0;
	for (int at = 1; at < argc && !reading->mismatch;) {
		const int found =
			options ? getopt_long(argc, argv, grammar.letters,
					      grammar.options, NULL) :
				  OPERAND;
		struct error later;
		int err = 0;

		if (found != -1)
			err = take(reading, &grammar, found, argv + at,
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
	for (size_t i = 0; i < CEPH_FLAGS; i++)
		free(reading->args.ceph[i]);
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
	const char *format = args_format(args);

	if (wants_json(args))
		return 0;
	if (strcasecmp(format, "plain") != 0)
		return fail(
			error, -EUSAGE,
			"--format %s is not supported: use plain, json or xml",
			format);
	if (args_value(args, "pretty-format"))
		return fail(error, -EINVAL,
			    "--pretty-format needs --format json or xml");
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
		err = check_format(args, error)		   ?:
			      ceph_flags_take(args, error) ?:
			      args->command->run(args, error);
	release(reading);
	return err;
}

static int check_not_lacking(int argc, char **argv, struct error *error)
{
	struct reading reading;

	for (const struct command *c = lacking_commands; c->name; c++) {
		if (recognise(c, argc, argv, &reading)) {
			release(&reading);
			return fail(error, -EOPNOTSUPP,
				    "'%s' is not supported: %s", c->name,
				    c->summary);
		}
	}
	return 0;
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
	if (check_not_lacking(argc, argv, error))
		return -EOPNOTSUPP;
	for (const struct command *const *table = tables; *table; table++) {
		for (const struct command *c = *table; c->name; c++) {
			if (recognise(c, argc, argv, &reading))
				return run(&reading, help, error);
		}
	}
	help |= is_either(argv[argc - 1], "-h", "--help");
	if (help && help_list(tables, argv[1]))
		return 0;
	return refuse_unknown(tables, argc, argv, error);
}
