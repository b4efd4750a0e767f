/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When mirror snapshots are taken (NOTE_SCHEDULE), and when the trash is purged
 * (NOTE_PURGE). A schedule is an empty note of that kind on the
 * catalog, a pool or an image, whose key is NAMESPACE/INTERVAL/START. It ticks
 * at each multiple of the interval since its start on 1 January 1970, so
 * nothing else needs saving. All times are seconds, in UTC.
 */
#ifndef IMAGE_SCHEDULE_H
#define IMAGE_SCHEDULE_H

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

/*
 * Any thread may call these. "30m", "2 hours", "1d"; a bare number is minutes.
 */
int parse_interval(const char *text, u64 *seconds, struct error *error);
/* "14:00", "14:00:00Z" or "14:00-05:00". */
int parse_start_time(const char *text, u64 *seconds, struct error *error);
struct schedule_text interval_text(u64 seconds);
struct schedule_text start_time_text(u64 seconds);
/* The first tick after @time. */
u64 schedule_next(struct schedule schedule, u64 time);
/* For a timer. It may end early, since the time of day may be set meanwhile. */
u64 schedule_sleep(u64 tick, u64 now);

/* Where schedules are set. */
struct level {
	struct shelf shelf;
	const char *namespace; /* "" but for a namespace's own */
};

/* To free(). */
char *schedule_key(struct level level, struct schedule schedule);
/* Gives how many it has. Only the I/O thread may call this and the rest. */
u32 schedules_of(const struct catalog *catalog, struct level level,
		 struct schedule found[LEVEL_MAX_SCHEDULES]);
/* Of the narrowest level that has any. These give 0 if none has. */
u64 place_next_tick(const struct catalog *catalog, enum note_kind kind,
		    u64 pool, const char *namespace, u64 time);
u64 image_next_tick(const struct image_info *info, u64 time);

#endif
