// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/listener.h"
#include "control/server.h"

/* An export takes two connections, and a copy three. */
#define MAX_CLIENTS 2048
#define PATIENCE (10 * SEC)
#define FIRST_ROOM KiB

struct server {
	struct listener listener;
	const struct service *services;
	struct list peers;
	u32 nr_peers;
	u32 max_peers;
	u64 patience;
	struct timer standstill;
	bool jammed; /* it lets in one more at a time, to refuse it */
	bool stopping;
};

/*
 * One connection. It reads a call, runs it and sends the reply before it looks
 * at the next, so a client that does not read holds two messages at most.
 */
struct peer {
	struct server *server;
	struct list link;
	struct task task;
	struct loop_op op;
	int fd;
	bool in_ring; /* @op is a receive, or a send of @sending */
	bool calling;
	bool broken;
	bool excess; /* its first call is refused, and is its last */
	bool dismissed;

	struct list hangup_tasks;
	struct call call;
	struct task *when_sent;
	json_object *reply; /* waits for @sending */
	json_object *sending;
	struct slice unsent;

	size_t received, room;
	char *input;
};

static void wake(struct peer *peer)
{
	sched_defer(loop_sched(peer->server->listener.loop), &peer->task);
}

static void queue_message(struct call *call, json_object *message, bool last)
{
	struct peer *peer = container_of(call, struct peer, call);

	json_object_put(peer->reply);
	peer->reply = message;
	peer->calling = !last;
	wake(peer);
}

static bool abandoned(struct call *call)
{
	struct peer *peer = container_of(call, struct peer, call);
	struct pollfd hangup = { .fd = peer->fd };

	return peer->broken || peer->server->stopping ||
	       poll(&hangup, 1, 0) > 0;
}

static void at_hangup(struct call *call, struct task *task)
{
	list_add_tail(&container_of(call, struct peer, call)->hangup_tasks,
		      &task->link);
}

static void when_sent(struct call *call, struct task *task)
{
	container_of(call, struct peer, call)->when_sent = task;
}

static const struct call_ops peer_ops = {
	.when_sent = when_sent,
	.send = queue_message,
	.abandoned = abandoned,
	.at_hangup = at_hangup,
};

static void transferred(struct loop_op *op, int result)
{
	struct peer *peer = container_of(op, struct peer, op);

	peer->in_ring = false;
	if (result <= 0) {
		peer->broken = true;
	} else if (peer->sending) {
		peer->unsent.data = (const char *)peer->unsent.data + result;
		peer->unsent.len -= result;
	} else {
		peer->received += result;
	}
	if (!peer->unsent.len) {
		json_object_put(peer->sending);
		peer->sending = NULL;
	}
	wake(peer);
}

static struct io_uring_sqe *start_transfer(struct peer *peer)
{
	peer->in_ring = true;
	return loop_sqe(peer->server->listener.loop, &peer->op);
}

static void send_more(struct peer *peer)
{
	/* A stopping daemon does not wait for a client that will not read. */
	const int flags = peer->server->stopping ? MSG_DONTWAIT : 0;

	if (!peer->sending) {
		peer->sending = peer->reply;
		peer->reply = NULL;
		peer->unsent.data =
			message_text(peer->sending, &peer->unsent.len);
	}
	io_uring_prep_send(start_transfer(peer), peer->fd, peer->unsent.data,
			   peer->unsent.len, flags | MSG_NOSIGNAL);
}

static void review_crowd(struct server *server)
{
	const u32 limit = server->max_peers;

	server->jammed &= server->nr_peers >= limit;
	if (server->nr_peers < limit)
		timer_cancel(&server->standstill);
	else if (!server->jammed && !timer_is_set(&server->standstill))
		sched_timer(loop_sched(server->listener.loop),
			    &server->standstill, server->patience);
	listener_pause(&server->listener,
		       server->nr_peers >= limit + server->jammed);
}

static void stood_still(struct timer *timer)
{
	struct server *server = container_of(timer, struct server, standstill);

	server->jammed = true;
	review_crowd(server);
}

static void drop(struct peer *peer)
{
	struct server *server = peer->server;
	struct task *task;

	while ((task = list_pop(&peer->hangup_tasks, struct task, link)))
		task->run(task);
	json_object_put(peer->reply);
	json_object_put(peer->sending);
	close(peer->fd);
	list_del(&peer->link);
	free(peer->input);
	free(peer);
	server->nr_peers--;
	review_crowd(server);
}

static void receive_more(struct peer *peer)
{
	if (peer->received == peer->room) {
		peer->room = MIN(2 * peer->room, CALL_MAX_BYTES);
		peer->input = xreallocarray(peer->input, peer->room, 1);
	}
	io_uring_prep_recv(start_transfer(peer), peer->fd,
			   peer->input + peer->received,
			   peer->room - peer->received, 0);
}

static void dismiss(struct peer *peer)
{
	peer->dismissed = true;
	peer->call = (struct call){ .ops = &peer_ops };
	call_finish(
		&peer->call,
		fail(&peer->call.error, -EAGAIN,
		     "the daemon has its limit of %u connections for commands: run fewer at once",
		     peer->server->max_peers));
}

static void take_call(struct peer *peer)
{
	const size_t len = strnlen(peer->input, peer->received);

	if (len == CALL_MAX_BYTES) {
		report(REPORT_WARNING,
		       "dropped a client whose call exceeds %zu bytes", len);
		drop(peer);
	} else if (len == peer->received) {
		receive_more(peer);
	} else if (peer->excess) {
		dismiss(peer);
	} else {
		peer->calling = true;
		call_start(&peer->call, &peer_ops, peer->server->services,
			   peer->input, len);
		peer->received -= len + 1;
		memmove(peer->input, peer->input + len + 1, peer->received);
	}
}

static void resume_call(struct peer *peer)
{
	if (peer->when_sent)
		sched_defer(loop_sched(peer->server->listener.loop),
			    peer->when_sent);
	peer->when_sent = NULL;
}

static void advance(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, task);

	if (peer->in_ring)
		return;
	if (!peer->broken && (peer->sending || peer->reply))
		send_more(peer);
	else if (peer->calling)
		resume_call(peer);
	else if (peer->broken || peer->dismissed || peer->server->stopping)
		drop(peer);
	else
		take_call(peer);
}

static void accepted(struct listener *listener, int fd)
{
	struct server *server = container_of(listener, struct server, listener);
	struct peer *peer = xzalloc(sizeof(*peer));

	peer->server = server;
	peer->fd = fd;
	peer->room = FIRST_ROOM;
	peer->input = xzalloc(peer->room);
	list_init(&peer->hangup_tasks);
	peer->task.run = advance;
	peer->op.done = transferred;
	list_add_tail(&server->peers, &peer->link);
	peer->excess = server->nr_peers++ >= server->max_peers;
	review_crowd(server);
	wake(peer);
}

void server_set_limits(struct server *server, u32 clients, u64 patience)
{
	server->max_peers = clients;
	server->patience = patience;
}

int server_start(struct loop *loop, const char *run_dir,
		 const struct service *services, struct server **out,
		 struct error *error)
{
	struct server *server = xzalloc(sizeof(*server));
	int err;

	server->listener.loop = loop;
	server->listener.accepted = accepted;
	server->services = services;
	server_set_limits(server, MAX_CLIENTS, PATIENCE);
	server->standstill.fire = stood_still;
	list_init(&server->peers);
	err = listener_start(&server->listener, run_dir, CONTROL_SOCKET,
			     NO_GROUP, error);
	if (err)
		free(server);
	else
		*out = server;
	return err;
}

bool server_stop(struct server *server)
{
	struct peer *peer;

	if (!server->stopping) {
		server->stopping = true;
		list_for_each_entry(peer, &server->peers, link) {
			if (peer->in_ring)
				loop_cancel(server->listener.loop, &peer->op);
		}
	}
	if (!listener_stop(&server->listener) || server->nr_peers)
		return false;
	free(server);
	return true;
}
