/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When images were last read and written. A request tests one flag; only the
 * first of each kind in a second looks at the clock. The times are saved within
 * a minute, and when the catalog stops.
 */
#ifndef IMAGE_TIMES_H
#define IMAGE_TIMES_H

#include "base/sched.h"

struct catalog;
struct image;

struct timekeeper {
	u64 (*clock)(void); /* NULL if no times are kept */
	struct list unsaved;
	struct timer tick, save;
};

struct image_times {
	bool fresh[2]; /* of reads, and of writes */
	struct list link; /* while they are unsaved */
};

/* Seconds since 1970, or 0 if no times are kept. */
u64 image_clock(const struct image *image);
/* For a read or write that finds its flag clear. */
void image_touch(struct image *image, bool write);

/* Saves what is unsaved, and keeps no times from now on. */
void times_stop(struct catalog *catalog);

#endif
