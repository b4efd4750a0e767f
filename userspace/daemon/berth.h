/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread with a loop of its own, for a store. Only the I/O thread may call.
 */
#ifndef DAEMON_BERTH_H
#define DAEMON_BERTH_H

#include "array/host.h"

/* Replies go to @home. @spin is as for loop_create(). */
int berth_start(struct sched *home, u64 spin, struct berth **out,
		struct error *error);
/* Ends the thread, which must have nothing left to do. */
void berth_stop(struct berth *berth);

struct loop *berth_loop(struct berth *berth);

#endif
