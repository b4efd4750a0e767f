// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "cli/help.h"

#define HELP_COLUMN 30

/* Ends a line of which @used columns are taken. */
static void explain(int used, const char *text)
{
	if (used >= HELP_COLUMN) {
		putchar('\n');
		used = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - used, "", text);
}

static int print_aliases(const struct command *command)
{
	int used = 0;

	for (size_t i = 0;
	     i < ARRAY_SIZE(command->aliases) && command->aliases[i]; i++)
		used += printf("%s%s", i ? ", " : " (", command->aliases[i]);
	return used ? used + printf(")") : 0;
}

bool help_list(const struct command *const *tables, const char *prefix)
{
	const size_t len = strlen(prefix);
	bool found = false;

	for (; *tables; tables++) {
		for (const struct command *c = *tables; c->name; c++) {
			int used;

			if (len && (strncmp(c->name, prefix, len) != 0 ||
				    c->name[len] != ' '))
				continue;
			if (!found)
				puts("usage: urbd COMMAND [ARGUMENTS]\n\nCommands:");
			found = true;
			used = printf("  %s", c->name);
			explain(used + print_aliases(c), c->summary);
		}
	}
	if (found)
		puts("\nA SPEC is [pool/[namespace/]]image[@snap], and the default pool is rbd.\n"
		     "See also 'urbd help COMMAND' and 'urbd --version'.");
	return found;
}

static void print_flag(const struct flag *flag)
{
	int used = flag->letter ? printf("  -%c, ", flag->letter) :
				  printf("      ");

	used += printf("--%s", flag->name);
	if (flag->value)
		used += printf(" %s", flag->value);
	explain(used, flag->help);
}

void help_command(const struct command *command)
{
	printf("usage: urbd %s%s%s%s\n\n%s", command->name,
	       command->flags ? " [OPTIONS]" : "", command->operands ? " " : "",
	       command->operands ?: "", command->summary);
	print_aliases(command);
	puts(command->flags ? "\n\nOptions:" : "");
	for (const struct flag *f = command->flags; f && f->name; f++) {
		if (f->help && !f->unsupported)
			print_flag(f);
	}
	if (command->example)
		printf("\nExample:\n  %s\n", command->example);
}
