// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/counter.h"
#include "base/mempool.h"
#include "front/nbd/parts.h"
#include "front/nbd/transmission.h"

#define THROTTLED_SHARE (512 * KiB)
#define HEADER_BYTES sizeof(struct nbd_wire_request)

/* A request and its reply. A connection keeps those it has used, for reuse. */
struct exchange {
	struct transmission *transmission;
	struct list link;
	struct nbd_reply reply;
	struct nbd_command command;
};

static void command_done(struct nbd_command *command, int err);

static struct exchange *new_exchange(struct transmission *transmission)
{
	struct exchange *exchange =
		list_pop(&transmission->idle, struct exchange, link);

	transmission->nr_requests++;
	if (exchange)
		return exchange;
	exchange = xzalloc(sizeof(*exchange));
	mempool_add(MEMPOOL_nbd_buffers, 1, sizeof(*exchange));
	exchange->transmission = transmission;
	exchange->command.opener = transmission->opener;
	exchange->command.contexts = transmission->session.contexts;
	exchange->command.origins = &transmission->origins;
	exchange->command.done = command_done;
	return exchange;
}

static void put_buffer(struct exchange *exchange)
{
	struct nbd_command *command = &exchange->command;

	if (command->buffer)
		account_put(exchange->transmission->account, command->buffer,
			    command_buffer_bytes(&command->request));
	command->buffer = NULL;
}

static void retire(struct exchange *exchange)
{
	struct transmission *transmission = exchange->transmission;

	put_buffer(exchange);
	/* In front: the last one used is still in the cache. */
	list_add_tail(transmission->idle.next, &exchange->link);
	transmission->nr_requests--;
}

static void queue_reply(struct exchange *exchange)
{
	struct transmission *transmission = exchange->transmission;

	list_add_tail(&transmission->replies, &exchange->link);
	sched_defer(transmission->sched, transmission->advance);
}

static void set_failure(struct exchange *exchange, struct nbd_failure failure)
{
	put_buffer(exchange);
	nbd_reply_failure(&exchange->reply, &exchange->command.request,
			  &exchange->transmission->session, failure);
}

static void command_done(struct nbd_command *command, int err)
{
	struct exchange *exchange =
		container_of(command, struct exchange, command);

	if (err == -ESHUTDOWN) {
		struct transmission *transmission = exchange->transmission;

		transmission->cut_off = true;
		retire(exchange);
		sched_defer(transmission->sched, transmission->advance);
		return;
	}
	if (err) {
		set_failure(exchange, nbd_failure_of(err));
	} else {
		nbd_reply_success(&exchange->reply, &command->request,
				  &exchange->transmission->session,
				  command_result(command));
		if (!exchange->reply.body.len)
			put_buffer(exchange);
	}
	queue_reply(exchange);
}

static void retire_sent(struct transmission *transmission)
{
	struct exchange *exchange, *next;

	list_for_each_entry_safe(exchange, next, &transmission->replies, link) {
		const size_t len =
			exchange->reply.head_len + exchange->reply.body.len;

		if (transmission->sent < len)
			break;
		transmission->sent -= len;
		list_del(&exchange->link);
		retire(exchange);
	}
}

static void send_replies(struct transmission *transmission)
{
	struct iovec parts[2 * NBD_MAX_REQUESTS], *end = parts;
	size_t skip = transmission->sent;
	const struct exchange *exchange;

	list_for_each_entry(exchange, &transmission->replies, link) {
		const struct nbd_reply *reply = &exchange->reply;

		end = add_part(end,
			       (struct slice){ &reply->head, reply->head_len },
			       &skip);
		end = add_part(end, reply->body, &skip);
	}
	transmission->sent +=
		channel_send(transmission->channel, parts, end - parts);
	retire_sent(transmission);
}

void transmission_close_intake(struct transmission *transmission)
{
	task_cancel(&transmission->lock_retry);
	account_stop_waiting(transmission->account);
	if (transmission->incoming)
		retire(transmission->incoming);
	transmission->incoming = NULL;
	transmission->intake = INTAKE_CLOSED;
}

/* Each step of the intake gives whether the next one may follow at once. */

static bool input_goes_on(struct transmission *transmission)
{
	if (transmission->channel->ended)
		transmission_close_intake(transmission);
	return !transmission->channel->ended;
}

/* Up to the end of the first write's header, where its data begins. */
static size_t headers_length(struct slice input)
{
	struct nbd_request request = { 0 };
	size_t len = 0;

	while (len + HEADER_BYTES <= input.len &&
	       request.type != NBD_CMD_WRITE) {
		nbd_request_parse((const u8 *)input.data + len, &request);
		len += HEADER_BYTES;
	}
	return request.type == NBD_CMD_WRITE ? len : input.len;
}

/*
 * A write's data must stay in the socket until it has its buffer. After a write
 * another is likely, so only one header is taken; else it pays to look ahead.
 */
static bool await_header(struct transmission *transmission)
{
	struct channel *channel = transmission->channel;

	if (!input_goes_on(transmission))
		return false;
	if (transmission->after_write)
		return channel_receive(
			channel, HEADER_BYTES - channel_input(channel).len);
	return channel_receive_wanted(channel, NBD_MAX_REQUESTS * HEADER_BYTES,
				      headers_length);
}

static struct exchange *finish_intake(struct transmission *transmission)
{
	struct exchange *exchange = transmission->incoming;

	transmission->incoming = NULL;
	transmission->intake = INTAKE_HEADER;
	return exchange;
}

static bool passes_check(struct exchange *exchange)
{
	const struct transmission *transmission = exchange->transmission;
	const struct nbd_failure failure = nbd_request_check(
		&exchange->command.request, &transmission->session,
		image_info(transmission->opener)->size);

	if (failure.err)
		set_failure(exchange, failure);
	return !failure.err;
}

static bool take_header(struct transmission *transmission)
{
	const struct slice input = channel_input(transmission->channel);
	struct nbd_request request;
	bool valid;

	if (transmission->nr_requests == NBD_MAX_REQUESTS)
		return false;
	if (input.len < HEADER_BYTES)
		return await_header(transmission);
	valid = nbd_request_parse(input.data, &request);
	channel_consume(transmission->channel, HEADER_BYTES);
	transmission->after_write = request.type == NBD_CMD_WRITE;
	if (!valid || request.type == NBD_CMD_DISC) {
		transmission->disconnected = valid;
		transmission_close_intake(transmission);
		return false;
	}
	/* A client that has gone still has its writes finished. */
	if (transmission->channel->broken && request.type == NBD_CMD_READ)
		return true;
	transmission->incoming = new_exchange(transmission);
	transmission->incoming->command.request = request;
	transmission->incoming->command.spares = transmission->spares;
	transmission->missing.iov_len =
		request.type == NBD_CMD_WRITE ? request.length : 0;
	transmission->intake = passes_check(transmission->incoming) ?
				       INTAKE_LOCK :
				       INTAKE_SKIP;
	return true;
}

static void retry_lock(struct task *task)
{
	struct transmission *transmission =
		container_of(task, struct transmission, lock_retry);

	sched_defer(transmission->sched, transmission->advance);
}

static bool take_lock(struct transmission *transmission)
{
	struct exchange *exchange = transmission->incoming;
	int err = 0;

	task_cancel(&transmission->lock_retry);
	if (nbd_request_writes(&exchange->command.request))
		err = image_ask_to_write(transmission->opener,
					 &transmission->lock_retry);
	if (err == -EAGAIN)
		return false;
	if (err)
		set_failure(exchange, nbd_failure_of(err));
	transmission->intake = err ? INTAKE_SKIP : INTAKE_BUFFER;
	return true;
}

static bool take_buffer(struct transmission *transmission)
{
	struct nbd_command *command = &transmission->incoming->command;
	const u32 bytes = command_buffer_bytes(&command->request);

	/* What waits for a limit must not take the buffers of other images. */
	if (bytes && image_is_throttled(transmission->opener) &&
	    account_borrowed(transmission->account) >= THROTTLED_SHARE) {
		account_stop_waiting(transmission->account);
		return false;
	}
	if (bytes) {
		command->buffer = account_get(transmission->account, bytes);
		if (!command->buffer)
			return false;
	}
	transmission->missing.iov_base = command->buffer;
	transmission->intake = INTAKE_DATA;
	return true;
}

/* Consumes the input that belongs to the incoming write. */
static struct slice consume_data(struct transmission *transmission)
{
	struct slice data = channel_input(transmission->channel);

	data.len = MIN(data.len, transmission->missing.iov_len);
	channel_consume(transmission->channel, data.len);
	transmission->missing.iov_len -= data.len;
	return data;
}

/*
 * Data goes straight from the socket to its buffer, with the next header. Only
 * what a client sent before its handshake had ended is in the input.
 */
static bool take_data(struct transmission *transmission)
{
	const struct slice early = consume_data(transmission);
	struct iovec *missing = &transmission->missing;
	struct exchange *exchange;

	if (early.len) {
		missing->iov_base =
			mempcpy(missing->iov_base, early.data, early.len);
		count_up(COUNT_nbd_copied_bytes, early.len);
	}
	if (missing->iov_len)
		return input_goes_on(transmission) &&
		       channel_receive_into(transmission->channel, missing,
					    HEADER_BYTES);
	exchange = finish_intake(transmission);
	/* Again, since the image may have shrunk meanwhile. */
	if (passes_check(exchange))
		command_start(&exchange->command);
	else
		queue_reply(exchange);
	return true;
}

/* Clients expect no reply to a request that they are still sending. */
static bool skip_data(struct transmission *transmission)
{
	consume_data(transmission);
	if (transmission->missing.iov_len)
		return input_goes_on(transmission) &&
		       channel_receive(transmission->channel,
				       transmission->missing.iov_len);
	queue_reply(finish_intake(transmission));
	return true;
}

static bool step_intake(struct transmission *transmission)
{
	switch (transmission->intake) {
	case INTAKE_HEADER:
		return take_header(transmission);
	case INTAKE_LOCK:
		return take_lock(transmission);
	case INTAKE_BUFFER:
		return take_buffer(transmission);
	case INTAKE_DATA:
		return take_data(transmission);
	case INTAKE_SKIP:
		return skip_data(transmission);
	default:
		return false;
	}
}

void transmission_advance(struct transmission *transmission)
{
	const struct channel *channel = transmission->channel;

	if (!channel->full && !list_empty(&transmission->replies))
		send_replies(transmission);
	while (!channel->receiving && step_intake(transmission))
		continue;
}

bool transmission_waits_for_client(const struct transmission *transmission)
{
	return transmission->channel->full ||
	       transmission->intake == INTAKE_DATA;
}

void transmission_start(struct transmission *transmission)
{
	transmission->lock_retry.run = retry_lock;
	list_init(&transmission->replies);
	list_init(&transmission->idle);
}

void transmission_end(struct transmission *transmission)
{
	struct exchange *exchange;

	while ((exchange =
			list_pop(&transmission->idle, struct exchange, link))) {
		mempool_add(MEMPOOL_nbd_buffers, -1, sizeof(*exchange));
		free(exchange);
	}
}
