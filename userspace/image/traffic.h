/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What clients ask of an image and its snapshots together: it is counted, and
 * held to the image's limits. Only the I/O thread may call.
 */
#ifndef IMAGE_TRAFFIC_H
#define IMAGE_TRAFFIC_H

#include "image/image.h"
#include "image/options.h"

enum direction {
	DIRECTION_READ,
	DIRECTION_WRITE, /* with zeroing, which counts no bytes */
	DIRECTIONS,
};

/* Of the requests that have succeeded since the daemon started. */
struct flow {
	u64 ops; /* as clients sent them */
	u64 bytes;
	u64 pieces; /* object requests */
	u64 nanoseconds; /* of those, with their waits */
};

struct traffic {
	struct flow flows[DIRECTIONS];
	struct throttle *throttle; /* NULL while there is no limit */
};

/* Visits the images that have had traffic, by name, as catalog_list() does. */
void traffic_for_each(const struct catalog *catalog, const char *after,
		      bool (*visit)(void *arg, const char *spec,
				    const struct image_info *info,
				    const struct flow *flows),
		      void *arg);

/* For a daemon that stops: requests no longer wait for any limit. */
void traffic_lift_limits(struct catalog *catalog);

/* For the image layer. */

struct limits {
	u64 values[QOS_MEASURES][QOS_PARTS];
};

void traffic_limit(struct image *image, const struct limits *limits);
/*
 * For an image with a throttle. Gives true if @io has to wait, and then runs
 * its task with @go when its turn has come.
 */
bool traffic_hold(struct image *image, struct image_io *io,
		  void (*go)(struct task *task));
void traffic_count(struct traffic *traffic, const struct image_io *io, u64 now);
/* Requests that wait are forgotten. */
void traffic_free(struct traffic *traffic);

#endif
