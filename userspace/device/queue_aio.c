// SPDX-License-Identifier: GPL-2.0
/* Reads and writes through libaio, whose completions ring an eventfd. */
#include <libaio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/counter.h"
#include "device/config.h"
#include "device/queue.h"

#define BATCH 64
/* Each pause is twice the last, which makes 8 seconds in all. */
#define FIRST_PAUSE (125 * USEC)
#define MAX_PAUSES 16

struct aio_queue {
	struct queue queue;
	io_context_t context;
	struct list unsent;
	u32 in_flight;
	struct task submit;
	struct timer retry;
	u32 pauses; /* since the kernel last took a request */

	int bell;
	u64 rings;
	struct loop_op watch;
	bool watching;
};

static void watch(struct aio_queue *aio)
{
	if (aio->watching || !aio->in_flight)
		return;
	aio->watching = true;
	io_uring_prep_read(loop_sqe(aio->queue.loop, &aio->watch), aio->bell,
			   &aio->rings, sizeof(aio->rings), 0);
}

/*
 * Gives how many of the first requests the kernel took, or the first's error.
 */
static int submit_some(struct aio_queue *aio)
{
	struct iocb blocks[BATCH], *pointers[BATCH];
	struct dev_io *io;
	int count = 0;

	list_for_each_entry(io, &aio->unsent, link) {
		struct iocb *block = &blocks[count];

		(io->op == DEV_READ ? io_prep_preadv : io_prep_pwritev)(
			block, aio->queue.fd, io->iov, (int)io->nr_iov,
			(long long)io->offset);
		io_set_eventfd(block, aio->bell);
		block->data = io;
		pointers[count++] = block;
		if (count == BATCH)
			break;
	}
	return io_submit(aio->context, count, pointers) ?: -EAGAIN;
}

/* A slow disk fails nothing: what is in flight will end, and then make room. */
static bool back_off(struct aio_queue *aio)
{
	if (aio->pauses == MAX_PAUSES)
		return aio->in_flight;
	count_up(COUNT_device_submit_retries, 1);
	sched_timer(loop_sched(aio->queue.loop), &aio->retry,
		    FIRST_PAUSE << aio->pauses++);
	return true;
}

static void submit(struct task *task)
{
	struct aio_queue *aio = container_of(task, struct aio_queue, submit);

	while (!list_empty(&aio->unsent) && !timer_is_set(&aio->retry)) {
		const int taken = submit_some(aio);

		if (taken == -EAGAIN && back_off(aio))
			break;
		if (taken < 0) {
			queue_end(&aio->queue,
				  list_pop(&aio->unsent, struct dev_io, link),
				  taken == -EAGAIN ? -EBUSY : taken);
			continue;
		}
		aio->pauses = 0;
		aio->in_flight += taken;
		for (int i = 0; i < taken; i++)
			list_shift(&aio->unsent);
	}
	watch(aio);
}

static void retry(struct timer *timer)
{
	submit(&container_of(timer, struct aio_queue, retry)->submit);
}

static void reap(struct loop_op *op, int result)
{
	struct aio_queue *aio = container_of(op, struct aio_queue, watch);
	struct timespec no_wait = { 0 };
	struct io_event events[BATCH];
	int count;

	do {
		count = io_getevents(aio->context, 0, BATCH, events, &no_wait);
		for (int i = 0; i < count; i++) {
			aio->in_flight--;
			queue_end(&aio->queue, events[i].data,
				  (int)events[i].res);
		}
	} while (count == BATCH || count == -EINTR);
	aio->watching = false;
	timer_cancel(&aio->retry);
	sched_defer(loop_sched(aio->queue.loop), &aio->submit);
}

static void aio_start(struct queue *queue, struct dev_io *io)
{
	struct aio_queue *aio = container_of(queue, struct aio_queue, queue);

	list_add_tail(&aio->unsent, &io->link);
	sched_defer(loop_sched(queue->loop), &aio->submit);
}

static void aio_close(struct queue *queue)
{
	struct aio_queue *aio = container_of(queue, struct aio_queue, queue);

	task_cancel(&aio->submit);
	io_destroy(aio->context);
	close(aio->bell);
	free(aio);
}

int aio_queue_open(const char *path, struct queue **out, struct error *error)
{
	struct aio_queue *aio = xzalloc(sizeof(*aio));
	int err;

	aio->bell = eventfd(0, EFD_CLOEXEC);
	err = aio->bell < 0 ? -errno :
			      io_setup((int)dev_config.depth, &aio->context);
	if (err) {
		if (aio->bell >= 0)
			close(aio->bell);
		free(aio);
		return fail(
			error, err, "cannot use libaio for %s: %s; %s", path,
			strerror(-err),
			err == -EAGAIN ?
				"raise the sysctl fs.aio-max-nr, or lower bdev_aio_max_queue_depth" :
				"allow io_uring or libaio (see a container's seccomp profile)");
	}
	aio->queue.start = aio_start;
	aio->queue.close = aio_close;
	aio->submit.run = submit;
	aio->retry.fire = retry;
	aio->watch.done = reap;
	list_init(&aio->unsent);
	*out = &aio->queue;
	return 0;
}
