// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/engine.h"
#include "base/loop.h"

#define RING_ENTRIES 1024

struct ring_engine {
	struct engine engine;
	struct io_uring ring;
};

static struct io_uring *ring_of(struct engine *engine)
{
	return &container_of(engine, struct ring_engine, engine)->ring;
}

void ring_check(int result)
{
	if (result >= 0 || result == -EINTR || result == -ETIME ||
	    result == -EAGAIN || result == -EBUSY || result == -ENOMEM)
		return;
	report(REPORT_ERROR, "io_uring failed: %s", strerror(-result));
	abort();
}

static void ring_submit(struct engine *engine)
{
	ring_check(io_uring_submit(ring_of(engine)));
}

static struct io_uring_sqe *ring_next_sqe(struct engine *engine)
{
	struct io_uring_sqe *sqe;

	while (!(sqe = io_uring_get_sqe(ring_of(engine))))
		ring_submit(engine);
	return sqe;
}

/* Also has the kernel post the events that it was holding. */
static bool ring_has_events(struct engine *engine, bool submit)
{
	struct io_uring *ring = ring_of(engine);

	if (submit && io_uring_sq_ready(ring))
		ring_check(io_uring_submit_and_get_events(ring));
	if (IO_URING_READ_ONCE(*ring->sq.kflags) &
	    (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW))
		ring_check(io_uring_get_events(ring));
	return io_uring_cq_ready(ring);
}

static void ring_wait(struct engine *engine, u64 timeout)
{
	struct __kernel_timespec limit = { (s64)(timeout / SEC),
					   (s64)(timeout % SEC) };
	struct io_uring_cqe *cqe;

	if (timeout == ENGINE_FOREVER)
		ring_check(io_uring_submit_and_wait(ring_of(engine), 1));
	else
		ring_check(io_uring_submit_and_wait_timeout(
			ring_of(engine), &cqe, 1, &limit, NULL));
}

static void ring_dispatch(struct engine *engine)
{
	struct io_uring *ring = ring_of(engine);

	for (u32 left = io_uring_cq_ready(ring); left; left--) {
		const struct io_uring_cq *cq = &ring->cq;
		const struct io_uring_cqe *cqe =
			&cq->cqes[*cq->khead & cq->ring_mask];
		struct loop_op *op = io_uring_cqe_get_data(cqe);
		const int result = cqe->res;

		io_uring_cq_advance(ring, 1);
		if (op)
			op->done(op, result);
	}
}

static bool ring_pin(struct engine *engine, u32 slot, struct iovec range)
{
	const __u64 tag = 0;

	return io_uring_register_buffers_update_tag(ring_of(engine), slot,
						    &range, &tag, 1) == 1;
}

static void ring_destroy(struct engine *engine)
{
	io_uring_queue_exit(ring_of(engine));
	free(container_of(engine, struct ring_engine, engine));
}

static const struct engine_ops ring_ops = {
	.next_sqe = ring_next_sqe,
	.submit = ring_submit,
	.has_events = ring_has_events,
	.wait = ring_wait,
	.dispatch = ring_dispatch,
	.pin = ring_pin,
	.destroy = ring_destroy,
};

int ring_engine_create(struct engine **out)
{
	struct ring_engine *made = xzalloc(sizeof(*made));
	struct io_uring_params params = {
		.flags = IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER |
			 IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_CQSIZE,
		.cq_entries = 4 * RING_ENTRIES,
	};
	int err =
		io_uring_queue_init_params(RING_ENTRIES, &made->ring, &params);

	if (err) {
		free(made);
		return err;
	}
	/* A filter may allow a ring to be made, and not to be used. */
	err = io_uring_get_events(&made->ring);
	if (err) {
		ring_destroy(&made->engine);
		return err;
	}
	/* Without the table, pinning fails and I/O goes unpinned. */
	io_uring_register_buffers_sparse(&made->ring, ENGINE_PINS);
	made->engine.ops = &ring_ops;
	*out = &made->engine;
	return 0;
}
