// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mempool.h"
#include "front/netlink/channel.h"

#define AREA_BYTES (32 * MiB)
#define AREA_BLOCKS (AREA_BYTES / URBD_AREA_BLOCK)
/* Only to spare the module retries: it loses nothing if this fills. */
#define SOCKET_BYTES (1 * MiB)
#define RESEND_DELAY (2 * MSEC)

static_assert(URBD_MAX_TRANSFER <= IO_MAX_BYTES, "a request is one struct io");

struct request {
	struct image_io io;
	struct module_channel *channel;
	struct attachment *attachment;
	struct urbd_completion completion;
	struct list link;
};

struct complete_message {
	struct nlmsghdr header;
	struct genlmsghdr generic;
	struct nlattr attr;
	struct urbd_completion completions[URBD_MAX_BATCH];
};

struct module_channel {
	struct loop *loop;
	int file;
	u8 *area;
	u64 zeroed; /* this much of the area is known to hold zeros */
	struct netlink module;
	int socket;

	struct task advance;
	struct loop_op receive_op;
	struct loop_op send_op;
	struct timer resend;
	bool receiving;
	bool sending;
	bool answer_due; /* the module holds requests until it hears from us */
	bool halted;
	void (*closed)(void *arg);
	void *closed_arg;

	struct list finished;
	struct complete_message outgoing;
	u32 incoming[URBD_MAX_MESSAGE / sizeof(u32)];

	u16 next_number;
	struct attachment *attachments[URBD_MAX_ATTACHMENTS];
	/* By the first block of their buffers, which no two share (R4). */
	struct request requests[AREA_BLOCKS];
};

static void schedule(struct module_channel *channel)
{
	sched_defer(loop_sched(channel->loop), &channel->advance);
}

static void complete(struct request *request, int err)
{
	if (!err)
		request->completion.status = URBD_STATUS_OK;
	else if (err == -ENOSPC)
		request->completion.status = URBD_STATUS_NO_SPACE;
	else
		request->completion.status = URBD_STATUS_IO_ERROR;
	list_add_tail(&request->channel->finished, &request->link);
}

static void check_drained(struct attachment *attachment)
{
	if (attachment->closed && !attachment->in_flight)
		attachment->drained(attachment);
}

static void io_done(struct image_io *io, int err)
{
	struct request *request = container_of(io, struct request, io);

	/* The module keeps it for the next daemon. */
	if (err != -ESHUTDOWN)
		complete(request, err);
	schedule(request->channel);
	request->attachment->in_flight--;
	check_drained(request->attachment);
}

static u64 buffer_offset(const struct urbd_request *wire)
{
	return (u64)wire->block * URBD_AREA_BLOCK;
}

/* A device with no storage reads as zeros, not as the buffer's last user. */
static void read_nothing(struct module_channel *channel,
			 const struct urbd_request *wire)
{
	const u64 start = buffer_offset(wire);
	const u64 end = start + wire->length;

	if (end <= channel->zeroed)
		return;
	memset(channel->area + start, 0, wire->length);
	if (start <= channel->zeroed)
		channel->zeroed = end;
}

static void submit(struct request *request, const struct urbd_request *wire)
{
	static const enum io_op ops[] = {
		[URBD_OP_READ] = IO_READ,
		[URBD_OP_WRITE] = IO_WRITE,
		[URBD_OP_ZERO] = IO_ZERO,
		[URBD_OP_FLUSH] = IO_FLUSH,
	};

	request->io = (struct image_io){
		.io.op = ops[wire->op],
		.io.fua = wire->flags & URBD_REQUEST_FUA,
		.io.object = wire->object,
		.io.offset = wire->offset,
		.io.length = wire->length,
		.io.buf = request->channel->area + buffer_offset(wire),
		.done = io_done,
		.follows = wire->flags & URBD_REQUEST_FOLLOWS,
	};
	request->attachment->in_flight++;
	image_submit(request->attachment->opener, &request->io);
}

static void take_request(struct module_channel *channel,
			 const struct urbd_request *wire)
{
	struct attachment *attachment;
	struct request *request;
	bool serving;

	assert(wire->block < AREA_BLOCKS && wire->op <= URBD_OP_CLOSE &&
	       wire->ticket.attachment < URBD_MAX_ATTACHMENTS);
	attachment = channel->attachments[wire->ticket.attachment];
	serving = attachment && !attachment->closed;
	request = &channel->requests[wire->block];
	request->channel = channel;
	request->attachment = attachment;
	request->completion.ticket = wire->ticket;

	if (serving && !attachment->opener && wire->op == URBD_OP_READ)
		read_nothing(channel, wire);
	else
		channel->zeroed = MIN(channel->zeroed, buffer_offset(wire));

	if (!serving) {
		complete(request, -ENODEV);
	} else if (wire->op == URBD_OP_CLOSE) {
		complete(request, 0);
		attachment->closed = true;
		check_drained(attachment);
	} else if (attachment->opener) {
		submit(request, wire);
	} else {
		complete(request, 0);
	}
}

static void take_message(struct module_channel *channel, size_t len)
{
	struct nlattr *attrs[URBD_ATTR_MAX + 1];
	const struct urbd_request *wire;
	struct error error;
	size_t count;
	const int cmd = netlink_parse(channel->incoming, len, attrs,
				      URBD_ATTR_MAX, &error);

	if (cmd < 0)
		report(REPORT_ERROR, "the module refused completions: %s",
		       error.text);
	if (cmd != URBD_CMD_REQUESTS || !attrs[URBD_ATTR_REQUESTS])
		return;
	if (attrs[URBD_ATTR_HOLDING])
		channel->answer_due = true;
	wire = nla_data(attrs[URBD_ATTR_REQUESTS]);
	count = nla_len(attrs[URBD_ATTR_REQUESTS]) / sizeof(*wire);
	for (size_t i = 0; i < count; i++)
		take_request(channel, &wire[i]);
}

static void received(struct loop_op *op, int result)
{
	struct module_channel *channel =
		container_of(op, struct module_channel, receive_op);

	channel->receiving = false;
	if (result > 0 && !channel->halted)
		take_message(channel, result);
	/* Behind the requests' own tasks, which may finish some of them. */
	task_cancel(&channel->advance);
	schedule(channel);
}

static void transmit(struct module_channel *channel)
{
	io_uring_prep_send(loop_sqe(channel->loop, &channel->send_op),
			   channel->socket, &channel->outgoing,
			   channel->outgoing.header.nlmsg_len, 0);
}

static void resend(struct timer *timer)
{
	transmit(container_of(timer, struct module_channel, resend));
}

static void sent(struct loop_op *op, int result)
{
	struct module_channel *channel =
		container_of(op, struct module_channel, send_op);

	/* The kernel was short of memory, and saw nothing of the message. */
	if (result < 0) {
		sched_timer(loop_sched(channel->loop), &channel->resend,
			    RESEND_DELAY);
		return;
	}
	channel->sending = false;
	schedule(channel);
}

static void send_completions(struct module_channel *channel)
{
	struct complete_message *message = &channel->outgoing;
	const struct request *request;
	size_t count = 0, bytes;

	while (count < URBD_MAX_BATCH &&
	       (request = list_pop(&channel->finished, struct request, link)))
		message->completions[count++] = request->completion;
	bytes = count * sizeof(message->completions[0]);
	message->attr.nla_len = sizeof(message->attr) + bytes;
	message->header.nlmsg_len =
		offsetof(struct complete_message, completions) + bytes;
	/*
	 * Under a deep queue, pouncing on each request makes the messages
	 * small, and the submitter pays for every one.
	 */
	if (channel->answer_due)
		loop_skip_spin(channel->loop);
	channel->answer_due = false;
	channel->sending = true;
	transmit(channel);
}

static void destroy(struct module_channel *channel)
{
	if (channel->area) {
		loop_unpin(channel->loop, channel->area);
		mempool_unwatch(channel->area);
		munmap(channel->area, AREA_BYTES);
	}
	if (channel->file >= 0)
		close(channel->file);
	netlink_close(&channel->module);
	free(channel);
}

/* Sending first lets one system call also fetch the requests that it frees. */
static void advance(struct task *task)
{
	struct module_channel *channel =
		container_of(task, struct module_channel, advance);

	if (!channel->sending &&
	    (channel->answer_due || !list_empty(&channel->finished)))
		send_completions(channel);
	if (!channel->receiving && !channel->halted) {
		channel->receiving = true;
		io_uring_prep_recv(
			loop_sqe(channel->loop, &channel->receive_op),
			channel->socket, channel->incoming,
			sizeof(channel->incoming), 0);
	}
	if (channel->closed && !channel->sending && !channel->receiving) {
		void (*closed)(void *arg) = channel->closed;
		void *arg = channel->closed_arg;

		destroy(channel);
		closed(arg);
	}
}

static int map_area(struct module_channel *channel, struct error *error)
{
	void *area;
	int err;

	channel->file = open(URBD_CONTROL_PATH, O_RDWR | O_CLOEXEC);
	err = errno;
	if (channel->file < 0 && (err == EACCES || err == EPERM))
		return fail(
			error, -EPERM,
			"urbdd may not use the urbd module: run it as root (it needs CAP_SYS_ADMIN outside any user namespace), or reach the image over NBD");
	if (channel->file < 0)
		return fail(error, -err,
			    "urbdd cannot open " URBD_CONTROL_PATH
			    ": %s. In a container, pass that device in",
			    strerror(err));
	area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
		    channel->file, 0);
	err = errno;
	if (area == MAP_FAILED)
		return fail(error, -err, "cannot map the module's buffers: %s",
			    strerror(err));
	channel->area = area;
	mempool_watch(MEMPOOL_device_buffers, area, AREA_BYTES);
	channel->zeroed = AREA_BYTES;
	return 0;
}

static int connect_socket(struct module_channel *channel, struct error *error)
{
	struct nl_msg *message =
		module_message(&channel->module, URBD_CMD_CONNECT);
	const int bytes = SOCKET_BYTES;
	const int on = 1;

	channel->socket = netlink_fd(&channel->module);
	setsockopt(channel->socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes,
		   sizeof(bytes));
	setsockopt(channel->socket, SOL_NETLINK, NETLINK_NO_ENOBUFS, &on,
		   sizeof(on));
	nla_put_u32(message, URBD_ATTR_CHANNEL, channel->file);
	return module_call(&channel->module, message, error);
}

int module_channel_open(struct loop *loop, const struct netlink *module,
			struct module_channel **out, struct error *error)
{
	struct module_channel *channel = xzalloc(sizeof(*channel));
	int err;

	channel->loop = loop;
	channel->file = -1;
	err = netlink_open_like(&channel->module, module, error) ?:
		      map_area(channel, error)			 ?:
		      connect_socket(channel, error);
	if (err) {
		destroy(channel);
		return err;
	}
	loop_pin(loop, channel->area, AREA_BYTES);
	channel->advance.run = advance;
	channel->receive_op.done = received;
	channel->send_op.done = sent;
	channel->resend.fire = resend;
	list_init(&channel->finished);
	channel->outgoing = (struct complete_message){
		.header.nlmsg_type = channel->module.family,
		.header.nlmsg_flags = NLM_F_REQUEST,
		.generic.cmd = URBD_CMD_COMPLETE,
		.generic.version = URBD_PROTOCOL_VERSION,
		.attr.nla_type = URBD_ATTR_COMPLETIONS,
	};
	schedule(channel);
	*out = channel;
	return 0;
}

void module_channel_halt(struct module_channel *channel)
{
	if (channel->receiving && !channel->halted)
		loop_cancel(channel->loop, &channel->receive_op);
	channel->halted = true;
}

void module_channel_close(struct module_channel *channel,
			  void (*done)(void *arg), void *arg)
{
	module_channel_halt(channel);
	channel->closed = done;
	channel->closed_arg = arg;
	schedule(channel);
}

/* In rotation, as the module frees a number only on its last completion. */
int module_channel_attach(struct module_channel *channel,
			  struct attachment *attachment, struct error *error)
{
	for (u32 tries = 0; tries < URBD_MAX_ATTACHMENTS; tries++) {
		const u16 number =
			channel->next_number++ % URBD_MAX_ATTACHMENTS;

		if (!channel->attachments[number]) {
			channel->attachments[number] = attachment;
			attachment->number = number;
			return 0;
		}
	}
	return fail(error, -EMFILE,
		    "one daemon serves at most %d devices: unmap another first",
		    URBD_MAX_ATTACHMENTS);
}

void module_channel_detach(struct module_channel *channel,
			   struct attachment *attachment)
{
	channel->attachments[attachment->number] = NULL;
}

struct nl_msg *module_channel_message(const struct module_channel *channel,
				      const struct attachment *attachment,
				      const struct netlink *module,
				      enum urbd_cmd cmd)
{
	struct nl_msg *message = module_message(module, cmd);

	nla_put_u32(message, URBD_ATTR_CHANNEL, channel->file);
	nla_put_u32(message, URBD_ATTR_ATTACHMENT, attachment->number);
	return message;
}
