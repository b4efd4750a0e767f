/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's end of control.sock. Only the I/O thread may call. */
#ifndef CONTROL_SERVER_H
#define CONTROL_SERVER_H

#include "base/loop.h"
#include "control/call.h"

struct server;

/* @services ends with an empty entry, and must outlive the server. */
int server_start(struct loop *loop, const char *run_dir,
		 const struct service *services, struct server **out,
		 struct error *error);

/*
 * Changes the defaults, before any client comes. Those past @clients wait their
 * turn. But those that are in may be waiting for them, as a command does for
 * its second connection or for the other end of its pipe. So once nobody has
 * left for @patience, they are refused instead.
 */
void server_set_limits(struct server *server, u32 clients, u64 patience);

/*
 * Takes no more calls and lets running ones finish. Call after each turn of the
 * loop until it gives true, which means that the server is freed.
 */
bool server_stop(struct server *server);

#endif
