// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "base/counter.h"
#include "device/config.h"
#include "device/nvme.h"
#include "device/queue.h"
#include "device/sysfs.h"

#define LONG_READ (256 * KiB)

struct dev_config dev_config = { .depth = 1024 };

void queue_submit(struct queue *queue, struct dev_io *io)
{
	io->queue = queue;
	if (queue->room) {
		queue->room--;
		queue->start(queue, io);
	} else {
		count_up(COUNT_device_queue_full, 1);
		list_add_tail(&queue->waiting, &io->link);
	}
}

static void end_in_own_turn(struct task *task)
{
	struct dev_io *io = container_of(task, struct dev_io, blocking);

	dev_io_end(io, io->result);
}

/*
 * A disk may end all of its reads at once. If each long one were checked before
 * the first was passed on, it would idle meanwhile for want of new requests,
 * and the data would leave the CPU's cache again before it was copied.
 */
void queue_end(struct queue *queue, struct dev_io *io, int result)
{
	struct dev_io *next = list_pop(&queue->waiting, struct dev_io, link);

	if (next)
		queue->start(queue, next);
	else
		queue->room++;
	if (io->op != DEV_READ || result < (int)LONG_READ) {
		dev_io_end(io, result);
		return;
	}
	io->result = result;
	io->blocking.run = end_in_own_turn;
	loop_block(queue->loop, &io->blocking);
}

void queue_prepare(const struct queue *queue, struct io_uring_sqe *sqe,
		   const struct dev_io *io)
{
	const bool read = io->op == DEV_READ;

	if (io->nr_iov > 1)
		io_uring_prep_rw(read ? IORING_OP_READV : IORING_OP_WRITEV, sqe,
				 queue->fd, io->iov, io->nr_iov, io->offset);
	else
		io_uring_prep_rw(read ? IORING_OP_READ : IORING_OP_WRITE, sqe,
				 queue->fd, io->iov->iov_base, io->iov->iov_len,
				 io->offset);
}

static void shared_done(struct loop_op *op, int result)
{
	struct dev_io *io = container_of(op, struct dev_io, ring);

	queue_end(io->queue, io, result);
}

static void shared_start(struct queue *queue, struct dev_io *io)
{
	struct io_uring_sqe *sqe = loop_sqe(queue->loop, &io->ring);
	void *buf = io->iov->iov_base;
	const u32 len = io->iov->iov_len;
	const int slot =
		io->nr_iov > 1 ? -1 : loop_pinned(queue->loop, buf, len);

	io->ring.done = shared_done;
	if (slot < 0)
		queue_prepare(queue, sqe, io);
	else if (io->op == DEV_READ)
		io_uring_prep_read_fixed(sqe, queue->fd, buf, len, io->offset,
					 slot);
	else
		io_uring_prep_write_fixed(sqe, queue->fd, buf, len, io->offset,
					  slot);
}

static void shared_close(struct queue *queue)
{
	free(queue);
}

static bool can_poll(int fd, const char *path)
{
	if (sysfs_queue_number(fd, "io_poll"))
		return true;
	report(REPORT_WARNING,
	       "bdev_ioring_hipri does nothing for %s, whose disk has no queues to poll; for NVMe, set the module parameter nvme.poll_queues",
	       path);
	return false;
}

static int open_without_ring(const char *path, struct queue **out,
			     struct error *error)
{
	if (dev_config.iopoll || dev_config.sqpoll)
		report(REPORT_WARNING,
		       "%s is not polled, since that needs io_uring", path);
	if (nvme_is_generic(path))
		report(REPORT_WARNING,
		       "%s is used through its block device, since passthrough needs io_uring",
		       path);
	return aio_queue_open(path, out, error);
}

/* Sockets cannot share a polled ring, and should not pay for long entries. */
static int open_with_ring(int fd, const char *path, struct queue **out,
			  struct error *error)
{
	const bool iopoll = dev_config.iopoll && can_poll(fd, path);
	const bool passthrough = nvme_is_generic(path);

	if (iopoll || passthrough || dev_config.sqpoll)
		return ring_queue_open(fd, path, iopoll, passthrough, out,
				       error);
	*out = xzalloc(sizeof(**out));
	(*out)->start = shared_start;
	(*out)->close = shared_close;
	return 0;
}

int queue_open(int fd, const char *path, struct loop *loop, struct queue **out,
	       struct error *error)
{
	const int err = loop_has_ring(loop) ?
				open_with_ring(fd, path, out, error) :
				open_without_ring(path, out, error);

	if (err)
		return err;
	(*out)->loop = loop;
	(*out)->fd = fd;
	(*out)->room = dev_config.depth;
	list_init(&(*out)->waiting);
	return 0;
}
