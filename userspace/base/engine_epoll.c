// SPDX-License-Identifier: GPL-2.0
/*
 * Carries out io_uring's entries without io_uring, so that callers are written
 * once. Each is tried without blocking, and again when epoll says it may work.
 */
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/engine.h"
#include "base/loop.h"

#define MAX_EVENTS 64

struct operation {
	struct list link;
	struct operation *next; /* that waits for the same descriptor */
	int result;
	struct io_uring_sqe sqe;
};

struct epoll_engine {
	struct engine engine;
	int fd;
	struct list queued, waiting, ended, spare;
	struct operation **waiters; /* by descriptor, the earliest first */
	size_t nr_fds;
};

static struct epoll_engine *to_epoll(struct engine *engine)
{
	return container_of(engine, struct epoll_engine, engine);
}

static u32 awaited_events(const struct io_uring_sqe *sqe)
{
	if (sqe->opcode == IORING_OP_POLL_ADD)
		return sqe->poll_events;
	return sqe->opcode == IORING_OP_SEND ? POLLOUT : POLLIN;
}

/* Gives the events that have come, or fails with EAGAIN. */
static int ready_events(const struct io_uring_sqe *sqe)
{
	struct pollfd check = { sqe->fd, (short)awaited_events(sqe), 0 };

	if (poll(&check, 1, 0) == 1)
		return check.revents;
	errno = EAGAIN;
	return -1;
}

/* The descriptors block, so a call with no flag against that polls first. */
static ssize_t system_call(const struct io_uring_sqe *sqe)
{
	const int flags = (int)sqe->msg_flags | MSG_DONTWAIT;
	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	void *const address = (void *)(uintptr_t)sqe->addr;
	void *const second = (void *)(uintptr_t)sqe->addr2;
	/* NOLINTEND(performance-no-int-to-ptr) */

	switch (sqe->opcode) {
	case IORING_OP_NOP:
		return 0;
	case IORING_OP_POLL_ADD:
		return ready_events(sqe);
	case IORING_OP_RECV:
		return recv(sqe->fd, address, sqe->len, flags);
	case IORING_OP_RECVMSG:
		return recvmsg(sqe->fd, address, flags);
	case IORING_OP_SEND:
		return send(sqe->fd, address, sqe->len, flags | MSG_NOSIGNAL);
	case IORING_OP_READ:
		if (ready_events(sqe) < 0)
			return -1;
		return read(sqe->fd, address, sqe->len);
	case IORING_OP_ACCEPT:
		if (ready_events(sqe) < 0)
			return -1;
		return accept4(sqe->fd, (struct sockaddr *)address, second,
			       (int)sqe->accept_flags);
	default:
		report(REPORT_ERROR, "epoll cannot do io_uring's operation %u",
		       sqe->opcode);
		abort();
	}
}

static void end(struct epoll_engine *epoll, struct operation *op, int result)
{
	op->result = result;
	list_del(&op->link);
	list_add_tail(&epoll->ended, &op->link);
}

/* Gives whether it has ended. */
static bool attempt(struct epoll_engine *epoll, struct operation *op)
{
	const ssize_t result = system_call(&op->sqe);

	if (result < 0 && errno == EAGAIN)
		return false;
	end(epoll, op, result < 0 ? -errno : (int)result);
	return true;
}

/*
 * Each event disarms the descriptor, so one that nobody waits for is silent and
 * may be closed without a word.
 */
static void arm(struct epoll_engine *epoll, int fd)
{
	struct epoll_event event = { .events = EPOLLONESHOT, .data.fd = fd };
	struct operation *op;

	for (op = epoll->waiters[fd]; op; op = op->next)
		event.events |= awaited_events(&op->sqe);
	if (!epoll->waiters[fd] ||
	    !epoll_ctl(epoll->fd, EPOLL_CTL_MOD, fd, &event) ||
	    !epoll_ctl(epoll->fd, EPOLL_CTL_ADD, fd, &event))
		return;
	for (op = epoll->waiters[fd]; op; op = op->next)
		end(epoll, op, -errno);
	epoll->waiters[fd] = NULL;
}

/* The pointer to @op among the waiters for @fd, or with NULL their end. */
static struct operation **place_of(struct epoll_engine *epoll, int fd,
				   const struct operation *op)
{
	struct operation **place = &epoll->waiters[fd];

	while (*place != op)
		place = &(*place)->next;
	return place;
}

static void start_waiting(struct epoll_engine *epoll, struct operation *op)
{
	const int fd = op->sqe.fd;

	if ((size_t)fd >= epoll->nr_fds) {
		const size_t count = 2 * (size_t)fd + 1;

		epoll->waiters = xreallocarray(epoll->waiters, count,
					       sizeof(struct operation *));
		while (epoll->nr_fds < count)
			epoll->waiters[epoll->nr_fds++] = NULL;
	}
	list_del(&op->link);
	list_add_tail(&epoll->waiting, &op->link);
	op->next = NULL;
	*place_of(epoll, fd, NULL) = op;
	arm(epoll, fd);
}

static int cancel(struct epoll_engine *epoll, u64 user_data)
{
	struct operation *op;

	list_for_each_entry(op, &epoll->waiting, link) {
		if (op->sqe.user_data != user_data)
			continue;
		*place_of(epoll, op->sqe.fd, op) = op->next;
		end(epoll, op, -ECANCELED);
		return 0;
	}
	return -ENOENT;
}

static void retry_waiters(struct epoll_engine *epoll, int fd)
{
	struct operation **place = &epoll->waiters[fd];

	while (*place) {
		if (attempt(epoll, *place))
			*place = (*place)->next;
		else
			place = &(*place)->next;
	}
	arm(epoll, fd);
}

static void collect(struct epoll_engine *epoll, int milliseconds)
{
	struct epoll_event events[MAX_EVENTS];
	const int count =
		epoll_wait(epoll->fd, events, MAX_EVENTS,
			   list_empty(&epoll->ended) ? milliseconds : 0);

	for (int i = 0; i < count; i++)
		retry_waiters(epoll, events[i].data.fd);
}

static struct io_uring_sqe *epoll_next_sqe(struct engine *engine)
{
	struct epoll_engine *epoll = to_epoll(engine);
	struct operation *op = list_pop(&epoll->spare, struct operation, link);

	if (!op)
		op = xzalloc(sizeof(*op));
	list_add_tail(&epoll->queued, &op->link);
	return &op->sqe;
}

static void epoll_submit(struct engine *engine)
{
	struct epoll_engine *epoll = to_epoll(engine);
	struct operation *op;

	while ((op = list_first(&epoll->queued, struct operation, link))) {
		if (op->sqe.opcode == IORING_OP_ASYNC_CANCEL)
			end(epoll, op, cancel(epoll, op->sqe.addr));
		else if (!attempt(epoll, op))
			start_waiting(epoll, op);
	}
}

static bool epoll_has_events(struct engine *engine, bool submit)
{
	if (submit)
		epoll_submit(engine);
	collect(to_epoll(engine), 0);
	return !list_empty(&to_epoll(engine)->ended);
}

static void epoll_sleep(struct engine *engine, u64 timeout)
{
	const u64 limit = MIN(timeout, INT_MAX * MSEC);

	epoll_submit(engine);
	collect(to_epoll(engine), (int)DIV_ROUND_UP(limit, MSEC));
}

static void epoll_dispatch(struct engine *engine)
{
	struct epoll_engine *epoll = to_epoll(engine);
	struct operation *ended;

	while ((ended = list_pop(&epoll->ended, struct operation, link))) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		struct loop_op *op = (void *)(uintptr_t)ended->sqe.user_data;

		list_add_tail(&epoll->spare, &ended->link);
		if (op)
			op->done(op, ended->result);
	}
}

static bool epoll_pin(struct engine *engine, u32 slot, struct iovec range)
{
	return false;
}

static void free_all(struct list *operations)
{
	struct operation *op;

	while ((op = list_pop(operations, struct operation, link)))
		free(op);
}

static void epoll_destroy(struct engine *engine)
{
	struct epoll_engine *epoll = to_epoll(engine);

	free_all(&epoll->queued);
	free_all(&epoll->waiting);
	free_all(&epoll->ended);
	free_all(&epoll->spare);
	free(epoll->waiters);
	close(epoll->fd);
	free(epoll);
}

static const struct engine_ops epoll_ops = {
	.next_sqe = epoll_next_sqe,
	.submit = epoll_submit,
	.has_events = epoll_has_events,
	.wait = epoll_sleep,
	.dispatch = epoll_dispatch,
	.pin = epoll_pin,
	.destroy = epoll_destroy,
};

int epoll_engine_create(struct engine **out)
{
	const int fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_engine *epoll;

	if (fd < 0)
		return -errno;
	epoll = xzalloc(sizeof(*epoll));
	epoll->engine.ops = &epoll_ops;
	epoll->fd = fd;
	list_init(&epoll->queued);
	list_init(&epoll->waiting);
	list_init(&epoll->ended);
	list_init(&epoll->spare);
	*out = &epoll->engine;
	return 0;
}
