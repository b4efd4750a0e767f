// SPDX-License-Identifier: GPL-2.0
/* Intervals and start times, as people write them. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/schedule.h"

#define MAX_DAYS 366

static const struct unit {
	const char *name;
	u64 seconds;
} units[] = {
	{ "minutes", 60 },
	{ "days", DAY_SECONDS },
	{ "hours", 3600 },
	{ "seconds", 1 },
};

static const char *skip_spaces(const char *text)
{
	while (isspace((u8)*text))
		text++;
	return text;
}

int parse_interval(const char *text, u64 *seconds, struct error *error)
{
	char *end;
	const u64 count = strtoull(text, &end, 10);
	const char *word = skip_spaces(end);
	const size_t len = strcspn(word, " \t\r\n");

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!isdigit((u8)*skip_spaces(text)) || !count ||
		    *skip_spaces(word + len) ||
		    strncasecmp(word, units[i].name, len) != 0 ||
		    count > MAX_DAYS * DAY_SECONDS / units[i].seconds)
			continue;
		*seconds = count * units[i].seconds;
		return 0;
	}
	return fail(
		error, -EINVAL,
		"'%s' is not an interval: write one such as 30s, 5m, 12h or 1d, of at most %d days",
		text, MAX_DAYS);
}

/* Reads HH[:MM[:SS]], and gives what follows or NULL. */
static const char *read_clock(const char *text, u64 *seconds)
{
	*seconds = 0;
	for (u64 unit = 3600, limit = 24; unit; unit /= 60, limit = 60) {
		char *end;
		const u64 part = strtoull(text, &end, 10);

		if (!isdigit((u8)*text) || end - text > 2 || part >= limit)
			return NULL;
		*seconds += part * unit;
		if (*end != ':')
			return end;
		text = end + 1;
	}
	return NULL;
}

int parse_start_time(const char *text, u64 *seconds, struct error *error)
{
	const char *rest = read_clock(skip_spaces(text), seconds);
	const int sign = rest ? toupper((u8)*rest) : 0;
	u64 zone = 0;

	if (sign == '+' || sign == '-')
		rest = read_clock(rest + 1, &zone);
	else if (sign == 'Z')
		rest++;
	if (!rest || *skip_spaces(rest))
		return fail(
			error, -EINVAL,
			"'%s' is not a start time: write 14:00 for UTC, or 14:00-05:00",
			text);
	*seconds += sign == '+' ? DAY_SECONDS - zone : zone;
	*seconds %= DAY_SECONDS;
	return 0;
}

struct schedule_text interval_text(u64 seconds)
{
	const struct unit *best = &units[ARRAY_SIZE(units) - 1];
	struct schedule_text out;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (units[i].seconds > best->seconds &&
		    !(seconds % units[i].seconds))
			best = &units[i];
	}
	snprintf(out.text, sizeof(out.text), "%llu%c", seconds / best->seconds,
		 *best->name);
	return out;
}

struct schedule_text start_time_text(u64 seconds)
{
	struct schedule_text out;

	snprintf(out.text, sizeof(out.text), "%02llu:%02llu:%02llu",
		 seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
	return out;
}
