// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "remote/ceph/ceph.h"
#include "remote/thread.h"

static u32 alive;

static const struct remote_ops *choose(const char *address)
{
	if (!strncmp(address, CEPH_PREFIX, strlen(CEPH_PREFIX)))
		return &ceph_remote;
	return *address == '/' ? &file_remote : &nbd_remote;
}

struct remote *remote_new_with(struct sched *sched,
			       const struct remote_ops *ops,
			       const struct remote_options *options)
{
	struct remote *remote = xzalloc(sizeof(*remote));

	remote->address = xstrdup(options->address);
	remote->connection = copy_or_null(options->connection);
	remote->identity = copy_or_null(options->identity);
	remote->snap = copy_or_null(options->snap);
	remote->read_only = options->read_only;
	remote->despite_cache = options->despite_cache;
	remote->unwatched = options->unwatched;
	remote->ops = ops;
	remote->sched = sched;
	list_init(&remote->calls);
	alive++;
	return remote;
}

struct remote *remote_new(struct sched *sched,
			  const struct remote_options *options)
{
	return remote_new_with(sched, choose(options->address), options);
}

u32 remotes_alive(void)
{
	return alive;
}

static int start(struct remote *remote, struct remote_call *call)
{
	const struct remote_ops *ops = remote->ops;
	int err;

	if (call->verb == REMOTE_CLOSE && !remote->open)
		return 0;
	if (!ops->call[call->verb])
		return fail(call->error, -EOPNOTSUPP, "'%s' can only be read",
			    remote->address);
	if (ops->never_blocks)
		return ops->call[call->verb](remote, call);
	err = remote->thread ? 0 : remote_thread_start(remote, call->error);
	if (!err)
		remote_thread_call(remote->thread, call);
	return err ?: -EINPROGRESS;
}

static void start_first(struct remote *remote)
{
	struct remote_call *call =
		list_first(&remote->calls, struct remote_call, link);
	const int err = call ? start(remote, call) : -EINPROGRESS;

	if (err != -EINPROGRESS)
		remote_call_end(call, err);
}

void remote_call(struct remote *remote, struct remote_call *call)
{
	const bool idle = list_empty(&remote->calls);

	call->remote = remote;
	list_add_tail(&remote->calls, &call->link);
	if (idle)
		start_first(remote);
}

static void call_ended(struct task *task)
{
	struct remote_call *call =
		container_of(task, struct remote_call, reply);
	struct remote *remote = call->remote;

	remote->open |= call->verb == REMOTE_OPEN && !call->err;
	list_del(&call->link);
	start_first(remote);
	call->done(call, call->err);
}

void remote_call_end(struct remote_call *call, int err)
{
	call->err = err;
	call->reply = (struct task){ .run = call_ended };
	sched_post(call->remote->sched, &call->reply);
}

void remote_submit(struct remote *remote, struct remote_io *io)
{
	io->remote = remote;
	if (remote->ops->submit)
		remote->ops->submit(remote, io);
	else
		remote_thread_submit(remote->thread, io);
}

static void io_ended(struct task *task)
{
	struct remote_io *io = container_of(task, struct remote_io, reply);

	io->io.done(&io->io, io->err);
}

void remote_io_end(struct remote_io *io, int err)
{
	io->err = err;
	io->reply = (struct task){ .run = io_ended };
	sched_post(io->remote->sched, &io->reply);
}

static void closed(struct remote_call *call, int err)
{
	struct remote *remote = call->remote;

	if (err)
		report(REPORT_WARNING, "%s", call->error->text);
	if (remote->thread)
		remote_thread_stop(remote->thread);
	if (remote->ops->release)
		remote->ops->release(remote);
	free(call->error);
	free(remote->address);
	free(remote->connection);
	free(remote->identity);
	free(remote->snap);
	free(remote);
	alive--;
}

void remote_free(struct remote *remote)
{
	if (!remote)
		return;
	remote->resized = NULL;
	remote->settle = NULL;
	remote->closing = (struct remote_call){
		.verb = REMOTE_CLOSE,
		.error = xzalloc(sizeof(struct error)),
		.done = closed,
	};
	remote_call(remote, &remote->closing);
}
