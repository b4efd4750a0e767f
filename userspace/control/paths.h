/* SPDX-License-Identifier: GPL-2.0 */
/* The run folder, where the daemon and its clients meet. */
#ifndef CONTROL_PATHS_H
#define CONTROL_PATHS_H

#include <sys/un.h>

#include "base/report.h"

#define CONTROL_SOCKET "control.sock"
#define FREEZE_LOCKS "freeze.lock"
#define NBD_SOCKET "nbd.sock"
#define PID_FILE "urbdd.pid"

/* This user's run folder, to free(). It need not exist. */
char *run_dir_path(void);

/* Fills @address for the socket @name in @run_dir, if that fits. */
int socket_address(const char *run_dir, const char *name,
		   struct sockaddr_un *address, struct error *error);

#endif
