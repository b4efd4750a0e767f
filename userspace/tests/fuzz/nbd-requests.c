// SPDX-License-Identifier: GPL-2.0
/*
 * Any stream of requests, cut off anywhere, goes through a real socket to an
 * image that this file plays. Each whole request gets one well-formed reply,
 * and every byte reaches the place that it was meant for.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "front/nbd/transmission.h"

#define IMAGE_SIZE 150000
#define MAX_REQUESTS 200
/* Less than a socket holds, so that all can be sent beforehand. */
#define MAX_STREAM (128 * KiB)

struct setup {
	u8 unit_shift;
	u8 stripe_count;
	u8 session;
	u8 cut; /* bytes that the end of the stream lacks */
} __packed;

struct order {
	u8 type;
	u8 flags;
	__le16 offset;
	__le16 length;
	u8 offset_shift;
	u8 length_shift;
} __packed;

static struct {
	struct loop *loop;
	struct buffers buffers;
	struct spare_pieces spares;
	struct image_info info;
} server;

static struct {
	struct nbd_request requests[MAX_REQUESTS];
	bool unanswered[MAX_REQUESTS];
	u8 stream[MAX_STREAM];
	size_t stream_len;
	struct loop_op op;
	int fd;
	bool ended;
	u8 replies[MAX_REQUESTS * (IMAGE_SIZE + KiB)];
	size_t replies_len;
} client;

static struct transmission transmission;

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u8 byte_at(u64 offset)
{
	return offset % 251;
}

/* No session here has a dirty bitmap. */
void dirty_start(struct dirty_search *search)
{
	abort();
}

/* The ends are enough to tell a misplaced or partial buffer. */
static void check_ends(const u8 *bytes, u64 offset, u64 len)
{
	assert(bytes[0] == byte_at(offset));
	assert(bytes[len - 1] == byte_at(offset + len - 1));
}

const struct image_info *image_info(const struct opener *opener)
{
	return &server.info;
}

bool image_is_throttled(const struct opener *opener)
{
	return client.stream_len % 7 == 0;
}

/* For some streams, another client holds the lock. */
int image_ask_to_write(struct opener *opener, struct task *retry)
{
	return client.stream_len % 13 ? 0 : -EPERM;
}

static void complete(struct task *task)
{
	struct image_io *io = container_of(task, struct image_io, task);

	io->done(io, io->io.offset == 777 ? -EIO : 0);
}

void image_submit(struct opener *opener, struct image_io *io)
{
	const struct urbd_layout *layout = &server.info.layout;
	struct io *part = &io->io;
	const u64 offset =
		urbd_stripe_offset(layout, part->object, part->offset);
	u8 *bytes = part->buf;

	assert(part->op == IO_FLUSH ||
	       (part->length && offset + part->length <= IMAGE_SIZE));
	if (part->op == IO_WRITE)
		check_ends(bytes, offset, part->length);
	if (part->op == IO_READ) {
		bytes[0] = byte_at(offset);
		bytes[part->length - 1] = byte_at(offset + part->length - 1);
	}
	part->run.length = MIN(part->length, BLOCK_BYTES);
	part->run.hole = (part->object + part->offset / BLOCK_BYTES) % 3;
	io->task = (struct task){ .run = complete };
	sched_defer(transmission.sched, &io->task);
}

/* Gives false if the stream can take nothing after this request. */
static bool add_request(const struct order *order, u32 cookie, size_t *end)
{
	const struct nbd_wire_request wire = {
		.magic = cpu_to_be32(NBD_REQUEST_MAGIC + (order->type == 255)),
		.flags = cpu_to_be16(order->flags >> 2),
		.type = cpu_to_be16(order->type % 9),
		.cookie = cpu_to_be64(cookie),
		.offset = cpu_to_be64((u64)le16_to_cpu(order->offset)
				      << order->offset_shift % 64),
		.length = cpu_to_be32((u32)le16_to_cpu(order->length)
				      << order->length_shift % 32),
	};
	struct nbd_request *request = &client.requests[cookie];
	const bool valid = nbd_request_parse(&wire, request);
	const u64 len = request->type == NBD_CMD_WRITE ? request->length : 0;

	memcpy(client.stream + client.stream_len, &wire, sizeof(wire));
	client.stream_len += sizeof(wire);
	*end = SIZE_MAX;
	if (!valid || request->type == NBD_CMD_DISC ||
	    client.stream_len + len > MAX_STREAM)
		return false;
	for (u64 i = 0; i < len; i++)
		client.stream[client.stream_len++] =
			byte_at(request->offset + i);
	*end = client.stream_len;
	return client.stream_len + sizeof(wire) <= MAX_STREAM;
}

static void send_requests(const struct order *orders, size_t count, size_t cut)
{
	size_t ends[MAX_REQUESTS], added = 0;
	ssize_t sent;

	client.stream_len = 0;
	for (bool more = true; more && added < MIN(count, MAX_REQUESTS);
	     added++)
		more = add_request(&orders[added], added, &ends[added]);
	client.stream_len -= MIN(cut, client.stream_len);
	for (size_t i = 0; i < added; i++)
		client.unanswered[i] = ends[i] <= client.stream_len;
	sent = send(client.fd, client.stream, client.stream_len, MSG_DONTWAIT);
	assert(sent == (ssize_t)client.stream_len);
	shutdown(client.fd, SHUT_WR);
}

static const struct nbd_request *answered(__be64 wire_cookie)
{
	const u64 cookie = be64_to_cpu(wire_cookie);

	assert(cookie < MAX_REQUESTS && client.unanswered[cookie]);
	client.unanswered[cookie] = false;
	return &client.requests[cookie];
}

/* These give the reply's length. */

static size_t check_simple(const struct nbd_wire_simple_reply *reply)
{
	const struct nbd_request *request = answered(reply->cookie);

	if (request->type != NBD_CMD_READ || reply->error)
		return sizeof(*reply);
	assert(!transmission.session.structured);
	check_ends((const u8 *)(reply + 1), request->offset, request->length);
	return sizeof(*reply) + request->length;
}

static size_t check_chunk(const struct nbd_wire_chunk *chunk)
{
	const struct nbd_request *request = answered(chunk->cookie);
	const u32 len = be32_to_cpu(chunk->length);

	assert(be32_to_cpu(chunk->magic) == NBD_CHUNK_MAGIC);
	assert(transmission.session.structured);
	if (be16_to_cpu(chunk->type) == NBD_REPLY_TYPE_OFFSET_DATA) {
		assert(len == sizeof(chunk->offset) + request->length);
		check_ends((const u8 *)(chunk + 1), request->offset,
			   request->length);
	}
	return offsetof(struct nbd_wire_chunk, offset) + len;
}

static void check_replies(void)
{
	size_t at = 0;

	while (at < client.replies_len) {
		const struct nbd_wire_simple_reply *reply =
			(const void *)(client.replies + at);

		at += be32_to_cpu(reply->magic) == NBD_SIMPLE_REPLY_MAGIC ?
			      check_simple(reply) :
			      check_chunk((const void *)reply);
	}
	assert(at == client.replies_len);
	assert(!memchr(client.unanswered, true, MAX_REQUESTS));
}

static void receive_replies(void)
{
	io_uring_prep_recv(loop_sqe(server.loop, &client.op), client.fd,
			   client.replies + client.replies_len,
			   sizeof(client.replies) - client.replies_len, 0);
}

static void received(struct loop_op *op, int result)
{
	client.ended = result <= 0;
	if (client.ended)
		return;
	client.replies_len += result;
	receive_replies();
}

static void advance(struct task *task)
{
	transmission_advance(&transmission);
	if (transmission.intake != INTAKE_CLOSED || transmission.nr_requests ||
	    transmission.channel->full)
		return;
	task_cancel(task);
	transmission_end(&transmission);
	account_close(transmission.account);
	channel_close(transmission.channel);
}

static void serve(int fd, u8 session)
{
	static struct task task = { .run = advance };
	static struct channel channel;
	static struct account account;
	static struct opener opener;

	opener.layout = server.info.layout;
	transmission = (struct transmission){
		.opener = &opener,
		.channel = &channel,
		.account = &account,
		.spares = &server.spares,
		.sched = loop_sched(server.loop),
		.advance = &task,
		.session = { session % 3, session % 3 == 2 },
	};
	channel_open(&channel, server.loop, fd, &task);
	channel_widen(&channel);
	account_open(&account, &server.buffers, &task, NULL);
	transmission_start(&transmission);
	sched_defer(transmission.sched, &task);
	client.replies_len = 0;
	client.ended = false;
	receive_replies();
	while (!client.ended)
		loop_turn(server.loop);
}

static void start_server(void)
{
	struct error error;

	if (loop_create(0, &server.loop, &error))
		abort();
	buffers_init(&server.buffers, server.loop, 0);
	spare_pieces_init(&server.spares);
	server.info.size = IMAGE_SIZE;
	server.info.layout.order = 14;
	client.op.done = received;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct setup *setup = (const void *)data;
	int fds[2];

	if (size < sizeof(*setup))
		return 0;
	if (!server.loop)
		start_server();
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds))
		abort();
	client.fd = fds[0];
	server.info.layout.stripe_unit = 512 << setup->unit_shift % 6;
	server.info.layout.stripe_count = 1 + setup->stripe_count % 5;
	send_requests((const void *)(setup + 1),
		      (size - sizeof(*setup)) / sizeof(struct order),
		      setup->cut);
	serve(fds[1], setup->session);
	check_replies();
	close(client.fd);
	for (u32 kind = 0; kind < POOL_KINDS; kind++)
		assert(server.buffers.pools[kind].pool.free ==
		       server.buffers.pools[kind].pool.blocks);
	return 0;
}
