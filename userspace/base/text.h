/* SPDX-License-Identifier: GPL-2.0 */
/* Numbers and names as people type and read them. Any thread may call. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/report.h"

/* Some editors put this before UTF-8. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A whole decimal number. Gives -EINVAL or -ERANGE. */
int parse_number(const char *text, u64 *out, struct error *error);

/*
 * A size such as 10G, 10GiB, "10 gb" or 1.5T, all in powers of 1024. A bare
 * number counts @unit bytes. Gives -EINVAL or -ERANGE.
 */
int parse_size(const char *text, u64 unit, u64 *out, struct error *error);

/* Gives the place of @text among @choices, which end with NULL, in any case. */
int parse_choice(const char *const *choices, const char *text, u64 *value,
		 struct error *error);
/* Gives 0 or 1. */
int parse_bool(const char *text, u64 *value, struct error *error);

struct size_text {
	char text[24];
};

/* "4 MiB" or "1.5 GiB", rounded as rbd does. Use as size_text(n).text. */
struct size_text size_text(u64 bytes);

/*
 * How many bytes the character at @text takes, or 0 if it is a control
 * character (as the string's end is) or not UTF-8.
 */
size_t printable_length(const char *text);

/* A copy to free(), with each byte that is not printable as \xNN. */
char *escape_text(const char *text);

/* Finds the name that a mistyped word is closest to. Starts with @typed set. */
struct guess {
	const char *typed;
	const char *best; /* NULL until a name is offered */
	size_t edits; /* from @typed to @best, whatever the letters' case */
};

void guess_offer(struct guess *guess, const char *name);
/* Whether the best is so near that it was likely meant. */
bool guess_is_near(const struct guess *guess);

/* As in ceph.conf, @typed may have capitals, and spaces or dashes for '_'. */
bool setting_is(const char *name, const char *typed);

bool has_prefix(const char *text, const char *prefix);

/* A copy to free(), for the daemon, which has another working folder. */
char *absolute_path(const char *path);

/* Formats into a new string to free(). */
char *format_text(const char *format, ...) __printf(1, 2);

#endif
