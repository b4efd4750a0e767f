/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Counts and times clients' requests, and logs those that are slow. Only the
 * I/O thread may call.
 */
#ifndef IMAGE_WATCH_H
#define IMAGE_WATCH_H

#include "image/image.h"

struct watch {
	u64 limit; /* nanoseconds; with 0, nothing is slow */
	struct list young, slow; /* requests, the oldest first */
	struct timer timer;
	u64 quiet_until;
	u64 unlogged;
	u64 requests; /* that have begun */
};

void watch_init(struct watch *watch);
void catalog_set_slow_limit(struct catalog *catalog, u64 nanoseconds);

/* For a request whose opener is set. */
void watch_begin(struct image_io *io);
/* Does nothing for a request that did not begin. */
void watch_end(struct image_io *io, int err);

/* Gives false if no request is slow now, and else describes the oldest. */
bool catalog_slow_request(const struct catalog *catalog, struct error *text);

#endif
