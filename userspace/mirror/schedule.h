/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When mirror snapshots are taken. A schedule is an empty NOTE_SCHEDULE on the
 * catalog, a pool or an image, whose key is NAMESPACE/INTERVAL/START. It ticks
 * at each multiple of the interval since its start on 1 January 1970, so
 * nothing else needs saving. All times are seconds, in UTC.
 */
#ifndef MIRROR_SCHEDULE_H
#define MIRROR_SCHEDULE_H

#include "image/note.h"

#define LEVEL_MAX_SCHEDULES 16
#define DAY_SECONDS 86400

struct schedule {
	u64 interval;
	u64 start; /* within a day */
};

struct schedule_text {
	char text[24];
};

/* Any thread may call these. "30m", "2 hours", "1d"; a bare number is minutes.
 */
int parse_interval(const char *text, u64 *seconds, struct error *error);
/* "14:00", "14:00:00Z" or "14:00-05:00". */
int parse_start_time(const char *text, u64 *seconds, struct error *error);
struct schedule_text interval_text(u64 seconds);
struct schedule_text start_time_text(u64 seconds);
/* The first tick after @time. */
u64 schedule_next(struct schedule schedule, u64 time);

/* Where schedules are set. */
struct level {
	struct shelf shelf;
	const char *namespace; /* "" but for a namespace's own */
};

/* To free(). */
char *schedule_key(struct level level, struct schedule schedule);
/* Gives how many it has. Only the I/O thread may call this and the next. */
u32 schedules_of(const struct catalog *catalog, struct level level,
		 struct schedule found[LEVEL_MAX_SCHEDULES]);
/* Of the narrowest level that has any. Gives 0 if none has. */
u64 image_next_tick(const struct image_info *info, u64 time);

#endif
