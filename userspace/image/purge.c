// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "base/text.h"
#include "image/private.h"
#include "image/purge.h"
#include "image/rename.h"
#include "image/schedule.h"

/* An expired image, which is found by its id. */
struct victim {
	struct list link;
	char *spec;
};

struct purger {
	struct catalog *catalog;
	u64 (*clock)(void);
	struct timer timer;
	u64 reviewed; /* the ticks up to then have been heeded */
	u64 now, next; /* while it reviews */

	/* One removal at a time, so that users' commands get their turns. */
	struct victim *removing;
	struct list waiting, refused;
	bool removed_any; /* in this pass */
	struct error error;
	bool stopping;
};

void purges_for_each(const struct catalog *catalog, u64 time,
		     void (*visit)(void *arg, const char *pool,
				   const char *namespace, u64 tick),
		     void *arg)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		const struct shelf shelf = pool_shelf(pool->id, NOTE_NAMESPACE);
		const struct note *note = NULL;

		do {
			const char *namespace = note ? note->key : "";
			const u64 tick = place_next_tick(
				catalog, NOTE_PURGE, pool->id, namespace, time);

			if (tick)
				visit(arg, pool->name, namespace, tick);
			note = note_next(catalog, shelf,
					 note ? note->key : NULL);
		} while (note);
	}
}

static void free_victim(struct victim *victim)
{
	free(victim->spec);
	free(victim);
}

static void free_victims(struct list *list)
{
	struct victim *victim;

	while ((victim = list_pop(list, struct victim, link)))
		free_victim(victim);
}

static void remove_next(struct purger *purger);

static void removed(void *arg, int err)
{
	struct purger *purger = arg;

	purger->removed_any |= !err;
	if (err && err != -ENOENT && err != -EPERM)
		list_add_tail(&purger->refused, &purger->removing->link);
	else
		free_victim(purger->removing);
	purger->removing = NULL;
	if (!purger->stopping)
		remove_next(purger);
}

/* A parent can go only after its clones, so it takes passes. */
static void remove_next(struct purger *purger)
{
	if (list_empty(&purger->waiting) && purger->removed_any) {
		purger->removed_any = false;
		while (!list_empty(&purger->refused))
			list_add_tail(&purger->waiting,
				      list_shift(&purger->refused));
	}
	purger->removing = list_pop(&purger->waiting, struct victim, link);
	if (purger->removing) {
		trash_remove(purger->catalog, purger->removing->spec,
			     purger->now, &purger->error, removed, purger);
		return;
	}
	if (!list_empty(&purger->refused))
		report(REPORT_WARNING,
		       "a scheduled purge left expired images in the trash: 'urbd trash purge' says why");
	free_victims(&purger->refused);
	if (purger->next)
		sched_timer(purger->catalog->sched, &purger->timer,
			    schedule_sleep(purger->next, purger->clock()));
}

static bool take_if_expired(void *arg, const struct image_info *info)
{
	struct purger *purger = arg;

	if (info->expires <= purger->now) {
		struct victim *victim = xzalloc(sizeof(*victim));

		victim->spec = info_id_spec(info);
		list_add_tail(&purger->waiting, &victim->link);
	}
	return true;
}

static void review_place(void *arg, const char *pool, const char *namespace,
			 u64 tick)
{
	struct purger *purger = arg;
	char *place;

	purger->next = MIN(purger->next ?: tick, tick);
	if (tick > purger->now)
		return;
	place = format_text("%s/%s", pool, namespace);
	catalog_list_trash(purger->catalog, place, NULL, take_if_expired,
			   purger, &purger->error);
	free(place);
}

/* A place that is due makes the next review come at once, and find its next. */
static void review(struct timer *timer)
{
	struct purger *purger = container_of(timer, struct purger, timer);
	const u64 now = purger->clock();
	const u64 since = MIN(purger->reviewed, now);

	purger->now = purger->reviewed = now;
	/* The store's own schedules hold for pools that are yet to be made. */
	purger->next = place_next_tick(purger->catalog, NOTE_PURGE, 0, "", now);
	purges_for_each(purger->catalog, since, review_place, purger);
	remove_next(purger);
}

void purger_follow(struct purger *purger)
{
	/* A new schedule's earlier ticks do not count. */
	purger->reviewed = purger->next = purger->clock();
	if (!purger->removing && !purger->stopping)
		sched_timer(purger->catalog->sched, &purger->timer, 1);
}

struct purger *purger_start(struct catalog *catalog, u64 (*clock)(void))
{
	struct purger *purger = xzalloc(sizeof(*purger));

	purger->catalog = catalog;
	purger->clock = clock;
	purger->timer.fire = review;
	list_init(&purger->waiting);
	list_init(&purger->refused);
	purger_follow(purger);
	return purger;
}

bool purger_stop(struct purger *purger)
{
	purger->stopping = true;
	timer_cancel(&purger->timer);
	if (purger->removing)
		return false;
	free_victims(&purger->waiting);
	free_victims(&purger->refused);
	free(purger);
	return true;
}
