// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/private.h"
#include "image/schedule.h"

#define LONGEST_SLEEP_SECONDS 60

u64 schedule_next(struct schedule schedule, u64 time)
{
	const u64 every = schedule.interval;

	return time + every - (time + every - schedule.start % every) % every;
}

u64 schedule_sleep(u64 tick, u64 now)
{
	return tick > now ? MIN(tick - now, LONGEST_SLEEP_SECONDS) * SEC : 1;
}

char *schedule_key(struct level level, struct schedule schedule)
{
	return format_text("%s/%llu/%llu", level.namespace, schedule.interval,
			   schedule.start);
}

u32 schedules_of(const struct catalog *catalog, struct level level,
		 struct schedule found[LEVEL_MAX_SCHEDULES])
{
	char *prefix = format_text("%s/", level.namespace);
	const struct note *note = note_next(catalog, level.shelf, prefix);
	u32 count = 0;

	for (; note && has_prefix(note->key, prefix) &&
	       count < LEVEL_MAX_SCHEDULES;
	     note = note_next(catalog, level.shelf, note->key)) {
		char *end;

		found[count].interval =
			strtoull(note->key + strlen(prefix), &end, 10);
		found[count].start = strtoull(end + !!*end, NULL, 10);
		count += !!found[count].interval;
	}
	free(prefix);
	return count;
}

static u64 level_next_tick(const struct catalog *catalog, struct level level,
			   u64 time)
{
	struct schedule found[LEVEL_MAX_SCHEDULES];
	u64 next = 0;

	for (u32 i = schedules_of(catalog, level, found); i--;) {
		const u64 tick = schedule_next(found[i], time);

		next = next ? MIN(next, tick) : tick;
	}
	return next;
}

u64 place_next_tick(const struct catalog *catalog, enum note_kind kind,
		    u64 pool, const char *namespace, u64 time)
{
	const struct level levels[] = {
		{ pool_shelf(pool, kind), namespace },
		{ pool_shelf(pool, kind), "" },
		{ catalog_shelf(kind), "" },
	};
	u64 next = 0;

	for (size_t i = 0; i < ARRAY_SIZE(levels) && !next; i++)
		next = level_next_tick(catalog, levels[i], time);
	return next;
}

u64 image_next_tick(const struct image_info *info, u64 time)
{
	const struct level own = { image_shelf(info->uuid, NOTE_SCHEDULE), "" };
	const struct catalog *catalog = image_catalog(info);

	return level_next_tick(catalog, own, time) ?:
		       place_next_tick(catalog, NOTE_SCHEDULE,
				       face_of(info)->image->pool,
				       info->namespace, time);
}
