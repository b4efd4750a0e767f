// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/listener.h"
#include "front/front.h"
#include "front/nbd/connection.h"

struct nbd_server {
	struct listener listener;
	struct connections connections;
};

static void accepted(struct listener *listener, int fd)
{
	struct nbd_server *server =
		container_of(listener, struct nbd_server, listener);

	connection_accept(&server->connections, fd);
}

static int start(const struct front_env *env, void **state, struct error *error)
{
	struct nbd_server *server = xzalloc(sizeof(*server));
	int err;

	server->listener.loop = env->loop;
	server->listener.accepted = accepted;
	err = listener_start(&server->listener, env->run_dir, NBD_SOCKET,
			     env->settings->nbd_group, error);
	if (err) {
		free(server);
		return err;
	}
	connections_init(&server->connections, env);
	*state = server;
	return 0;
}

static bool stop(void *state)
{
	struct nbd_server *server = state;

	if (!listener_stop(&server->listener) ||
	    !connections_stop(&server->connections))
		return false;
	free(server);
	return true;
}

const struct front nbd_front = { .start = start, .stop = stop };
