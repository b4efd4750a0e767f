// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <stdlib.h>

#include "device/gather.h"

struct gatherer {
	struct io_uring ring;
	bool usable;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;

static void retire(struct gatherer *gatherer)
{
	if (gatherer->usable)
		io_uring_queue_exit(&gatherer->ring);
	gatherer->usable = false;
}

static void thread_ended(void *gatherer)
{
	retire(gatherer);
	free(gatherer);
}

static void make_key(void)
{
	if (pthread_key_create(&key, thread_ended))
		abort();
}

static struct gatherer *own_gatherer(void)
{
	struct gatherer *gatherer;

	pthread_once(&once, make_key);
	gatherer = pthread_getspecific(key);
	if (gatherer)
		return gatherer;
	gatherer = xzalloc(sizeof(*gatherer));
	gatherer->usable =
		!io_uring_queue_init(DEV_READS_MAX, &gatherer->ring, 0);
	pthread_setspecific(key, gatherer);
	return gatherer;
}

/* The buffers are the kernel's until then, so there is no giving up. */
static void await(struct io_uring *ring, int count)
{
	while (count > 0) {
		struct io_uring_cqe *cqe;
		struct dev_read *read;

		if (io_uring_wait_cqe_nr(ring, &cqe, count) || !cqe)
			continue;
		read = io_uring_cqe_get_data(cqe);
		read->result = cqe->res;
		io_uring_cqe_seen(ring, cqe);
		count--;
	}
}

void gather_reads(int fd, struct dev_read *reads, size_t count)
{
	struct gatherer *gatherer = own_gatherer();
	int submitted;

	if (!gatherer->usable)
		return;
	for (struct dev_read *read = reads; read < reads + count; read++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&gatherer->ring);

		io_uring_prep_read(sqe, fd, read->buf, read->len, read->offset);
		io_uring_sqe_set_data(sqe, read);
	}
	submitted = io_uring_submit(&gatherer->ring);
	await(&gatherer->ring, submitted);
	/* The rest would go with the next ones, into buffers that are gone. */
	if (submitted != (int)count)
		retire(gatherer);
}
