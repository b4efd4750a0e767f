/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Removes what has expired in the trash, at the ticks of NOTE_PURGE schedules.
 * Nothing here is saved. Only the I/O thread may call.
 */
#ifndef IMAGE_PURGE_H
#define IMAGE_PURGE_H

#include "image/catalog.h"

struct purger;

/* @clock gives seconds since 1970. */
struct purger *purger_start(struct catalog *catalog, u64 (*clock)(void));
/* Run the thread's events until it gives true, by when it is freed. */
bool purger_stop(struct purger *purger);
/* For when the schedules have changed. */
void purger_follow(struct purger *purger);

/*
 * Visits each pool and namespace that has a tick after @time, with the first.
 */
void purges_for_each(const struct catalog *catalog, u64 time,
		     void (*visit)(void *arg, const char *pool,
				   const char *namespace, u64 tick),
		     void *arg);

#endif
