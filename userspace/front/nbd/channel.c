// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "front/nbd/channel.h"
#include "store/io.h"

/*
 * After a receive that filled the buffer, more is likely to be there. Taking it
 * in the same turn makes longer batches for the store, and this bounds how long
 * other clients wait for that.
 */
#define EAGER_RECEIVES 7
/*
 * While a client keeps reading, one send could go on for milliseconds. Its next
 * requests would then reach the disk all at once, and their replies likewise,
 * so that disk and socket took turns. This keeps both busy.
 */
#define MAX_SEND (IO_MAX_BYTES + BLOCK_BYTES)
#define OUTPUT_RETRY (10 * MSEC)

static void take_input(struct channel *channel, size_t len)
{
	struct iovec *target = channel->target;

	channel->moved += len;
	if (target) {
		const size_t part = MIN(len, target->iov_len);

		target->iov_base = (u8 *)target->iov_base + part;
		target->iov_len -= part;
		len -= part;
	}
	channel->end += len;
	if (channel->end < CHANNEL_BUFFER)
		channel->eager = 0;
}

static void received(struct loop_op *op, int result)
{
	struct channel *channel = container_of(op, struct channel, receive_op);

	channel->receiving = false;
	channel->eager = EAGER_RECEIVES;
	if (result > 0)
		take_input(channel, result);
	else if (result != -EINTR && result != -EAGAIN)
		channel->ended = true;
	channel->target = NULL;
	channel->advance->run(channel->advance);
}

static void compact(struct channel *channel)
{
	const struct slice input = channel_input(channel);

	memmove(channel->buffer, input.data, input.len);
	channel->start = 0;
	channel->end = input.len;
}

static bool receive_now(struct channel *channel)
{
	const ssize_t len = recv(channel->fd, channel->buffer + channel->end,
				 CHANNEL_BUFFER - channel->end, MSG_DONTWAIT);

	if (len <= 0)
		return false;
	channel->eager--;
	take_input(channel, len);
	return true;
}

bool channel_receive(struct channel *channel)
{
	compact(channel);
	if (channel->eager && receive_now(channel))
		return true;
	channel->receiving = true;
	io_uring_prep_recv(loop_sqe(channel->loop, &channel->receive_op),
			   channel->fd, channel->buffer + channel->end,
			   CHANNEL_BUFFER - channel->end, 0);
	return false;
}

void channel_receive_into(struct channel *channel, struct iovec *target,
			  size_t beyond)
{
	assert(channel->start == channel->end);
	compact(channel);
	channel->target = target;
	channel->parts[0] = *target;
	channel->parts[1] = (struct iovec){ channel->buffer, beyond };
	channel->message = (struct msghdr){
		.msg_iov = channel->parts,
		.msg_iovlen = ARRAY_SIZE(channel->parts),
	};
	channel->receiving = true;
	io_uring_prep_recvmsg(loop_sqe(channel->loop, &channel->receive_op),
			      channel->fd, &channel->message, 0);
}

static void try_output(struct timer *timer)
{
	struct channel *channel = container_of(timer, struct channel, retry);

	channel->full = false;
	channel->advance->run(channel->advance);
}

/* Once input is shut down, the ring ends every poll at once, room or not. */
static void got_room(struct loop_op *op, int result)
{
	struct channel *channel = container_of(op, struct channel, room_op);

	if (result > 0 && result & (POLLOUT | POLLHUP))
		try_output(&channel->retry);
	else
		sched_timer(loop_sched(channel->loop), &channel->retry,
			    OUTPUT_RETRY);
}

size_t channel_send(struct channel *channel, struct iovec *parts, u32 count)
{
	struct msghdr message = { .msg_iov = parts };
	size_t total = 0;
	ssize_t sent;

	for (u32 i = 0; i < count; i++) {
		const size_t room = MAX_SEND - MIN(total, MAX_SEND);

		total += parts[i].iov_len;
		parts[i].iov_len = MIN(parts[i].iov_len, room);
		message.msg_iovlen += room > 0;
	}
	if (channel->broken)
		return total;
	sent = sendmsg(channel->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN) {
		channel_break(channel);
		return total;
	}
	sent = MAX(sent, 0);
	channel->moved += sent;
	if ((size_t)sent < total) {
		channel->full = true;
		io_uring_prep_poll_add(
			loop_sqe(channel->loop, &channel->room_op), channel->fd,
			POLLOUT);
	}
	return sent;
}

void channel_widen(struct channel *channel)
{
	/* The kernel doubles it. Without privilege net.core.wmem_max caps it.
	 */
	const int bytes = IO_MAX_BYTES;

	if (setsockopt(channel->fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes,
		       sizeof(bytes)))
		setsockopt(channel->fd, SOL_SOCKET, SO_SNDBUF, &bytes,
			   sizeof(bytes));
}

void channel_drain(struct channel *channel)
{
	shutdown(channel->fd, SHUT_RD);
}

void channel_break(struct channel *channel)
{
	channel->broken = true;
	shutdown(channel->fd, SHUT_RDWR);
}

bool channel_hung_up(const struct channel *channel)
{
	struct pollfd check = { .fd = channel->fd };

	return poll(&check, 1, 0) == 1 && check.revents & POLLHUP;
}

void channel_open(struct channel *channel, struct loop *loop, int fd,
		  struct task *advance)
{
	*channel = (struct channel){
		.loop = loop,
		.advance = advance,
		.fd = fd,
		.receive_op.done = received,
		.room_op.done = got_room,
		.retry.fire = try_output,
		.buffer = xreallocarray(NULL, CHANNEL_BUFFER, 1),
	};
}

void channel_close(struct channel *channel)
{
	assert(!channel->receiving && !channel->full);
	close(channel->fd);
	free(channel->buffer);
}
