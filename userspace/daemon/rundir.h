/* SPDX-License-Identifier: GPL-2.0 */
/* A daemon's claim on its run folder. */
#ifndef DAEMON_RUNDIR_H
#define DAEMON_RUNDIR_H

#include <sys/types.h>

#include "base/report.h"

struct run_dir {
	char *path; /* absolute */
	char *pid_path;
	int pid_fd; /* holds the lock */
};

/*
 * Makes the folder if need be, locks it and writes the process id. Members of
 * @group, unless that is NO_GROUP, may pass through it.
 */
int run_dir_claim(struct run_dir *dir, gid_t group, struct error *error);
void run_dir_release(struct run_dir *dir);

#endif
