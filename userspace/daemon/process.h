/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon as a process. Call all but the last before any thread starts. */
#ifndef DAEMON_PROCESS_H
#define DAEMON_PROCESS_H

#include "base/report.h"

/*
 * Returns in a child that still has the terminal. The parent exits when the
 * child calls process_ready(), or with the child's status if that ends first.
 */
int process_fork(struct error *error);

/* Sets what threads inherit. Gives a descriptor that is readable on SIGTERM. */
int process_prepare(struct error *error);

/* Tells systemd, or the parent of process_fork(); then logs to syslog. */
void process_ready(void);

#endif
