/* SPDX-License-Identifier: GPL-2.0 */
/* Checks and unpacks messages from user space. It changes no state. */
#ifndef URBD_MESSAGE_H
#define URBD_MESSAGE_H

#include <linux/netlink.h>
#include <linux/uuid.h>
#include <urbd/protocol.h>
#include <urbd/stripe.h>

/* What a device is bound to for life. */
struct urbd_identity {
	uuid_t store;
	uuid_t image;
	struct urbd_layout layout;
	bool read_only;
};

/* What a command does not carry is zero. Pointers are into the message. */
struct urbd_message {
	u8 cmd;
	bool force;
	bool no_trim;
	u32 channel;
	u32 attachment;
	u32 index;
	u32 timeout;
	u32 queue_depth;
	u64 size;
	struct urbd_identity identity;
	const char *pool;
	const char *namespace;
	const char *name;
	const char *snap;
	const struct urbd_completion *completions;
	u32 nr_completions;
};

int urbd_message_parse(const struct nlmsghdr *header,
		       struct urbd_message *message,
		       struct netlink_ext_ack *extack);

/* Returns @err, with @reason (a constant) for the sender to show. */
static inline int urbd_refuse(struct netlink_ext_ack *extack, int err,
			      const char *reason)
{
	extack->_msg = reason;
	return err;
}

#endif
