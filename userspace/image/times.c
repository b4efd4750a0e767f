// SPDX-License-Identifier: GPL-2.0
#include "image/change.h"

#define SAVE_AFTER (60 * SEC)

static void tick(struct timer *timer)
{
	struct timekeeper *keeper =
		container_of(timer, struct timekeeper, tick);
	struct image_times *times;

	list_for_each_entry(times, &keeper->unsaved, link)
		times->fresh[0] = times->fresh[1] = false;
}

static void start_saving(struct change *change)
{
	struct image_record record;

	if (!change->image) {
		change_finish(change, 0);
		return;
	}
	record = image_record(change->image);
	change_commit(change, change_save(change, &record), change_finish);
}

static void save(struct timer *timer)
{
	struct catalog *catalog =
		container_of(timer, struct catalog, times.save);
	struct image *image;

	tick(&catalog->times.tick);
	while ((image = list_pop(&catalog->times.unsaved, struct image,
				 times.link))) {
		if (!catalog->failure)
			change_submit_for(image,
					  change_new(sizeof(struct change),
						     start_saving, NULL, NULL,
						     NULL));
	}
}

void catalog_keep_times(struct catalog *catalog, u64 (*clock)(void))
{
	catalog->times.clock = clock;
	catalog->times.tick.fire = tick;
	catalog->times.save.fire = save;
	list_init(&catalog->times.unsaved);
}

u64 image_clock(const struct image *image)
{
	const struct timekeeper *keeper = &image->catalog->times;
	const u64 now = keeper->clock ? keeper->clock() : 0;

	return MIN(now, RECORD_MAX_TIME);
}

void image_touch(struct image *image, bool write)
{
	struct sched *sched = image->catalog->sched;
	struct timekeeper *keeper = &image->catalog->times;
	struct image_info *info = &image->head.info;

	if (!keeper->clock)
		return;
	image->times.fresh[write] = true;
	*(write ? &info->modified : &info->accessed) = image_clock(image);
	if (!list_linked(&image->times.link))
		list_add_tail(&keeper->unsaved, &image->times.link);
	if (!timer_is_set(&keeper->tick))
		sched_timer(sched, &keeper->tick, SEC);
	if (!timer_is_set(&keeper->save))
		sched_timer(sched, &keeper->save, SAVE_AFTER);
}

void times_stop(struct catalog *catalog)
{
	struct timekeeper *keeper = &catalog->times;

	if (keeper->clock)
		save(&keeper->save);
	keeper->clock = NULL;
	timer_cancel(&keeper->tick);
	timer_cancel(&keeper->save);
}
