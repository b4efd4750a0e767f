// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mempool.h"
#include "front/nbd/channel.h"
#include "store/io.h"

/*
 * After a receive that got all it asked for, more is likely to be there. Taking
 * it in the same turn makes longer batches for the store, and this bounds how
 * long other clients wait for that.
 */
#define EAGER_BYTES (256 * KiB)
/* What a system call counts for, however little it brings. */
#define CALL_BYTES KiB
/*
 * While a client keeps reading, one send could go on for milliseconds. Its next
 * requests would then reach the disk all at once, and their replies likewise,
 * so that disk and socket took turns. This keeps both busy.
 */
#define MAX_SEND (IO_MAX_BYTES + BLOCK_BYTES)
#define OUTPUT_RETRY (10 * MSEC)

/* Takes from the socket as much of what was peeked at as is wanted. */
static ssize_t take_wanted(struct channel *channel, size_t peeked)
{
	const struct slice seen = { channel->buffer, channel->end + peeked };
	const size_t wanted = MIN(channel->wanted(seen), seen.len);

	return recv(channel->fd, channel->buffer + channel->end,
		    wanted - channel->end, MSG_DONTWAIT);
}

static void take_input(struct channel *channel, size_t got)
{
	struct iovec *target = channel->target;
	const ssize_t taken =
		channel->wanted ? take_wanted(channel, got) : (ssize_t)got;
	size_t len = MAX(taken, 0);

	channel->ended |= !len;
	channel->moved += len;
	channel->eager -= MIN(channel->eager, len + CALL_BYTES);
	if (len == got &&
	    len < channel->parts[0].iov_len + channel->parts[1].iov_len)
		channel->eager = 0;
	if (target) {
		const size_t part = MIN(len, target->iov_len);

		target->iov_base = (u8 *)target->iov_base + part;
		target->iov_len -= part;
		len -= part;
	}
	channel->end += len;
}

static void received(struct loop_op *op, int result)
{
	struct channel *channel = container_of(op, struct channel, receive_op);

	channel->receiving = false;
	channel->eager = EAGER_BYTES;
	if (result > 0)
		take_input(channel, result);
	else if (result != -EINTR && result != -EAGAIN)
		channel->ended = true;
	channel->advance->run(channel->advance);
}

static void compact(struct channel *channel)
{
	const struct slice input = channel_input(channel);

	memmove(channel->buffer, input.data, input.len);
	channel->start = 0;
	channel->end = input.len;
}

static bool receive_now(struct channel *channel, int flags)
{
	const struct iovec *input = &channel->parts[1];
	ssize_t len;

	if (channel->eager <= channel->parts[0].iov_len)
		return false;
	flags |= MSG_DONTWAIT;
	if (channel->target)
		len = recvmsg(channel->fd, &channel->message, flags);
	else
		len = recv(channel->fd, input->iov_base, input->iov_len, flags);
	if (len > 0)
		take_input(channel, len);
	return len > 0;
}

/* Fills @target, which may be NULL, and then adds up to @most to the input. */
static bool receive(struct channel *channel, struct iovec *target, size_t most,
		    size_t (*wanted)(struct slice input))
{
	const int flags = wanted ? MSG_PEEK : 0;
	struct iovec *input = &channel->parts[1];
	struct io_uring_sqe *sqe;

	compact(channel);
	channel->target = target;
	channel->wanted = wanted;
	channel->parts[0] = target ? *target : (struct iovec){ 0 };
	*input = (struct iovec){ channel->buffer + channel->end,
				 MIN(most, CHANNEL_BUFFER - channel->end) };
	channel->message = (struct msghdr){
		.msg_iov = channel->parts,
		.msg_iovlen = ARRAY_SIZE(channel->parts),
	};
	if (receive_now(channel, flags))
		return true;
	channel->receiving = true;
	sqe = loop_sqe(channel->loop, &channel->receive_op);
	if (target)
		io_uring_prep_recvmsg(sqe, channel->fd, &channel->message, 0);
	else
		io_uring_prep_recv(sqe, channel->fd, input->iov_base,
				   input->iov_len, flags);
	return false;
}

bool channel_receive(struct channel *channel, size_t most)
{
	return receive(channel, NULL, most, NULL);
}

bool channel_receive_wanted(struct channel *channel, size_t most,
			    size_t (*wanted)(struct slice input))
{
	return receive(channel, NULL, most, wanted);
}

bool channel_receive_into(struct channel *channel, struct iovec *target,
			  size_t beyond)
{
	assert(channel->start == channel->end);
	return receive(channel, target, beyond, NULL);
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
	/*
	 * The kernel doubles it. Without privilege net.core.wmem_max caps it.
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
	mempool_watch(MEMPOOL_nbd_buffers, channel->buffer, CHANNEL_BUFFER);
}

void channel_close(struct channel *channel)
{
	assert(!channel->receiving && !channel->full);
	close(channel->fd);
	mempool_free(channel->buffer);
}
