// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/private.h"
#include "mirror/schedule.h"

u64 schedule_next(struct schedule schedule, u64 time)
{
	const u64 every = schedule.interval;

	return time + every - (time + every - schedule.start % every) % every;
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

u64 image_next_tick(const struct image_info *info, u64 time)
{
	const struct shelf pool =
		pool_shelf(face_of(info)->image->pool, NOTE_SCHEDULE);
	const struct level levels[] = {
		{ image_shelf(info->uuid, NOTE_SCHEDULE), "" },
		{ pool, info->namespace },
		{ pool, "" },
		{ catalog_shelf(NOTE_SCHEDULE), "" },
	};
	struct schedule found[LEVEL_MAX_SCHEDULES];
	u64 next = 0;
	u32 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(levels) && !count; i++)
		count = schedules_of(image_catalog(info), levels[i], found);
	while (count--) {
		const u64 tick = schedule_next(found[count], time);

		next = next ? MIN(next, tick) : tick;
	}
	return next;
}
