/* SPDX-License-Identifier: GPL-2.0 */
/* The threads that run a loop's jobs. Only the I/O thread may call. */
#ifndef BASE_HELPERS_H
#define BASE_HELPERS_H

#include "base/report.h"
#include "base/sched.h"

struct helpers;

int helpers_create(struct helpers **out, struct error *error);
void helpers_destroy(struct helpers *helpers);

void helpers_start(struct helpers *helpers, enum lane lane, struct job *job);

/* An eventfd. After reading it, call helpers_finish() to run done() calls. */
int helpers_fd(const struct helpers *helpers);
void helpers_finish(struct helpers *helpers);

#endif
