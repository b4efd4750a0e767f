/* SPDX-License-Identifier: GPL-2.0 */
/* Telling people what went wrong. Any thread may call. */
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/base.h"

/* A refusal on its way to the user: the cause and, if there is one, the fix. */
struct error {
	char text[1024];
};

/* Fills @error and returns @code, a negative errno. */
int fail(struct error *error, int code, const char *format, ...) __printf(3, 4);

/* The same numbers as syslog's priorities. */
enum report_level {
	REPORT_ERROR = 3,
	REPORT_WARNING = 4,
	REPORT_INFO = 6,
};

/* Writes one line to the daemon's log. */
void report(enum report_level level, const char *format, ...) __printf(2, 3);

/* Replaces the log, which is stderr at first. Call before threads start. */
void report_to(void (*sink)(enum report_level level, const char *line));

#endif
