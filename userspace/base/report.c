// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>

#include "base/report.h"

static void to_stderr(enum report_level level, const char *line)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

static void (*current_sink)(enum report_level, const char *) = to_stderr;

int fail(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return code;
}

void report(enum report_level level, const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	current_sink(level, line);
}

void report_to(void (*sink)(enum report_level level, const char *line))
{
	current_sink = sink;
}
