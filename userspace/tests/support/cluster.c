// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/cluster.h"

#define MAX_SNAPS 32

struct point {
	struct remote_snap snap;
	u8 *bytes; /* zeros past its size */
};

static struct {
	struct sim *sim;
	struct dev *daemon;
	u64 room, last_id, countdown;
	struct point head, snaps[MAX_SNAPS];
	u32 count;
} cluster;

/* A call or a request, on its way there. */
struct message {
	struct timer timer;
	struct remote_call *call;
	struct remote_io *io;
};

static struct point *find(const char *name)
{
	for (u32 i = 0; name && i < cluster.count; i++) {
		if (!strcmp(cluster.snaps[i].snap.name, name))
			return &cluster.snaps[i];
	}
	return !name && cluster.head.bytes ? &cluster.head : NULL;
}

static void remove_image(void)
{
	while (cluster.count)
		free(cluster.snaps[--cluster.count].bytes);
	free(cluster.head.bytes);
	cluster.head.bytes = NULL;
}

static void create_image(u64 size)
{
	remove_image();
	cluster.head = (struct point){ .snap.size = size,
				       .bytes = xzalloc(cluster.room) };
}

void cluster_start(struct sim *sim, struct dev *daemon, u64 room)
{
	cluster.sim = sim;
	cluster.daemon = daemon;
	cluster.room = room;
	cluster.last_id = cluster.countdown = 0;
}

void cluster_freeze_after(u64 count)
{
	cluster.countdown = count;
}

void cluster_stop(void)
{
	remove_image();
}

void cluster_fill(const u8 *data)
{
	create_image(cluster.room);
	memcpy(cluster.head.bytes, data, cluster.room);
}

void cluster_snapshot(const char *name)
{
	struct point *point = &cluster.snaps[cluster.count++];

	assert(cluster.count <= MAX_SNAPS);
	*point = (struct point){ cluster.head.snap, xzalloc(cluster.room) };
	point->snap.id = ++cluster.last_id;
	snprintf(point->snap.name, sizeof(point->snap.name), "%s", name);
	memcpy(point->bytes, cluster.head.bytes, cluster.room);
}

u8 *cluster_bytes(const char *snap)
{
	const struct point *point = find(snap);

	return point ? point->bytes : NULL;
}

u32 cluster_snapshots(void)
{
	return cluster.count;
}

static void remove_snapshot(struct point *point)
{
	free(point->bytes);
	cluster.count--;
	memmove(point, point + 1,
		(cluster.snaps + cluster.count - point) * sizeof(*point));
}

static void list_snapshots(struct remote_call *call)
{
	call->snaps = xzalloc(MAX_SNAPS * sizeof(*call->snaps));
	for (; call->count < cluster.count; call->count++)
		call->snaps[call->count] = cluster.snaps[call->count].snap;
}

static void list_changes(struct remote_call *call, const u8 *now,
			 const u8 *before)
{
	const u64 unit = 32 * KiB;

	call->extents = xreallocarray(NULL, cluster.room / unit + 1,
				      sizeof(*call->extents));
	for (u64 at = call->offset, length; at < call->end; at += length) {
		length = MIN(call->end - at, unit - at % unit);
		if (!before || memcmp(now + at, before + at, length) != 0)
			call->extents[call->count++] =
				(struct remote_extent){ at, length, true };
	}
}

static int answer(struct remote *remote, struct remote_call *call)
{
	struct point *own = find(remote->snap), *named = find(call->snap);

	if (call->verb == REMOTE_CREATE) {
		create_image(remote->info.size);
		return 0;
	}
	if (!own)
		return -ENOENT;
	if (call->verb == REMOTE_CREATE_SNAP && !named) {
		cluster_snapshot(call->snap);
		return 0;
	}
	if (!named)
		return -ENOENT;
	switch (call->verb) {
	case REMOTE_CREATE_SNAP:
		return -EEXIST;
	case REMOTE_REMOVE:
		remove_image();
		break;
	case REMOTE_OPEN:
		remote->info = (struct remote_info){ own->snap.size,
						     { 22, 4 * MiB, 1 },
						     .identity = "the one" };
		break;
	case REMOTE_RESIZE:
		memset(own->bytes + call->end, 0, cluster.room - call->end);
		remote->info.size = own->snap.size = call->end;
		break;
	case REMOTE_LIST_SNAPS:
		list_snapshots(call);
		break;
	case REMOTE_REMOVE_SNAP:
		remove_snapshot(named);
		break;
	case REMOTE_GET_META:
		call->json = json_object_new_object();
		break;
	case REMOTE_CHANGES:
		list_changes(call, own->bytes,
			     call->snap ? named->bytes : NULL);
		break;
	default:
		break;
	}
	return 0;
}

static int transfer(const struct remote *remote, struct io *io, u64 at)
{
	const struct point *own = find(remote->snap);

	if (!own)
		return -ENOENT;
	assert(at + io->length <= own->snap.size);
	if (io->op == IO_READ)
		memcpy(io->buf, own->bytes + at, io->length);
	else if (io->op == IO_WRITE)
		memcpy(own->bytes + at, io->buf, io->length);
	else if (io->op == IO_ZERO)
		memset(own->bytes + at, 0, io->length);
	io->run.length = io->length;
	io->run.hole = false;
	return 0;
}

static void arrive(struct timer *timer)
{
	struct message *message = container_of(timer, struct message, timer);
	struct remote_call *call = message->call;
	struct remote_io *io = message->io;
	int err = sim_dev_frozen(cluster.daemon) ? -ESHUTDOWN : 0;

	free(message);
	if (cluster.countdown && !--cluster.countdown)
		sim_dev_freeze(cluster.daemon);
	cluster.sim->pending--;
	if (io) {
		remote_io_end(io, err ?: transfer(io->remote, &io->io, io->at));
		return;
	}
	err = err ?: answer(call->remote, call);
	if (err)
		fail(call->error, err, "the cluster says: %s", strerror(-err));
	remote_call_end(call, err);
}

static void send_message(struct remote_call *call, struct remote_io *io)
{
	struct message *message = xzalloc(sizeof(*message));

	*message = (struct message){ { .fire = arrive }, call, io };
	cluster.sim->pending++;
	sched_timer(&cluster.sim->sched, &message->timer,
		    sim_latency(cluster.sim));
}

int cluster_call(struct remote *remote, struct remote_call *call)
{
	if (call->verb == REMOTE_CLOSE)
		return 0;
	send_message(call, NULL);
	return -EINPROGRESS;
}

void cluster_submit(struct remote *remote, struct remote_io *io)
{
	send_message(NULL, io);
}
