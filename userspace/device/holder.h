/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the living process behind a file's flock(). */
#ifndef DEVICE_HOLDER_H
#define DEVICE_HOLDER_H

#include <sys/types.h>

#include "base/base.h"

struct holder {
	pid_t pid; /* 0 if it is in another PID namespace */
	char name[64];
};

/* Lets those who cannot see this process in /proc find it all the same. */
void holder_announce(int fd);

/* Whether a process that is not on its way out has locked the file of @fd. */
bool holder_find(int fd, struct holder *holder);

#endif
