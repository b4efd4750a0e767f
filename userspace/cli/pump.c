// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "remote/lazy_libnbd.h"
#include "cli/nbd_client.h"
#include "cli/pump.h"

#define ARENA_BYTES (16 * PUMP_CHUNK)
#define MAX_REQUESTS 128
/* NBD's lengths have 32 bits. */
#define MAX_ZEROS (2 * GiB)

struct request {
	struct pump *pump;
	u64 offset;
	u64 length;
	u8 *data;
	u64 reserved; /* the pump's, when this was queued */
	bool done;
	int err;
};

/* Requests are queued, issued and retired in order, and counted at each. */
struct pump {
	struct nbd_handle *nbd;
	struct taker *taker;
	struct error *error;
	pthread_t thread;
	int doorbell;

	/* The caller's. The arena is a ring; places in it count up forever. */
	u8 *arena;
	u64 reserved, reserved_end;
	u64 retired;
	u64 written_end;

	/* The thread's. */
	u64 issued;

	/* Guards the rest. Never call libnbd with it. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	u64 queued;
	bool sleeping;
	bool stopping;
	struct request requests[MAX_REQUESTS];
};

static struct request *request_at(struct pump *pump, u64 count)
{
	return &pump->requests[count % MAX_REQUESTS];
}

static void finish(struct request *request, int err)
{
	struct pump *pump = request->pump;

	pthread_mutex_lock(&pump->lock);
	request->err = err;
	request->done = true;
	pthread_mutex_unlock(&pump->lock);
	pthread_cond_signal(&pump->progress);
}

/* Gives 1 to have libnbd forget the request. */
/* NOLINTNEXTLINE(readability-non-const-parameter): libnbd sets the type. */
static int completed(void *request, int *err)
{
	finish(request, -*err);
	return 1;
}

static void issue(struct pump *pump, struct request *request)
{
	const nbd_completion_callback done = { .callback = completed,
					       .user_data = request };
	const u64 offset = request->offset, length = request->length;
	u8 *data = request->data;
	s64 cookie = 0;

	if (pump->taker && data)
		cookie =
			nbd_aio_pread(pump->nbd, data, length, offset, done, 0);
	else if (data)
		cookie = nbd_aio_pwrite(pump->nbd, data, length, offset, done,
					0);
	else if (!pump->taker)
		cookie = nbd_aio_zero(pump->nbd, length, offset, done, 0);
	if (cookie <= 0)
		finish(request, cookie ? -ENOTCONN : 0);
}

/* A failure here ends the connection, and libnbd then fails each request. */
static void tend_socket(struct pump *pump, bool may_sleep)
{
	const unsigned int wants = nbd_aio_get_direction(pump->nbd);
	struct pollfd fds[] = {
		{ .fd = wants ? nbd_aio_get_fd(pump->nbd) : -1,
		  .events = POLLIN },
		{ .fd = pump->doorbell, .events = POLLIN },
	};
	eventfd_t rings;

	if (wants & LIBNBD_AIO_DIRECTION_WRITE)
		fds[0].events |= POLLOUT;
	poll(fds, ARRAY_SIZE(fds), may_sleep ? -1 : 0);
	if (fds[1].revents)
		eventfd_read(pump->doorbell, &rings);
	if (fds[0].revents & ~POLLOUT && wants & LIBNBD_AIO_DIRECTION_READ)
		nbd_aio_notify_read(pump->nbd);
	else if (fds[0].revents)
		nbd_aio_notify_write(pump->nbd);
}

static void *run(void *arg)
{
	struct pump *pump = arg;

	for (;;) {
		bool stopping, idle;
		u64 queued;

		pthread_mutex_lock(&pump->lock);
		stopping = pump->stopping;
		queued = pump->queued;
		idle = pump->sleeping = pump->issued == queued;
		pthread_mutex_unlock(&pump->lock);
		if (stopping)
			return NULL;
		while (pump->issued < queued)
			issue(pump, request_at(pump, pump->issued++));
		tend_socket(pump, idle);
	}
}

static void unlock_and_wake(struct pump *pump)
{
	const bool ring = pump->sleeping;

	pump->sleeping = false;
	pthread_mutex_unlock(&pump->lock);
	if (ring)
		eventfd_write(pump->doorbell, 1);
}

static int explain(struct pump *pump, const struct request *request)
{
	if (request->err != -EIO)
		return nbd_client_explain(request->err, pump->error);
	return fail(
		pump->error, -EIO,
		"cannot %s the image's %llu bytes at offset %llu: see 'urbd health' and 'urbd scrub'",
		pump->taker ? "read" : "write", request->length,
		request->offset);
}

static int retire(struct pump *pump)
{
	const struct request *request = request_at(pump, pump->retired++);

	pthread_mutex_lock(&pump->lock);
	while (!request->done)
		pthread_cond_wait(&pump->progress, &pump->lock);
	pthread_mutex_unlock(&pump->lock);
	if (request->err)
		return explain(pump, request);
	if (!pump->taker)
		return 0;
	return pump->taker->take(pump->taker, request->offset, request->length,
				 request->data);
}

static int queue(struct pump *pump, u64 offset, u64 length, void *data)
{
	const bool full = pump->queued - pump->retired == MAX_REQUESTS;
	const int err = full ? retire(pump) : 0;

	if (err)
		return err;
	pthread_mutex_lock(&pump->lock);
	*request_at(pump, pump->queued++) = (struct request){
		.pump = pump,
		.offset = offset,
		.length = length,
		.data = data,
		.reserved = pump->reserved,
	};
	unlock_and_wake(pump);
	return 0;
}

static bool arena_is_full(struct pump *pump)
{
	return pump->retired < pump->queued &&
	       pump->reserved_end - request_at(pump, pump->retired)->reserved >
		       ARENA_BYTES;
}

int pump_reserve(struct pump *pump, size_t len, u8 **buffer)
{
	int err = 0;

	assert(len <= PUMP_CHUNK);
	pump->reserved = ROUND_UP(pump->reserved_end, BLOCK_BYTES);
	if (pump->reserved % ARENA_BYTES + len > ARENA_BYTES)
		pump->reserved = ROUND_UP(pump->reserved, ARENA_BYTES);
	pump->reserved_end = pump->reserved + len;
	*buffer = pump->arena + pump->reserved % ARENA_BYTES;
	while (!err && arena_is_full(pump))
		err = retire(pump);
	return err;
}

int pump_read(struct pump *pump, u64 offset, u64 length, bool zeros)
{
	const u64 end = offset + length;
	int err = 0;

	if (zeros)
		return queue(pump, offset, length, NULL);
	for (; !err && offset < end; offset += length) {
		u8 *buffer;

		length = MIN(end - offset, PUMP_CHUNK - offset % PUMP_CHUNK);
		err = pump_reserve(pump, length, &buffer);
		err = err ?: queue(pump, offset, length, buffer);
	}
	return err;
}

int pump_write(struct pump *pump, u64 offset, u64 length, u8 *data)
{
	const u64 end = offset + length;
	int err = offset < pump->written_end ? pump_drain(pump) : 0;

	pump->written_end = end;
	if (data)
		return err ?: queue(pump, offset, length, data);
	for (; !err && offset < end; offset += length) {
		length = MIN(end - offset, MAX_ZEROS - offset % MAX_ZEROS);
		err = queue(pump, offset, length, NULL);
	}
	return err;
}

int pump_drain(struct pump *pump)
{
	int err = 0;

	while (!err && pump->retired < pump->queued)
		err = retire(pump);
	return err;
}

static int start_thread(struct pump *pump)
{
	int err;

	pump->doorbell = eventfd(0, EFD_CLOEXEC);
	err = pump->doorbell < 0 ?
		      errno :
		      pthread_create(&pump->thread, NULL, run, pump);
	if (!err)
		return 0;
	if (pump->doorbell >= 0)
		close(pump->doorbell);
	return fail(pump->error, -err, "cannot start a thread: %s",
		    strerror(err));
}

int pump_open(const char *export, struct taker *taker, struct error *error,
	      struct pump **out)
{
	struct pump *pump = xzalloc(sizeof(*pump));
	int err = nbd_client_open(export, &pump->nbd, error);

	if (err)
		goto free_pump;
	/* A stage is resized while it is open. */
	nbd_set_strict_mode(pump->nbd, nbd_get_strict_mode(pump->nbd) &
					       ~LIBNBD_STRICT_BOUNDS);
	pump->taker = taker;
	pump->error = error;
	pthread_mutex_init(&pump->lock, NULL);
	pthread_cond_init(&pump->progress, NULL);
	err = start_thread(pump);
	if (err)
		goto close_nbd;
	pump->arena = xalloc_blocks(ARENA_BYTES / BLOCK_BYTES);
	*out = pump;
	return 0;

close_nbd:
	nbd_close(pump->nbd);
free_pump:
	free(pump);
	return err;
}

void pump_close(struct pump *pump)
{
	pthread_mutex_lock(&pump->lock);
	pump->stopping = true;
	unlock_and_wake(pump);
	pthread_join(pump->thread, NULL);
	if (pump->retired == pump->queued)
		nbd_shutdown(pump->nbd, 0);
	nbd_close(pump->nbd);
	close(pump->doorbell);
	free(pump->arena);
	free(pump);
}
