// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/nbd_client.h"
#include "cli/pump.h"

#define ARENA_BYTES (16 * PUMP_CHUNK)
#define MAX_REQUESTS 256
/* Short requests gather before the thread is woken for them. */
#define WAKE_REQUESTS 32
#define WAKE_BYTES (128 * KiB)
/* NBD's lengths have 32 bits. */
#define MAX_ZEROS (2 * GiB)

struct request {
	struct nbd_call call; /* the thread's */
	u64 offset;
	u64 length;
	u8 *data;
	u64 reserved; /* the pump's, when this was queued */
	int err; /* -EINPROGRESS until it is done */
};

/*
 * Requests are queued, released to the thread, issued, completed and retired in
 * order, and counted at each.
 */
struct pump {
	struct nbd_client *nbd;
	struct taker *taker;
	struct error *error;
	pthread_t thread;
	int doorbell;

	/* The caller's. The arena is a ring; places in it count up forever. */
	u8 *arena;
	u64 reserved, reserved_end;
	u64 queued, retired;
	u64 unreleased_bytes;
	u64 written_end;

	/* The thread's. */
	u64 issued;

	/* Guards the rest. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	u64 released, completed;
	bool sleeping;
	bool stopping;

	/* Each is the thread's from its release to its completion. */
	struct request requests[MAX_REQUESTS];
};

static struct request *request_at(struct pump *pump, u64 count)
{
	return &pump->requests[count % MAX_REQUESTS];
}

static void answered(struct nbd_call *call, int err)
{
	container_of(call, struct request, call)->err = err;
}

static void issue(struct pump *pump, struct request *request)
{
	const u16 writing =
		request->data ? NBD_CMD_WRITE : NBD_CMD_WRITE_ZEROES;

	if (pump->taker && !request->data) {
		request->err = 0;
		return;
	}
	request->call = (struct nbd_call){
		.type = pump->taker ? NBD_CMD_READ : writing,
		.length = request->length,
		.offset = request->offset,
		.data = request->data,
		.done = answered,
	};
	nbd_client_queue(pump->nbd, &request->call);
}

/* Under the lock. Gives whether there were any. */
static bool count_completed(struct pump *pump)
{
	const u64 before = pump->completed;

	while (pump->completed < pump->issued &&
	       request_at(pump, pump->completed)->err != -EINPROGRESS)
		pump->completed++;
	return pump->completed > before;
}

static void *run(void *arg)
{
	struct pump *pump = arg;

	for (;;) {
		bool stopping, idle, news;
		eventfd_t rings;
		u64 released;

		pthread_mutex_lock(&pump->lock);
		news = count_completed(pump);
		stopping = pump->stopping;
		released = pump->released;
		idle = pump->sleeping = pump->issued == released;
		pthread_mutex_unlock(&pump->lock);
		if (news)
			pthread_cond_signal(&pump->progress);
		if (stopping)
			return NULL;
		while (pump->issued < released)
			issue(pump, request_at(pump, pump->issued++));
		if (nbd_client_tend(pump->nbd, pump->doorbell, idle ? -1 : 0))
			eventfd_read(pump->doorbell, &rings);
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

static void release(struct pump *pump)
{
	pump->unreleased_bytes = 0;
	pthread_mutex_lock(&pump->lock);
	pump->released = pump->queued;
	unlock_and_wake(pump);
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

	if (pump->released < pump->retired)
		release(pump);
	pthread_mutex_lock(&pump->lock);
	while (pump->completed < pump->retired)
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
	*request_at(pump, pump->queued++) = (struct request){
		.offset = offset,
		.length = length,
		.data = data,
		.reserved = pump->reserved,
		.err = -EINPROGRESS,
	};
	pump->unreleased_bytes += length;
	if (pump->queued - pump->released >= WAKE_REQUESTS ||
	    pump->unreleased_bytes >= WAKE_BYTES)
		release(pump);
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
	nbd_client_close(pump->nbd);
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
	nbd_client_close(pump->nbd);
	close(pump->doorbell);
	free(pump->arena);
	free(pump);
}
