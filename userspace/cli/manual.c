// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "cli/manual.h"

/* Prints @before, which is roff, and then @text, which is not. */
static void put(const char *before, const char *text)
{
	printf("%s\\&", before);
	for (; *text; text++) {
		if (*text == '-')
			fputs("\\-", stdout);
		else if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(*text);
	}
}

static void print_flag(const struct flag *flag)
{
	fputs(".TP\n", stdout);
	if (flag->letter)
		printf("\\fB\\-%c\\fR, ", flag->letter);
	put("\\fB\\-\\-", flag->name);
	if (flag->value)
		put(" \\fI", flag->value);
	put("\\fR\n", flag->help);
	putchar('\n');
}

static void print_command(const struct command *command)
{
	put(".SS urbd ", command->name);
	if (command->operands)
		put(" \\fI", command->operands);
	put("\n", command->summary);
	for (size_t i = 0;
	     i < ARRAY_SIZE(command->aliases) && command->aliases[i]; i++)
		put(i ? "\\fR, \\fB" : ".\nAlso \\fB", command->aliases[i]);
	puts("\\fR.");
	for (const struct flag *f = command->flags; f && f->name; f++) {
		if (f->help && !f->unsupported)
			print_flag(f);
	}
	if (command->example) {
		put(".TP\nExample:\n", command->example);
		putchar('\n');
	}
}

void manual_print(const struct command *const *tables)
{
	for (; *tables; tables++) {
		for (const struct command *c = *tables; c->name; c++)
			print_command(c);
	}
}
