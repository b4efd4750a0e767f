// SPDX-License-Identifier: GPL-2.0
#include <netlink/genl/genl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/netlink.h"

static int system_error(struct error *error, const char *action)
{
	const int err = errno;

	return fail(error, -err, "cannot %s: %s", action, strerror(err));
}

static int resolve(struct netlink *netlink, const char *family,
		   struct error *error)
{
	struct nlattr *attrs[CTRL_ATTR_MAX + 1] = { 0 };
	struct nl_msg *message;
	int result;

	message = netlink_message(netlink, CTRL_CMD_GETFAMILY, 1);
	nla_put_string(message, CTRL_ATTR_FAMILY_NAME, family);
	result = netlink_send(netlink, message, error) ?:
			 netlink_receive(netlink, attrs, CTRL_ATTR_MAX, error);
	if (result < 0)
		return result;
	if (!attrs[CTRL_ATTR_FAMILY_ID] || !attrs[CTRL_ATTR_VERSION])
		return fail(error, -EPROTO,
			    "the kernel did not describe the netlink family %s",
			    family);
	netlink->family = nla_get_u16(attrs[CTRL_ATTR_FAMILY_ID]);
	netlink->version = nla_get_u32(attrs[CTRL_ATTR_VERSION]);
	return 0;
}

static int connect_socket(struct netlink *netlink, struct error *error)
{
	const int err = genl_connect(netlink->socket);
	const int on = 1;

	if (err)
		return fail(error, -EIO, "cannot open a netlink socket: %s",
			    nl_geterror(err));
	nl_socket_disable_auto_ack(netlink->socket);
	/* Refusals then hold a reason, and no copy of the request. */
	if (setsockopt(netlink_fd(netlink), SOL_NETLINK, NETLINK_EXT_ACK, &on,
		       sizeof(on)) ||
	    setsockopt(netlink_fd(netlink), SOL_NETLINK, NETLINK_CAP_ACK, &on,
		       sizeof(on)))
		return system_error(error, "set up a netlink socket");
	return 0;
}

int netlink_open_like(struct netlink *netlink, const struct netlink *known,
		      struct error *error)
{
	int err;

	netlink->family = known->family;
	netlink->version = known->version;
	netlink->socket = nl_socket_alloc();
	if (!netlink->socket)
		abort();
	err = connect_socket(netlink, error);
	if (err)
		netlink_close(netlink);
	return err;
}

int netlink_open(struct netlink *netlink, const char *family,
		 struct error *error)
{
	static const struct netlink control = { .family = GENL_ID_CTRL };
	int err = netlink_open_like(netlink, &control, error);

	if (err)
		return err;
	err = resolve(netlink, family, error);
	if (err)
		netlink_close(netlink);
	return err;
}

void netlink_close(struct netlink *netlink)
{
	nl_socket_free(netlink->socket);
	netlink->socket = NULL;
}

int netlink_fd(const struct netlink *netlink)
{
	return nl_socket_get_fd(netlink->socket);
}

struct nl_msg *netlink_message(const struct netlink *netlink, u8 cmd,
			       u8 version)
{
	struct nl_msg *message = nlmsg_alloc();

	if (!message)
		abort();
	genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, netlink->family, 0, 0,
		    cmd, version);
	return message;
}

int netlink_send(struct netlink *netlink, struct nl_msg *message,
		 struct error *error)
{
	const int err = nl_send_auto(netlink->socket, message) < 0 ?
				system_error(error, "send to the kernel") :
				0;

	nlmsg_free(message);
	return err;
}

static int parse_ack(struct nlmsghdr *header, struct error *error)
{
	const struct nlmsgerr *ack = nlmsg_data(header);
	const struct nlattr *reason = NULL;

	if (!ack->error)
		return 0;
	if (header->nlmsg_flags & NLM_F_ACK_TLVS)
		reason = nlmsg_find_attr(header, sizeof(*ack),
					 NLMSGERR_ATTR_MSG);
	return fail(error, ack->error, "%s",
		    reason ? nla_get_string(reason) : strerror(-ack->error));
}

int netlink_parse(void *data, size_t len, struct nlattr **attrs, int max,
		  struct error *error)
{
	struct nlmsghdr *header = data;

	if (nlmsg_ok(header, (int)len)) {
		if (header->nlmsg_type == NLMSG_ERROR) {
			for (int i = 0; i <= max; i++)
				attrs[i] = NULL;
			return parse_ack(header, error);
		}
		if (!genlmsg_parse(header, 0, attrs, max, NULL))
			return genlmsg_hdr(header)->cmd;
	}
	return fail(error, -EPROTO, "a netlink message is malformed");
}

int netlink_receive(struct netlink *netlink, struct nlattr **attrs, int max,
		    struct error *error)
{
	const ssize_t len =
		TEMP_FAILURE_RETRY(recv(netlink_fd(netlink), netlink->reply,
					sizeof(netlink->reply), 0));

	if (len < 0)
		return system_error(error, "receive from the kernel");
	return netlink_parse(netlink->reply, len, attrs, max, error);
}
