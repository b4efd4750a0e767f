// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static const char unit_letters[] = "BKMGTPE";

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Appends the digits at *@text to *@value, and moves past them. */
static int take_digits(const char **text, u64 *value)
{
	int err = isdigit((u8)(**text)) ? 0 : -EINVAL;

	for (; isdigit((u8)(**text)); ++*text) {
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			err = -ERANGE;
	}
	return err;
}

int parse_number(const char *text, u64 *out, struct error *error)
{
	const char *at = skip_spaces(text);
	u64 value = 0;
	const int err = take_digits(&at, &value);

	if (err == -EINVAL || *skip_spaces(at))
		return fail(error, -EINVAL, "'%s' is not a whole number", text);
	if (err)
		return fail(error, err, "'%s' is too large", text);
	*out = value;
	return 0;
}

/* Reads a suffix such as G, Gi, GB or GiB, if that is all there is. */
static bool take_unit(const char *at, u64 *unit)
{
	const char *letter =
		*at ? strchr(unit_letters, toupper((u8)*at)) : NULL;

	if (letter) {
		*unit = 1ULL << 10 * (letter - unit_letters);
		at++;
		at += *unit > 1 && toupper((u8)*at) == 'I';
		at += *unit > 1 && toupper((u8)*at) == 'B';
	}
	return !*skip_spaces(at);
}

int parse_size(const char *text, u64 unit, u64 *out, struct error *error)
{
	const char *at = skip_spaces(text);
	unsigned __int128 bytes;
	size_t decimals = 0;
	u64 digits = 0;
	int err = take_digits(&at, &digits);

	if (!err && *at == '.') {
		decimals = strspn(++at, "0123456789");
		err = take_digits(&at, &digits);
	}
	if (err == -EINVAL || (!err && !take_unit(skip_spaces(at), &unit)))
		return fail(
			error, -EINVAL,
			"'%s' is not a size: write a number and a unit, such as 512K, 100M or 10G",
			text);
	bytes = (unsigned __int128)digits * unit;
	while (decimals--)
		bytes /= 10;
	if (err || bytes > UINT64_MAX)
		return fail(error, -ERANGE, "the size '%s' is too large", text);
	*out = (u64)bytes;
	return 0;
}

int parse_choice(const char *const *choices, const char *text, u64 *value,
		 struct error *error)
{
	char all[256] = "";
	size_t len = 0;

	for (*value = 0; choices[*value]; ++*value) {
		if (!strcasecmp(text, choices[*value]))
			return 0;
		len += snprintf(all + len, sizeof(all) - len, "%s%s",
				len ? ", " : "", choices[*value]);
	}
	return fail(error, -EINVAL, "'%s' is not one of %s", text, all);
}

int parse_bool(const char *text, u64 *value, struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes",
					     "0",     "1",    NULL };
	const int err = parse_choice(words, text, value, error);

	*value %= 2;
	return err;
}

struct size_text size_text(u64 bytes)
{
	struct size_text out;
	u32 power = 0;
	int decimals;
	double value;

	while (power < 6 && bytes >> 10 * (power + 1))
		power++;
	value = (double)bytes / (double)(1ULL << 10 * power);
	decimals = bytes % (1ULL << 10 * power) && value < 9.95;
	snprintf(out.text, sizeof(out.text), "%.*f %c%s", decimals, value,
		 unit_letters[power], power ? "iB" : "");
	return out;
}

size_t printable_length(const char *text)
{
	/* Below these are overlong forms and, for two bytes, C1 controls. */
	static const u32 least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	const u8 *bytes = (const u8 *)text;
	size_t len;
	u32 code;

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	len = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	code = bytes[0] & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < least[len] || code > 0x10ffff ||
	    (code >= 0xd800 && code < 0xe000))
		return 0;
	return len;
}

char *escape_text(const char *text)
{
	char *const copy = xzalloc(4 * strlen(text) + 1);

	for (char *to = copy; *text;) {
		const size_t len = printable_length(text);

		if (len)
			to = mempcpy(to, text, len);
		else
			to += snprintf(to, 5, "\\x%02x", (u8)*text);
		text += len ?: 1;
	}
	return copy;
}

char *format_text(const char *format, ...)
{
	va_list args;
	size_t size;
	char *text;

	va_start(args, format);
	size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);
	text = xzalloc(size);
	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

/* Levenshtein's distance, a row at a time. */
static size_t count_edits(const char *typed, const char *name)
{
	const size_t len = strlen(name);
	size_t *row = xreallocarray(NULL, len + 1, sizeof(*row));
	size_t edits;

	for (size_t i = 0; i <= len; i++)
		row[i] = i;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= len; i++) {
			const size_t replaced =
				diagonal + (tolower((u8)*typed) != name[i - 1]);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	edits = row[len];
	free(row);
	return edits;
}

void guess_offer(struct guess *guess, const char *name)
{
	const size_t edits = count_edits(guess->typed, name);

	if (!guess->best || edits < guess->edits) {
		guess->best = name;
		guess->edits = edits;
	}
}

bool guess_is_near(const struct guess *guess)
{
	return guess->best && guess->edits <= 2 + strlen(guess->best) / 12 &&
	       guess->edits < strlen(guess->best);
}

bool setting_is(const char *name, const char *typed)
{
	for (; *name && *typed; name++, typed++) {
		if (*name != (strchr(" -", *typed) ? '_' : tolower((u8)*typed)))
			return false;
	}
	return *name == *typed;
}

bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

char *absolute_path(const char *path)
{
	char *here = *path == '/' ? NULL : get_current_dir_name();
	char *absolute =
		format_text("%s%s%s", here ?: "", here ? "/" : "", path);

	free(here);
	return absolute;
}
