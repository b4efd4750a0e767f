/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Front ends: the ways in which clients reach images. The daemon calls them on
 * the I/O thread, and lists them in daemon/daemon.c.
 */
#ifndef FRONT_FRONT_H
#define FRONT_FRONT_H

#include "base/loop.h"
#include "control/call.h"
#include "control/settings.h"
#include "image/image.h"

/* It and all that it points to outlive the front ends. */
struct front_env {
	struct loop *loop;
	struct catalog *catalog;
	const struct settings *settings;
	const char *run_dir;
};

struct front {
	/*
	 * Starts to serve, or fails the daemon's start. It may block, and may
	 * turn the loop. No control call runs before all have started, so an
	 * image that is opened here cannot have been removed.
	 */
	int (*start)(const struct front_env *env, void **state,
		     struct error *error);
	/*
	 * Takes no more requests, finishes those in flight and closes its
	 * openers. Called after each turn of the loop until it gives true,
	 * which means that @state is freed. All control calls have ended.
	 */
	bool (*stop)(void *state);
	/* Optional: methods of control.sock, whose context is @state. */
	const struct method *methods;
};

extern const struct front netlink_front;
extern const struct front nbd_front;

#endif
