/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The generic netlink family. All handlers share a lock with the loading of any
 * other family, so none of them waits for I/O.
 */
#ifndef URBD_NETLINK_H
#define URBD_NETLINK_H

#include <linux/netlink.h>

#include "channel.h"

/* The DONE that a command is owed. Allocated first, so that it cannot fail. */
struct urbd_reply {
	struct sock *socket;
	u32 portid;
	u32 sequence;
	struct sk_buff *skb;
	struct netlink_ext_ack *extack; /* only until the handler returns */

	/* For a command that goes on after its handler. */
	struct work_struct work;
	struct urbd_device *device;
};

int urbd_netlink_init(void);
void urbd_netlink_exit(void);

/* Frees @reply. */
void urbd_reply_send(struct urbd_reply *reply, u32 index, int err);

/* Sends the channel's batch, or fails. Does not sleep. */
int urbd_netlink_send_requests(const struct urbd_channel *channel,
			       bool holding);

#endif
