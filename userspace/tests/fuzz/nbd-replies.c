// SPDX-License-Identifier: GPL-2.0
/*
 * The input is all that a server says to the command line's NBD client: once as
 * the handshake, and once as replies, in pieces whose length its first byte
 * gives. Each call ends exactly once, and touches no buffer but its own.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/nbd_client.h"
#include "cli/nbd_greet.h"

#define CALLS 8
/* A socket holds this much unread. */
#define LONGEST_INPUT (4 * KiB)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u32 unanswered;

static void done(struct nbd_call *call, int err)
{
	assert(err <= 0);
	unanswered--;
	free(call->data);
	free(call);
}

static void queue_calls(struct nbd_client *client)
{
	static const u16 types[] = { NBD_CMD_READ, NBD_CMD_WRITE, NBD_CMD_READ,
				     NBD_CMD_FLUSH };

	for (unanswered = 0; unanswered < CALLS; unanswered++) {
		struct nbd_call *call = xzalloc(sizeof(*call));

		call->type = types[unanswered % ARRAY_SIZE(types)];
		call->length = 1 + 5 * unanswered;
		call->data = xzalloc(call->length);
		call->done = done;
		nbd_client_queue(client, call);
	}
}

static void connect_ends(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		abort();
}

static void as_handshake(const u8 *data, size_t size)
{
	struct error error;
	struct nbd_offer offer;
	int ends[2];

	connect_ends(ends);
	send(ends[1], data, size, 0);
	shutdown(ends[1], SHUT_WR);
	nbd_shake_hands(ends[0], "image", &offer, &error);
	close(ends[0]);
	close(ends[1]);
}

static void as_replies(const u8 *data, size_t size, size_t step)
{
	struct nbd_client *client;
	int ends[2];

	connect_ends(ends);
	client = nbd_client_new(ends[0], (struct nbd_offer){ .size = MiB });
	queue_calls(client);
	nbd_client_tend(client, -1, 0);
	for (size_t at = 0; at < size; at += step) {
		send(ends[1], data + at, MIN(step, size - at),
		     MSG_NOSIGNAL | MSG_DONTWAIT);
		nbd_client_tend(client, -1, 0);
	}
	close(ends[1]);
	nbd_client_tend(client, -1, 0);
	assert(!unanswered);
	nbd_client_close(client);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (!size || size > LONGEST_INPUT)
		return 0;
	as_handshake(data + 1, size - 1);
	as_replies(data + 1, size - 1, 1 + data[0]);
	return 0;
}
