/* SPDX-License-Identifier: GPL-2.0 */
/* Hands tasks from any thread to an I/O thread. */
#ifndef BASE_MAILBOX_H
#define BASE_MAILBOX_H

#include "base/loop.h"

struct mailbox;

/* For base/loop.c. Others post with sched_post(). */
int mailbox_create(struct loop *loop, struct mailbox **out,
		   struct error *error);
/* Once the loop takes no more turns. */
void mailbox_destroy(struct mailbox *mailbox);

/*
 * Has the loop's thread run @task, which must not be queued anywhere and is
 * that thread's from here on. Any thread may call, and its tasks run in order.
 * It takes no lock, and makes a system call only if the receiver has found the
 * mailbox empty since the last one.
 */
void mailbox_post(struct mailbox *mailbox, struct task *task);

#endif
