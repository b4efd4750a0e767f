/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The daemon's channel to the module (urbd/protocol.h): it takes object
 * requests, runs them and completes them. Only the I/O thread may call.
 */
#ifndef FRONT_NETLINK_CHANNEL_H
#define FRONT_NETLINK_CHANNEL_H

#include "base/loop.h"
#include "control/module.h"
#include "image/image.h"

struct module_channel;

/* One device on a channel. The caller owns it and fills the first part. */
struct attachment {
	struct opener *opener; /* NULL for a device with no storage */
	/* Called whenever it is @closed and has nothing in flight. */
	void (*drained)(struct attachment *attachment);
	bool closed; /* further requests fail; set when the device is removed */

	u16 number;
	u32 in_flight;
};

/* @module is any open socket to it, and stays the caller's. */
int module_channel_open(struct loop *loop, const struct netlink *module,
			struct module_channel **out, struct error *error);

/*
 * For a channel with no attachments: sends the last completions, frees it and
 * then calls @done. Requests that it has not taken go to the next channel.
 */
void module_channel_close(struct module_channel *channel,
			  void (*done)(void *arg), void *arg);

/* Takes no more requests, and leaves them for the next daemon. */
void module_channel_halt(struct module_channel *channel);

int module_channel_attach(struct module_channel *channel,
			  struct attachment *attachment, struct error *error);
/* Nothing of @attachment's may be in flight. */
void module_channel_detach(struct module_channel *channel,
			   struct attachment *attachment);

/* A command about @attachment, to send from @module. */
struct nl_msg *module_channel_message(const struct module_channel *channel,
				      const struct attachment *attachment,
				      const struct netlink *module,
				      enum urbd_cmd cmd);

#endif
