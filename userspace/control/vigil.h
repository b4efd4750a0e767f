/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A call that waits for work which goes on without it, and shows its progress.
 * Only the I/O thread may call.
 */
#ifndef CONTROL_VIGIL_H
#define CONTROL_VIGIL_H

#include "control/call.h"

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct vigil {
	struct call *call;
	struct sched *sched;
	const char *work; /* for messages, such as "the flatten" */
	bool resumes; /* when the daemon next starts */
	/* Gives -EINPROGRESS, or the outcome. It sets the call's error. */
	int (*look)(struct vigil *vigil, u32 *percent);
	/* Gets that outcome, or -EINTR if the call is abandoned first. */
	void (*done)(struct vigil *vigil, int err);

	/* Private. */
	struct timer timer;
	u64 pause;
};

/* It first looks after @pause, or with 0 at once. */
void vigil_start(struct vigil *vigil, u64 pause);
/* For work that tells of its end by itself. done() is not called. */
void vigil_cancel(struct vigil *vigil);

#endif
