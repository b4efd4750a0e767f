/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The service manager, systemd. It holds the listening sockets while the daemon
 * restarts, so that new clients wait instead of being refused. In a process
 * that it did not start, these do nothing and give false or -1.
 */
#ifndef CONTROL_MANAGER_H
#define CONTROL_MANAGER_H

#include "base/base.h"

/* The socket at @path that the last daemon left with it, for the caller. */
int manager_take_socket(const char *path);

/* Leaves a copy of @fd with it, in place of any other of that @name. */
bool manager_keep_socket(const char *name, int fd);

/* Tells it that the daemon serves. */
bool manager_ready(void);

#endif
