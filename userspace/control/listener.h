/* SPDX-License-Identifier: GPL-2.0 */
/* A Unix socket in the run folder. Only the I/O thread may call. */
#ifndef CONTROL_LISTENER_H
#define CONTROL_LISTENER_H

#include <sys/types.h>

#include "base/loop.h"
#include "control/paths.h"

#define NO_GROUP ((gid_t)-1)

/* Starts zeroed but for the first part. */
struct listener {
	struct loop *loop;
	/* Hands over a new connection: a blocking, close-on-exec socket. */
	void (*accepted)(struct listener *listener, int fd);

	/* Private. */
	struct sockaddr_un address;
	struct loop_op op;
	struct timer retry;
	int fd;
	bool kept; /* by the service manager, for the next daemon */
	bool accepting;
	bool paused;
	bool stopping;
};

/*
 * Listens on @name, in place of any stale socket. Only the daemon's user may
 * connect, and the members of @group unless that is NO_GROUP.
 */
int listener_start(struct listener *listener, const char *run_dir,
		   const char *name, gid_t group, struct error *error);

/* Pausing from accepted() makes further clients wait in the socket's queue. */
void listener_pause(struct listener *listener, bool paused);

/* Stops accepting. Call after each turn of the loop until it gives true. */
bool listener_stop(struct listener *listener);

#endif
