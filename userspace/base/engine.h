/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What runs a loop's operations: io_uring, or else epoll. Only the loop calls,
 * on its thread.
 */
#ifndef BASE_ENGINE_H
#define BASE_ENGINE_H

#include <liburing.h>

#include "base/base.h"

#define ENGINE_FOREVER UINT64_MAX

struct engine {
	const struct engine_ops *ops;
};

struct engine_ops {
	/* An entry for the next submission. Its user_data is a loop_op or 0. */
	struct io_uring_sqe *(*next_sqe)(struct engine *engine);
	void (*submit)(struct engine *engine);
	/* Never sleeps. Submits first if @submit is set. */
	bool (*has_events)(struct engine *engine, bool submit);
	/* Submits, and sleeps until an event or for @timeout nanoseconds. */
	void (*wait)(struct engine *engine, u64 timeout);
	/* Calls done() for the operations that have ended by now. */
	void (*dispatch)(struct engine *engine);
	/* Gives whether @slot now holds @range, which may be empty. */
	bool (*pin)(struct engine *engine, u32 slot, struct iovec range);
	void (*destroy)(struct engine *engine);
};

#define ENGINE_PINS 64

/* These give 0 or a negative errno. */
int ring_engine_create(struct engine **out);
int epoll_engine_create(struct engine **out);

/*
 * Takes the result of entering a ring, and ends the process unless the next
 * call may do better. What the kernel did not take stays in the ring.
 */
void ring_check(int result);

#endif
