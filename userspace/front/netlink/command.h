/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A command to the module that may wait for I/O, which the loop goes on serving
 * meanwhile. Each has its own socket, so none waits for another and no reply is
 * lost. Only the I/O thread may call.
 */
#ifndef FRONT_NETLINK_COMMAND_H
#define FRONT_NETLINK_COMMAND_H

#include "base/loop.h"
#include "control/module.h"

/* The caller owns it, fills the first part and keeps it until done(). */
struct module_command {
	struct netlink module; /* open; closed before done() */
	struct error *error;
	/* Gets the device's index, or a negative errno. */
	void (*done)(struct module_command *command, int result);

	struct loop_op op;
};

/* Frees @message. If this fails, it closes the socket and done() is not run. */
int module_command_start(struct module_command *command, struct loop *loop,
			 struct nl_msg *message);

#endif
