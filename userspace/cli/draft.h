/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stage that an import or a copy writes. Nobody sees any of it before the
 * commit, and the daemon drops it if this process ends without one.
 */
#ifndef CLI_DRAFT_H
#define CLI_DRAFT_H

#include "cli/pump.h"
#include "cli/shape.h"
#include "control/client.h"
#include "stream/format.h"

/* Starts zeroed but for the first part. End it even if starting it failed. */
struct draft {
	struct error *error;
	u64 sparse_size; /* shorter runs of zeros are sent as data */
	bool blank; /* whatever will be written reads as zeros now */

	/* Once started. */
	struct pump *pump;
	struct taker taker;
	u64 size;

	/* Private. */
	struct client *client;
	char *spec;
};

/* Starts a new image, which is a clone if @parent is not NULL. */
int draft_create(struct draft *draft, const char *spec,
		 const struct shape *shape, const char *parent);
/* Starts changes to an image, which nobody else can write meanwhile. */
int draft_open(struct draft *draft, const char *spec);
/* The same for a mirror's replica, from its snapshot @base or "". */
int draft_open_replica(struct draft *draft, const char *spec, const char *base);

/* As pump_write(), but finds the zeros in @data. */
int draft_write(struct draft *draft, u64 offset, u64 length, u8 *data);
int draft_resize(struct draft *draft, u64 size);
/* Only of a new image. */
int draft_snapshot(struct draft *draft, const char *name, bool protect);

/*
 * With 0 for @err, commits; changes to an image then end in the snapshot that
 * @diff ends at, if it does. @diff may be NULL. Gives the first error.
 */
int draft_end(struct draft *draft, int err, const struct diff_header *diff);

#endif
