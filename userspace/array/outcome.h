/* SPDX-License-Identifier: GPL-2.0 */
/* Blocking on a call, for an array's start and end. Only the I/O thread. */
#ifndef ARRAY_OUTCOME_H
#define ARRAY_OUTCOME_H

#include "array/member.h"

/* Starts zeroed, and may be used again after each wait. */
struct outcome {
	bool known;
	int err;
};

/* A store_done_fn, whose @arg is the outcome. */
void note_outcome(void *arg, int err);
/* Runs the thread's events until it is known, and gives it. */
int await_outcome(struct array_host *host, struct outcome *outcome);
/* As member_close(). It sets *@member to NULL. */
int member_shut(struct member **member);

#endif
