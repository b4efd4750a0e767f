// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/listener.h"
#include "control/manager.h"

/* How long to wait when out of descriptors or memory. */
#define RETRY_DELAY (100 * MSEC)

static void accept_next(struct listener *listener)
{
	if (listener->accepting || listener->paused || listener->stopping)
		return;
	listener->accepting = true;
	io_uring_prep_accept(loop_sqe(listener->loop, &listener->op),
			     listener->fd, NULL, NULL, SOCK_CLOEXEC);
}

static void retry(struct timer *timer)
{
	accept_next(container_of(timer, struct listener, retry));
}

static void accept_done(struct loop_op *op, int fd)
{
	struct listener *listener = container_of(op, struct listener, op);

	listener->accepting = false;
	if (listener->stopping) {
		if (fd >= 0)
			close(fd);
	} else if (fd < 0) {
		sched_timer(loop_sched(listener->loop), &listener->retry,
			    RETRY_DELAY);
	} else {
		listener->accepted(listener, fd);
		accept_next(listener);
	}
}

static int bind_anew(struct listener *listener)
{
	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener->fd < 0)
		return -1;
	unlink(listener->address.sun_path);
	return bind(listener->fd, (const struct sockaddr *)&listener->address,
		    sizeof(listener->address));
}

/* Nobody can connect before listen(), so the mode is in place in time. */
static int open_socket(struct listener *listener, const char *name, gid_t group)
{
	const char *path = listener->address.sun_path;

	listener->fd = manager_take_socket(path);
	listener->kept = listener->fd >= 0;
	if ((!listener->kept && bind_anew(listener)) ||
	    chown(path, (uid_t)-1, group) ||
	    chmod(path, group == NO_GROUP ? 0600 : 0660) ||
	    listen(listener->fd, SOMAXCONN))
		return -errno;
	if (!listener->kept)
		listener->kept = manager_keep_socket(name, listener->fd);
	return 0;
}

int listener_start(struct listener *listener, const char *run_dir,
		   const char *name, gid_t group, struct error *error)
{
	int err = socket_address(run_dir, name, &listener->address, error);

	if (err)
		return err;
	err = open_socket(listener, name, group);
	if (err) {
		if (listener->fd >= 0)
			close(listener->fd);
		return fail(error, err, "cannot listen on %s: %s",
			    listener->address.sun_path, strerror(-err));
	}
	listener->op.done = accept_done;
	listener->retry.fire = retry;
	accept_next(listener);
	return 0;
}

void listener_pause(struct listener *listener, bool paused)
{
	listener->paused = paused;
	accept_next(listener);
}

bool listener_stop(struct listener *listener)
{
	if (!listener->stopping) {
		listener->stopping = true;
		if (!listener->kept)
			unlink(listener->address.sun_path);
		timer_cancel(&listener->retry);
		if (listener->accepting)
			loop_cancel(listener->loop, &listener->op);
	}
	if (!listener->accepting && listener->fd >= 0) {
		close(listener->fd);
		listener->fd = -1;
	}
	return !listener->accepting;
}
