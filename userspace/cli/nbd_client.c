// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/nbd_client.h"
#include "front/nbd/parts.h"

#define SOCKET_BUFFER MiB
#define SEND_PARTS 128
/* Short replies are taken many at a time, and copied from here. */
#define INPUT_BYTES (32 * KiB)

struct nbd_client {
	int fd; /* -1 once the connection has ended */
	struct nbd_offer offer;
	u64 cookies;
	struct list unsent, unanswered;
	size_t sent; /* of the first that is unsent */
	struct nbd_call question;
	int answer;

	/* The reply that is arriving: first its head, then a read's data. */
	struct nbd_wire_simple_reply head;
	struct nbd_call *reading;
	struct iovec missing;
	u8 input[INPUT_BYTES];
};

int nbd_client_explain(int err, struct error *error)
{
	if (err == -EPERM)
		return fail(
			error, err,
			"another client holds the image's lock: 'urbd status' names it");
	if (err == -EROFS)
		return fail(
			error, err,
			"the image is read-only: write to a clone or a copy of it");
	if (err == -ENOSPC)
		return fail(error, err,
			    "no space: the store is full, or the image shrank");
	if (err == -ENOTCONN)
		return fail(error, err, "the daemon closed the connection");
	return fail(error, err, "a request failed: %s", strerror(-err));
}

static void hang_up(struct nbd_client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	client->fd = -1;
}

void nbd_client_queue(struct nbd_client *client, struct nbd_call *call)
{
	call->wire = (struct nbd_wire_request){
		.magic = cpu_to_be32(NBD_REQUEST_MAGIC),
		.type = cpu_to_be16(call->type),
		.cookie = cpu_to_be64(client->cookies++),
		.offset = cpu_to_be64(call->offset),
		.length = cpu_to_be32(call->length),
	};
	list_add_tail(&client->unsent, &call->link);
}

static struct slice payload(const struct nbd_call *call)
{
	return (struct slice){ call->data,
			       call->type == NBD_CMD_WRITE ? call->length : 0 };
}

static void note_sent(struct nbd_client *client, size_t bytes)
{
	struct nbd_call *call, *next;

	client->sent += bytes;
	list_for_each_entry_safe(call, next, &client->unsent, link) {
		const size_t len = sizeof(call->wire) + payload(call).len;

		if (client->sent < len)
			break;
		client->sent -= len;
		list_del(&call->link);
		list_add_tail(&client->unanswered, &call->link);
	}
}

/* This and receive() give whether they got anywhere. */
static bool send_queued(struct nbd_client *client)
{
	struct iovec parts[SEND_PARTS], *end = parts;
	struct msghdr message = { .msg_iov = parts };
	size_t skip = client->sent;
	const struct nbd_call *call;
	ssize_t sent;

	list_for_each_entry(call, &client->unsent, link) {
		const struct slice wire = { &call->wire, sizeof(call->wire) };

		if (end + 2 > parts + SEND_PARTS)
			break;
		end = add_part(end, wire, &skip);
		end = add_part(end, payload(call), &skip);
	}
	message.msg_iovlen = end - parts;
	if (!message.msg_iovlen)
		return false;
	sent = sendmsg(client->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent > 0)
		note_sent(client, sent);
	else if (errno != EAGAIN)
		hang_up(client);
	return sent > 0;
}

static void expect_head(struct nbd_client *client)
{
	client->reading = NULL;
	client->missing = (struct iovec){ &client->head, sizeof(client->head) };
}

/* The daemon takes requests in order and few at a time, so this is short. */
static struct nbd_call *find_answered(struct nbd_client *client)
{
	struct nbd_call *call;

	if (be32_to_cpu(client->head.magic) != NBD_SIMPLE_REPLY_MAGIC)
		return NULL;
	list_for_each_entry(call, &client->unanswered, link) {
		if (call->wire.cookie == client->head.cookie)
			break;
	}
	return call;
}

static int head_error(const struct nbd_client *client)
{
	switch (be32_to_cpu(client->head.error)) {
	case 0:
		return 0;
	case NBD_EPERM:
		return client->offer.read_only ? -EROFS : -EPERM;
	case NBD_EINVAL:
		return -EINVAL;
	case NBD_ENOSPC:
		return -ENOSPC;
	default:
		return -EIO;
	}
}

/* After @len more of the missing bytes have been filled. */
static void note_received(struct nbd_client *client, size_t len)
{
	struct nbd_call *call;

	client->missing.iov_base = (u8 *)client->missing.iov_base + len;
	client->missing.iov_len -= len;
	if (client->missing.iov_len)
		return;
	call = client->reading ?: find_answered(client);
	if (!call) {
		hang_up(client);
	} else if (call->type == NBD_CMD_READ && !client->head.error &&
		   !client->reading) {
		client->reading = call;
		client->missing = (struct iovec){ call->data, call->length };
	} else {
		expect_head(client);
		list_del(&call->link);
		call->done(call, head_error(client));
	}
}

static bool receive(struct nbd_client *client)
{
	struct iovec parts[] = { client->missing,
				 { client->input, INPUT_BYTES } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts) };
	const ssize_t got = recvmsg(client->fd, &message, MSG_DONTWAIT);
	size_t direct;

	if (got <= 0) {
		if (!got || errno != EAGAIN)
			hang_up(client);
		return false;
	}
	direct = MIN((size_t)got, parts[0].iov_len);
	note_received(client, direct);
	for (size_t at = 0, len; at < got - direct && client->fd >= 0;
	     at += len) {
		len = MIN(got - direct - at, client->missing.iov_len);
		memcpy(client->missing.iov_base, client->input + at, len);
		note_received(client, len);
	}
	return true;
}

static bool fail_all(struct list *calls)
{
	const bool any = !list_empty(calls);
	struct nbd_call *call;

	while ((call = list_pop(calls, struct nbd_call, link)))
		call->done(call, -ENOTCONN);
	return any;
}

/* Replies first, since they may tell why the daemon takes no more. */
static bool make_progress(struct nbd_client *client)
{
	bool moved = client->fd >= 0 && receive(client);

	moved |= client->fd >= 0 && send_queued(client);
	moved |= client->fd < 0 && fail_all(&client->unanswered);
	moved |= client->fd < 0 && fail_all(&client->unsent);
	return moved;
}

bool nbd_client_tend(struct nbd_client *client, int other_fd, int timeout)
{
	struct pollfd fds[] = { { .events = POLLIN },
				{ .fd = other_fd, .events = POLLIN } };

	if (make_progress(client))
		return false;
	fds[0].fd = client->fd;
	if (!list_empty(&client->unsent))
		fds[0].events |= POLLOUT;
	return poll(fds, ARRAY_SIZE(fds), timeout) > 0 && fds[1].revents;
}

static void answered(struct nbd_call *call, int err)
{
	container_of(call, struct nbd_client, question)->answer = err;
}

int nbd_client_ask(struct nbd_client *client, struct nbd_call call,
		   struct error *error)
{
	client->question = call;
	client->question.done = answered;
	client->answer = -EINPROGRESS;
	nbd_client_queue(client, &client->question);
	while (client->answer == -EINPROGRESS)
		nbd_client_tend(client, -1, -1);
	return client->answer ? nbd_client_explain(client->answer, error) : 0;
}

u64 nbd_client_size(const struct nbd_client *client)
{
	return client->offer.size;
}

struct nbd_client *nbd_client_new(int fd, struct nbd_offer offer)
{
	struct nbd_client *client = xzalloc(sizeof(*client));
	const int bytes = SOCKET_BUFFER;

	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
	client->fd = fd;
	client->offer = offer;
	list_init(&client->unsent);
	list_init(&client->unanswered);
	expect_head(client);
	return client;
}

int nbd_client_open(const char *spec, struct nbd_client **out,
		    struct error *error)
{
	struct nbd_offer offer = { 0 };
	const int fd = nbd_greet(spec, &offer, error);

	if (fd < 0)
		return fd;
	*out = nbd_client_new(fd, offer);
	return 0;
}

/* The daemon closes its end only once it has let go of the image. */
static void await_release(struct nbd_client *client)
{
	if (client->fd < 0 || shutdown(client->fd, SHUT_WR))
		return;
	while (recv(client->fd, client->input, 1, 0) < 0 && errno == EINTR)
		continue;
}

void nbd_client_close(struct nbd_client *client)
{
	if (!client)
		return;
	if (list_empty(&client->unsent) && list_empty(&client->unanswered))
		await_release(client);
	hang_up(client);
	free(client);
}
