/* SPDX-License-Identifier: GPL-2.0 */
/* Freezing the filesystems on an image's devices, for a snapshot. */
#ifndef CLI_FREEZE_H
#define CLI_FREEZE_H

#include <sys/types.h>

#include "base/report.h"

/* Starts zeroed. */
struct freeze {
	pid_t keeper;
	int fd;
};

/*
 * Freezes all that is mounted from a writable mapping of the image that @spec
 * names. A process of its own does it, and thaws even if this one is killed.
 */
int freeze_begin(struct freeze *freeze, const char *spec, struct error *error);
/* Returns once all is thawed. Call it whatever freeze_begin() gave. */
void freeze_end(struct freeze *freeze);

#endif
