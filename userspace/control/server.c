// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/listener.h"
#include "control/server.h"

struct server {
	struct listener listener;
	const struct service *services;
	struct list peers;
	u32 nr_peers;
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

	struct list hangup_tasks;
	struct call call;
	struct task *when_sent;
	json_object *reply; /* waits for @sending */
	json_object *sending;
	struct slice unsent;

	size_t received;
	char input[CALL_MAX_BYTES];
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
	free(peer);
	server->nr_peers--;
	listener_pause(&server->listener, false);
}

static void take_call(struct peer *peer)
{
	const size_t len = strnlen(peer->input, peer->received);

	if (len == sizeof(peer->input)) {
		report(REPORT_WARNING,
		       "dropped a client whose call exceeds %zu bytes", len);
		drop(peer);
	} else if (len == peer->received) {
		io_uring_prep_recv(start_transfer(peer), peer->fd,
				   peer->input + len, sizeof(peer->input) - len,
				   0);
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
	else if (peer->broken || peer->server->stopping)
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
	list_init(&peer->hangup_tasks);
	peer->task.run = advance;
	peer->op.done = transferred;
	list_add_tail(&server->peers, &peer->link);
	if (++server->nr_peers == CONTROL_MAX_CLIENTS)
		listener_pause(listener, true);
	wake(peer);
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
