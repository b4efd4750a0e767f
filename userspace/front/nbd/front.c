// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/listener.h"
#include "front/nbd/mapping.h"

struct nbd_server {
	struct listener listener;
	struct connections connections;
	struct nbd_mappings mappings;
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
	nbd_mappings_start(&server->mappings, env, &server->connections);
	*state = server;
	return 0;
}

static bool stop(void *state)
{
	struct nbd_server *server = state;

	if (!listener_stop(&server->listener) ||
	    !nbd_mappings_stop(&server->mappings) ||
	    !connections_stop(&server->connections))
		return false;
	nbd_mappings_release(&server->mappings);
	free(server);
	return true;
}

static void map(struct call *call, void *state)
{
	struct nbd_server *server = state;

	nbd_mapping_create(&server->mappings, call);
}

static const struct method methods[] = {
	{ "urbd.nbd.Map", map,
	  PARAMS({ "spec", PARAM_STRING, true },
		 { "read_only", PARAM_BOOL, false },
		 { "no_trim", PARAM_BOOL, false },
		 { "timeout", PARAM_U64, false }) },
	{ 0 },
};

const struct front nbd_front = {
	.start = start,
	.stop = stop,
	.methods = methods,
};
