/* SPDX-License-Identifier: GPL-2.0 */
/* A blocking client of one generic netlink family. Any thread may call. */
#ifndef BASE_NETLINK_H
#define BASE_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "base/report.h"

struct netlink {
	struct nl_sock *socket;
	u16 family;
	u32 version; /* the kernel's */
	u32 reply[2048]; /* the last one, which attributes point into */
};

/*
 * Gives -ENOENT if the kernel has no such family. It can block for as long as
 * another family's handler runs, and nbd's wait for I/O.
 */
int netlink_open(struct netlink *netlink, const char *family,
		 struct error *error);
/* Another socket to the family that @known has. It does not block. */
int netlink_open_like(struct netlink *netlink, const struct netlink *known,
		      struct error *error);
void netlink_close(struct netlink *netlink);
int netlink_fd(const struct netlink *netlink);

/* A message to fill with nla_put_*(). It has room for a page. */
struct nl_msg *netlink_message(const struct netlink *netlink, u8 cmd,
			       u8 version);

/* Frees @message. It asks for an ack only if its flags say so. */
int netlink_send(struct netlink *netlink, struct nl_msg *message,
		 struct error *error);

/*
 * Unpacks one message into @attrs[0] to @attrs[@max]. Gives its command, 0 for
 * an ack, or the kernel's refusal with its own words in @error.
 */
int netlink_parse(void *data, size_t len, struct nlattr **attrs, int max,
		  struct error *error);

/* Waits for one message, and gives what netlink_parse() makes of it. */
int netlink_receive(struct netlink *netlink, struct nlattr **attrs, int max,
		    struct error *error);

#endif
