// SPDX-License-Identifier: GPL-2.0
/* A ring for one device alone, to poll or to pass NVMe commands through. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/counter.h"
#include "base/engine.h"
#include "device/config.h"
#include "device/nvme.h"
#include "device/queue.h"

/* How long the kernel's thread looks for submissions before it sleeps. */
#define SQPOLL_IDLE_MS 50

struct ring_queue {
	struct queue queue;
	struct io_uring ring;
	struct nvme *nvme; /* or NULL */
	u32 in_flight;
	struct task submit;
	/* While anything is in flight, one of these awaits it. */
	struct task poll;
	struct loop_op watch;
	bool awaiting;
};

static void await(struct ring_queue *own)
{
	if (own->awaiting || !own->in_flight)
		return;
	own->awaiting = true;
	if (own->ring.flags & IORING_SETUP_IOPOLL)
		loop_block(own->queue.loop, &own->poll);
	else
		io_uring_prep_poll_add(loop_sqe(own->queue.loop, &own->watch),
				       own->ring.ring_fd, POLLIN);
}

static void submit(struct task *task)
{
	struct ring_queue *own = container_of(task, struct ring_queue, submit);

	ring_check(io_uring_submit(&own->ring));
	if (!(own->ring.flags & IORING_SETUP_SQPOLL) &&
	    io_uring_sq_ready(&own->ring))
		sched_defer(loop_sched(own->queue.loop), task);
	await(own);
}

/* io->result is how much a passed command moves, and 0 for ordinary I/O. */
static void prepare(struct ring_queue *own, struct dev_io *io, bool pass)
{
	struct io_uring_sqe *sqe;

	while (!(sqe = io_uring_get_sqe(&own->ring)))
		ring_check(io_uring_submit(&own->ring));
	io->result = pass ? nvme_prepare(own->nvme, sqe, io) : 0;
	if (!pass)
		queue_prepare(&own->queue, sqe, io);
	io_uring_sqe_set_data(sqe, io);
}

static void issue(struct ring_queue *own, struct dev_io *io, bool pass)
{
	prepare(own, io, pass);
	own->in_flight++;
	count_up(COUNT_device_nvme_commands, pass);
	sched_defer(loop_sched(own->queue.loop), &own->submit);
}

/*
 * The kernel neither repeats a passed command nor tries another path, so one
 * that fails goes again through the block device, which does.
 */
static void ended(struct ring_queue *own, struct dev_io *io, int result)
{
	own->in_flight--;
	if (io->result && result) {
		count_up(COUNT_device_nvme_failures, 1);
		issue(own, io, false);
	} else {
		queue_end(&own->queue, io, io->result ?: result);
	}
}

static void reap(struct ring_queue *own)
{
	struct io_uring_cqe *cqe;

	for (u32 left = io_uring_cq_ready(&own->ring);
	     left && !io_uring_peek_cqe(&own->ring, &cqe); left--) {
		struct dev_io *io = io_uring_cqe_get_data(cqe);
		const int result = cqe->res;

		io_uring_cqe_seen(&own->ring, cqe);
		ended(own, io, result);
	}
	own->awaiting = false;
	await(own);
}

static void watched(struct loop_op *op, int result)
{
	reap(container_of(op, struct ring_queue, watch));
}

/* With SQPOLL, the kernel's thread does the polling. */
static void poll_once(struct task *task)
{
	struct ring_queue *own = container_of(task, struct ring_queue, poll);

	if (!(own->ring.flags & IORING_SETUP_SQPOLL))
		ring_check(io_uring_get_events(&own->ring));
	if (!io_uring_cq_ready(&own->ring))
		sched_yield();
	reap(own);
}

static void ring_start(struct queue *queue, struct dev_io *io)
{
	struct ring_queue *own = container_of(queue, struct ring_queue, queue);

	issue(own, io, own->nvme);
}

static void ring_close(struct queue *queue)
{
	struct ring_queue *own = container_of(queue, struct ring_queue, queue);

	task_cancel(&own->submit);
	/* Left to the ring's exit, the lock would go only a while later. */
	io_uring_unregister_files(&own->ring);
	io_uring_queue_exit(&own->ring);
	nvme_close(own->nvme);
	free(own);
}

/* Reads a block, to learn at once if the kernel refuses this kind of I/O. */
static int try_out(struct ring_queue *own)
{
	struct iovec block = { xalloc_blocks(1), BLOCK_BYTES };
	struct dev_io io = { .op = DEV_READ, .iov = &block, .nr_iov = 1 };
	struct io_uring_cqe *cqe;
	int err;

	prepare(own, &io, own->nvme);
	ring_check(io_uring_submit(&own->ring));
	while ((err = io_uring_wait_cqe(&own->ring, &cqe)))
		ring_check(err);
	err = MIN(cqe->res, 0);
	io_uring_cqe_seen(&own->ring, cqe);
	free(block.iov_base);
	return err;
}

static int make_ring(struct ring_queue *own, bool iopoll)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_SUBMIT_ALL,
		.sq_thread_idle = SQPOLL_IDLE_MS,
	};

	if (iopoll)
		params.flags |= IORING_SETUP_IOPOLL;
	if (dev_config.sqpoll)
		params.flags |= IORING_SETUP_SQPOLL;
	if (own->nvme)
		params.flags |= IORING_SETUP_SQE128 | IORING_SETUP_CQE32;
	return io_uring_queue_init_params(dev_config.depth, &own->ring,
					  &params);
}

static int refused(const char *path, bool passthrough, int err,
		   struct error *error)
{
	return fail(
		error, err, "cannot %s %s: %s; %s",
		passthrough ? "pass commands to" : "poll", path, strerror(-err),
		passthrough ?
			"run as root, or name its block device instead" :
			"turn off bdev_ioring_hipri and bdev_ioring_sqthread_poll");
}

int ring_queue_open(int fd, const char *path, bool iopoll, bool passthrough,
		    struct queue **out, struct error *error)
{
	struct ring_queue *own = xzalloc(sizeof(*own));
	int err = passthrough ? nvme_open(path, fd, &own->nvme, error) : 0;

	if (!err && (err = make_ring(own, iopoll)))
		refused(path, passthrough, err, error);
	if (err) {
		nvme_close(own->nvme);
		free(own);
		return err;
	}
	own->queue = (struct queue){ ring_start, ring_close, .fd = fd };
	own->submit.run = submit;
	own->poll.run = poll_once;
	own->watch.done = watched;
	/*
	 * A killed process's commands hold only the generic node. The ring
	 * keeps the block device locked until the last of them has landed.
	 */
	err = io_uring_register_files(&own->ring, &fd, 1) ?: try_out(own);
	if (err) {
		ring_close(&own->queue);
		return refused(path, passthrough, err, error);
	}
	*out = &own->queue;
	return 0;
}
