/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The I/O thread's event loop: one io_uring for sockets and devices, so that
 * one system call carries both. Where io_uring is forbidden, epoll stands in.
 * Only the thread that created it may call.
 */
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include <liburing.h>

#include "base/report.h"
#include "base/sched.h"

struct loop;

/* One operation in the ring. It and its buffers must live until done(). */
struct loop_op {
	void (*done)(struct loop_op *op, int result);
};

/* @spin bounds how long the loop polls for an event before it sleeps. */
int loop_create(u64 spin, struct loop **out, struct error *error);
/* No operation or job may be in flight. */
void loop_destroy(struct loop *loop);

/* Has all later loops use epoll, with no call of io_uring. Any thread. */
void loop_forbid_ring(void);
bool loop_has_ring(const struct loop *loop);

struct sched *loop_sched(struct loop *loop);

/* Submits, waits for an event unless tasks are queued, and handles both. */
void loop_turn(struct loop *loop);

/*
 * Gives an entry to fill with an io_uring_prep_*() call; it goes to the kernel
 * with all others at the end of this turn. Leave its user_data alone. Without a
 * ring only nop, poll_add, accept, recv, recvmsg, send and read work, and not
 * on files. A descriptor must stay open until its operations have ended.
 */
struct io_uring_sqe *loop_sqe(struct loop *loop, struct loop_op *op);

/* Has the next wait go straight to sleep, so that more work gathers. */
void loop_skip_spin(struct loop *loop);

/* Hastens the end of @op, whose done() is still called. */
void loop_cancel(struct loop *loop, struct loop_op *op);

/*
 * Runs @task, which blocks briefly, in place of this turn's wait: after all
 * that is queued has gone to the kernel.
 */
void loop_block(struct loop *loop, struct task *task);

/*
 * Pins memory that device I/O uses again and again. Only a hint: I/O works
 * without it, as when the locked-memory limit is low. Unpin before unmapping.
 */
void loop_pin(struct loop *loop, void *memory, size_t len);
void loop_unpin(struct loop *loop, void *memory);
/* The ring's index for pinned memory that holds the range, or -1. */
int loop_pinned(const struct loop *loop, const void *memory, size_t len);

#endif
