/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The way of a device's reads and writes to the kernel: the loop's own ring, a
 * ring apart or libaio. Only the loop's thread may submit.
 */
#ifndef DEVICE_QUEUE_H
#define DEVICE_QUEUE_H

#include "device/dev.h"

struct queue {
	/* Ends with queue_end(), but never from within this call. */
	void (*start)(struct queue *queue, struct dev_io *io);
	/* Nothing is in flight. */
	void (*close)(struct queue *queue);

	struct loop *loop;
	int fd;
	u32 room; /* for more requests in flight */
	struct list waiting;
};

/* For @fd, which claim_path() gave for @path, and which stays the caller's. */
int queue_open(int fd, const char *path, struct loop *loop, struct queue **out,
	       struct error *error);

/* Later calls dev_io_end(). */
void queue_submit(struct queue *queue, struct dev_io *io);

/* For the kinds of queue. */

void queue_end(struct queue *queue, struct dev_io *io, int result);
/* Fills @sqe with an ordinary read or write. */
void queue_prepare(const struct queue *queue, struct io_uring_sqe *sqe,
		   const struct dev_io *io);

int aio_queue_open(const char *path, struct queue **out, struct error *error);

/* With @passthrough, @path is an NVMe namespace's generic node. */
int ring_queue_open(int fd, const char *path, bool iopoll, bool passthrough,
		    struct queue **out, struct error *error);

#endif
