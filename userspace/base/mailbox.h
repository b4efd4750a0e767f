/* SPDX-License-Identifier: GPL-2.0 */
/* Hands tasks from any thread to an I/O thread. */
#ifndef BASE_MAILBOX_H
#define BASE_MAILBOX_H

#include "base/loop.h"

struct mailbox;

/* Only @loop's thread may call these two, and not from within loop_turn(). */
int mailbox_create(struct loop *loop, struct mailbox **out,
		   struct error *error);
/* Every task that was posted must have run. It turns the loop. */
void mailbox_destroy(struct mailbox *mailbox);

/*
 * Has the loop's thread run @task, which must not be queued anywhere and is
 * that thread's from here on. Any thread may call, and its tasks run in order.
 * It takes no lock, and makes a system call only if the receiver has found the
 * mailbox empty since the last one.
 */
void mailbox_post(struct mailbox *mailbox, struct task *task);

#endif
