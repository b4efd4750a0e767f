/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A client's socket, which never blocks the loop. Only the I/O thread may call.
 *
 * Input waits in the ring. Output is a plain system call, since a Unix socket
 * takes it at once or is full: that saves a completion for each batch of
 * replies, and leaves no operation that refers to their buffers.
 */
#ifndef FRONT_NBD_CHANNEL_H
#define FRONT_NBD_CHANNEL_H

#include <sys/socket.h>

#include "base/loop.h"

#define CHANNEL_BUFFER (32 * KiB)

struct channel {
	bool receiving; /* until then, leave the input and any target alone */
	bool ended; /* no more input will come */
	bool full; /* waiting until the socket takes output again */
	bool broken; /* output goes nowhere */
	u64 moved; /* bytes, both ways */

	/* Private. */
	struct loop *loop;
	struct task *advance;
	int fd;
	struct loop_op receive_op;
	struct loop_op room_op;
	struct timer retry;
	struct msghdr message;
	struct iovec parts[2];
	struct iovec *target;
	size_t (*wanted)(struct slice input);
	size_t eager; /* bytes that may still skip the ring */
	u32 start, end; /* of the input in @buffer */
	u8 *buffer;
};

/* Takes over @fd. Runs @advance, from the loop, whenever a wait is over. */
void channel_open(struct channel *channel, struct loop *loop, int fd,
		  struct task *advance);
/* Neither receiving nor full. */
void channel_close(struct channel *channel);

static inline struct slice channel_input(const struct channel *channel)
{
	return (struct slice){ channel->buffer + channel->start,
			       channel->end - channel->start };
}

static inline void channel_consume(struct channel *channel, size_t len)
{
	channel->start += len;
}

/*
 * Adds up to @most bytes to the input, which is not full. This and the next two
 * give true if they received at once.
 */
bool channel_receive(struct channel *channel, size_t most);

/*
 * Looks at up to @most bytes, and takes only as many as make the input as long
 * as @wanted says, which is longer than it was. The rest stay in the socket.
 */
bool channel_receive_wanted(struct channel *channel, size_t most,
			    size_t (*wanted)(struct slice input));

/*
 * With no input left, receives straight into @target and advances that. Up to
 * @beyond further bytes become input.
 */
bool channel_receive_into(struct channel *channel, struct iovec *target,
			  size_t beyond);

/* Gives how much it took, and may change @parts. Short of all, it is full. */
size_t channel_send(struct channel *channel, struct iovec *parts, u32 count);

/* Lets the socket hold two of the longest object requests. */
void channel_widen(struct channel *channel);

/* Ends the input after what the client has sent so far. */
void channel_drain(struct channel *channel);
/* Ends the output, and any wait. */
void channel_break(struct channel *channel);

/* Whether the client has closed its end, even if input is left. */
bool channel_hung_up(const struct channel *channel);

#endif
