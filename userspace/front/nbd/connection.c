// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mempool.h"
#include "front/nbd/connection.h"
#include "front/nbd/handshake.h"
#include "front/nbd/transmission.h"
#include "image/hold.h"
#include "image/spec.h"

/* Socket buffers are memory too, so only this many connections get big ones. */
#define MAX_WIDE 16
/* A client that moves less in a pool's patience has stalled. */
#define MIN_PROGRESS (256 * KiB)
/* How long a stopping daemon goes on with the requests that were sent. */
#define STOP_TIME (2 * SEC)

static_assert(sizeof(struct nbd_wire_option) + NBD_MAX_OPTION <= CHANNEL_BUFFER,
	      "the channel must hold a whole option");

struct connection {
	struct connections *set;
	struct list link;
	struct task advance;
	struct timer deadline;
	struct channel channel;
	struct account account;

	struct handshake *handshake; /* NULL once transmission has started */
	u32 handshake_sent;
	struct hold *hold; /* while an option about a Ceph image is handled */
	struct transmission transmission;

	/* A client of nbd.sock has an opener of its own, and no attachment. */
	struct opener opener;
	struct attachment *attachment;

	u64 owed; /* if not 0, it has stalled unless channel.moved gets here */
	bool remote; /* whose supplies it uses */
	bool wide;
	bool dropped;
};

static struct sched *sched_of(const struct connection *connection)
{
	return loop_sched(connection->set->loop);
}

/* Abandons the client. Requests that have started still finish. */
static void drop(struct connection *connection)
{
	if (connection->dropped)
		return;
	connection->dropped = true;
	connection->set->nr_clients -= !connection->attachment;
	channel_break(&connection->channel);
	sched_defer(sched_of(connection), &connection->advance);
}

static void missed_deadline(struct timer *timer)
{
	drop(container_of(timer, struct connection, deadline));
}

static void set_deadline(struct connection *connection)
{
	sched_timer(sched_of(connection), &connection->deadline,
		    NBD_CLIENT_TIME);
}

static void in_the_way(struct account *account)
{
	struct connection *connection =
		container_of(account, struct connection, account);
	const u64 moved = connection->channel.moved;

	if (connection->dropped ||
	    !transmission_waits_for_client(&connection->transmission)) {
		connection->owed = 0;
	} else if (moved >= connection->owed) {
		connection->owed = moved + MIN_PROGRESS;
	} else {
		report(REPORT_WARNING,
		       "dropped the NBD client with pid %d: it stalled while holding memory that others need",
		       connection->transmission.opener->pid);
		drop(connection);
	}
}

/* The client has gone, so that only its requests keep this open. */
static bool is_leaving(struct opener *opener)
{
	const struct connection *connection =
		container_of(opener, struct connection, opener);

	return connection->dropped ||
	       connection->transmission.intake == INTAKE_CLOSED ||
	       channel_hung_up(&connection->channel);
}

static const struct opener_ops opener_ops = { .leaving = is_leaving };

static void held(void *arg, int err)
{
	struct connection *connection = arg;

	set_deadline(connection);
	sched_defer(sched_of(connection), &connection->advance);
}

static void let_go(struct connection *connection)
{
	hold_free(connection->hold);
	connection->hold = NULL;
}

/* The client is not to blame for the time that this takes. */
static int open_in_ceph(struct connection *connection, const char *name,
			struct error *error)
{
	struct catalog *catalog = connection->set->catalog;
	int err;

	if (!connection->hold) {
		timer_cancel(&connection->deadline);
		connection->hold =
			hold_new(catalog, name, NULL, held, connection);
	}
	err = hold_outcome(connection->hold, error);
	if (err == -EINPROGRESS)
		return err;
	err = err   ?:
		      image_open(catalog, hold_spec(connection->hold),
				 &connection->opener, error);
	let_go(connection);
	return err;
}

static int find_export(void *arg, const char *name, bool chosen,
		       struct nbd_export *export, struct error *error)
{
	struct connection *connection = arg;
	struct opener *opener = &connection->opener;
	int err;

	opener->read_only = strchr(name, '@');
	err = is_ceph_spec(name) ?
		      open_in_ceph(connection, name, error) :
		      image_open(connection->set->catalog, name, opener, error);
	if (err)
		return err;
	export->size = image_info(opener)->size;
	export->read_only = opener->read_only;
	/* Only a known process can have several connections as one writer. */
	export->multi_conn = opener->client;
	if (chosen)
		connection->transmission.opener = opener;
	else
		image_close(opener);
	return 0;
}

static int list_exports(void *arg, const char *after,
			int (*visit)(void *handshake, const char *name),
			struct handshake *handshake)
{
	const struct connection *connection = arg;

	return image_for_each_spec(connection->set->catalog, after, visit,
				   handshake);
}

static void find_bitmaps(void *arg, const char *export, const char *snap,
			 struct nbd_bitmaps *bitmaps)
{
	const struct connection *connection = arg;

	dirty_find(connection->set->catalog, export, snap, bitmaps);
}

static const struct handshake_ops handshake_ops = {
	.find = find_export,
	.list = list_exports,
	.find_bitmaps = find_bitmaps,
};

static void send_handshake(struct connection *connection)
{
	struct handshake *handshake = connection->handshake;
	struct iovec rest = { handshake->out + connection->handshake_sent,
			      handshake->out_len - connection->handshake_sent };

	connection->handshake_sent +=
		channel_send(&connection->channel, &rest, 1);
	if (connection->handshake_sent < handshake->out_len)
		return;
	connection->handshake_sent = 0;
	handshake->out_len = 0;
	set_deadline(connection);
}

static void end_handshake(struct connection *connection)
{
	struct transmission *transmission = &connection->transmission;
	const struct handshake *handshake = connection->handshake;

	transmission->session = handshake->session;
	if (handshake->state != HANDSHAKE_DONE ||
	    dirty_open(&transmission->origins, transmission->opener,
		       &handshake->bitmaps))
		drop(connection);
	let_go(connection);
	free(connection->handshake);
	connection->handshake = NULL;
	timer_cancel(&connection->deadline);
}

/* Gives whether the next step may follow at once. */
static bool step_handshake(struct connection *connection)
{
	struct handshake *handshake = connection->handshake;
	struct channel *channel = &connection->channel;
	size_t used;

	if (channel->receiving || channel->full)
		return false;
	if (handshake->out_len) {
		send_handshake(connection);
		return true;
	}
	if (handshake->state >= HANDSHAKE_DONE || channel->broken ||
	    channel->ended) {
		end_handshake(connection);
		return false;
	}
	used = handshake_step(handshake, channel_input(channel));
	channel_consume(channel, used);
	return used || handshake->out_len ||
	       (!connection->hold && channel_receive(channel, CHANNEL_BUFFER));
}

static void destroy(struct connection *connection)
{
	struct attachment *attachment = connection->attachment;
	const bool disconnected = connection->transmission.disconnected;
	struct connections *set = connection->set;

	set->nr_clients -= !attachment && !connection->dropped;
	set->nr_wide -= connection->wide;
	dirty_close(&connection->transmission.origins);
	/* First, so that a client that sees the end also sees the lock free. */
	if (connection->transmission.opener == &connection->opener)
		image_close(&connection->opener);
	transmission_end(&connection->transmission);
	account_close(&connection->account);
	channel_close(&connection->channel);
	timer_cancel(&connection->deadline);
	task_cancel(&connection->advance);
	list_del(&connection->link);
	mempool_free(connection);
	if (attachment) {
		attachment->connection = NULL;
		attachment->closed(attachment, disconnected);
	}
}

static void widen(struct connection *connection)
{
	if (connection->wide || connection->set->nr_wide == MAX_WIDE)
		return;
	connection->wide = true;
	connection->set->nr_wide++;
	channel_widen(&connection->channel);
}

static void use_supplies(struct connection *connection, bool remote)
{
	struct connections *set = connection->set;
	struct supplies *supplies = set->supplies[remote];

	if (!supplies) {
		supplies = set->supplies[remote] = xzalloc(sizeof(*supplies));
		buffers_init(&supplies->buffers, set->loop, set->memory_target);
		spare_pieces_init(&supplies->spares);
	}
	account_open(&connection->account, &supplies->buffers,
		     &connection->advance, in_the_way);
	connection->transmission.spares = &supplies->spares;
	connection->remote = remote;
}

/* A migration changes an image's kind, so this goes on after the handshake. */
static void follow_image(struct connection *connection)
{
	const struct transmission *transmission = &connection->transmission;

	if (transmission->nr_requests || !transmission->opener ||
	    image_is_remote(transmission->opener) == connection->remote)
		return;
	account_close(&connection->account);
	use_supplies(connection, !connection->remote);
}

static void advance_transmission(struct connection *connection)
{
	struct transmission *transmission = &connection->transmission;
	const struct channel *channel = &connection->channel;

	if (transmission->cut_off)
		drop(connection);
	follow_image(connection);
	if (connection->dropped && !channel->receiving)
		transmission_close_intake(transmission);
	transmission_advance(transmission);
	if (channel->full) {
		widen(connection);
		if (transmission->intake == INTAKE_CLOSED &&
		    !timer_is_set(&connection->deadline))
			set_deadline(connection);
	} else if (transmission->intake == INTAKE_CLOSED &&
		   !transmission->nr_requests) {
		destroy(connection);
	}
}

static void advance(struct task *task)
{
	struct connection *connection =
		container_of(task, struct connection, advance);

	while (connection->handshake && step_handshake(connection))
		continue;
	if (!connection->handshake)
		advance_transmission(connection);
}

static struct connection *create(struct connections *set, int fd)
{
	struct connection *connection =
		mempool_area(MEMPOOL_nbd_buffers, sizeof(*connection));

	connection->set = set;
	connection->advance.run = advance;
	connection->deadline.fire = missed_deadline;
	channel_open(&connection->channel, set->loop, fd, &connection->advance);
	connection->transmission = (struct transmission){
		.channel = &connection->channel,
		.account = &connection->account,
		.origins.queue = &set->dirty,
		.sched = sched_of(connection),
		.advance = &connection->advance,
	};
	use_supplies(connection, false);
	transmission_start(&connection->transmission);
	list_add_tail(&set->all, &connection->link);
	sched_defer(sched_of(connection), &connection->advance);
	return connection;
}

/* At the limit, the oldest unfinished handshake gives way to a new client. */
static bool make_room(struct connections *set)
{
	struct connection *connection;

	if (set->nr_clients < NBD_MAX_CONNECTIONS / 2)
		set->warned_full = false;
	if (set->nr_clients < NBD_MAX_CONNECTIONS)
		return true;
	if (!set->warned_full)
		report(REPORT_WARNING,
		       "refusing NBD clients: the limit is %d connections",
		       NBD_MAX_CONNECTIONS);
	set->warned_full = true;
	list_for_each_entry(connection, &set->all, link) {
		if (connection->handshake && !connection->dropped) {
			drop(connection);
			return true;
		}
	}
	return false;
}

/* 0 for a process outside the daemon's pid namespace. */
static pid_t peer_pid(int fd)
{
	struct ucred peer = { 0 };
	socklen_t len = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len);
	return peer.pid;
}

void connection_accept(struct connections *set, int fd)
{
	struct connection *connection;

	if (!make_room(set)) {
		close(fd);
		return;
	}
	set->nr_clients++;
	connection = create(set, fd);
	connection->opener.ops = &opener_ops;
	connection->opener.kind = OPENER_NBD;
	connection->opener.pid = peer_pid(fd);
	connection->opener.client = connection->opener.pid;
	connection->handshake = xzalloc(sizeof(*connection->handshake));
	handshake_start(connection->handshake, &handshake_ops, connection);
}

void connection_attach(struct connections *set, int fd,
		       struct attachment *attachment)
{
	attachment->connection = create(set, fd);
	attachment->connection->attachment = attachment;
	attachment->connection->transmission.opener = attachment->opener;
}

void connections_init(struct connections *set, const struct front_env *env)
{
	set->loop = env->loop;
	set->catalog = env->catalog;
	set->memory_target = env->settings->memory_target;
	list_init(&set->dirty.searches);
	list_init(&set->all);
}

static void wind_down(struct connection *connection)
{
	if (connection->handshake)
		drop(connection);
	channel_drain(&connection->channel);
	sched_timer(sched_of(connection), &connection->deadline, STOP_TIME);
}

bool connections_stop(struct connections *set)
{
	struct connection *connection;

	if (!set->stopping) {
		set->stopping = true;
		list_for_each_entry(connection, &set->all, link)
			wind_down(connection);
	}
	if (!list_empty(&set->all))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(set->supplies); i++) {
		if (set->supplies[i])
			buffers_destroy(&set->supplies[i]->buffers);
		free(set->supplies[i]);
	}
	return true;
}
