/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's end of control.sock. Only the I/O thread may call. */
#ifndef CONTROL_SERVER_H
#define CONTROL_SERVER_H

#include "base/loop.h"
#include "control/call.h"

/* Further clients wait their turn. */
#define CONTROL_MAX_CLIENTS 128

struct server;

/* @services ends with an empty entry, and must outlive the server. */
int server_start(struct loop *loop, const char *run_dir,
		 const struct service *services, struct server **out,
		 struct error *error);

/*
 * Takes no more calls and lets running ones finish. Call after each turn of the
 * loop until it gives true, which means that the server is freed.
 */
bool server_stop(struct server *server);

#endif
