/* SPDX-License-Identifier: GPL-2.0 */
/* Freezing the filesystems on an image's devices, for a snapshot. */
#ifndef CLI_FREEZE_H
#define CLI_FREEZE_H

#include <sys/types.h>

#include "control/message.h"

/* A caller that is stopped must not keep filesystems frozen for longer. */
#define FREEZE_SECONDS 30

/* Starts zeroed. */
struct freeze {
	pid_t keeper;
	int fd;
};

/*
 * Freezes all that is mounted from a writable mapping of an image that the
 * array @specs names. A process of its own does it, and thaws even if this one
 * is killed. It first waits until no other such process has those filesystems.
 */
int freeze_begin(struct freeze *freeze, json_object *specs,
		 struct error *error);
/*
 * Returns once all is thawed, with false if that began before this call, for
 * lack of patience. Call it whatever freeze_begin() gave.
 */
bool freeze_end(struct freeze *freeze);

#endif
