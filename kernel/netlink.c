// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/file.h>
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "control.h"
#include "io.h"
#include "main.h"
#include "netlink.h"

/* Netlink silently drops a buffer that came from the memory reserves. */
#define GFP_REQUESTS (GFP_ATOMIC | __GFP_NOMEMALLOC | __GFP_NOWARN)
#define GFP_REPLY (GFP_KERNEL | __GFP_NOMEMALLOC)

static struct genl_family family;

/* The attributes of both kinds of message fit by construction. */
int urbd_netlink_send_requests(const struct urbd_channel *channel, bool holding)
{
	const int bytes = channel->batched * sizeof(struct urbd_request);
	struct sk_buff *skb = genlmsg_new(
		nla_total_size(bytes) + nla_total_size(0), GFP_REQUESTS);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put(skb, 0, 0, &family, 0, URBD_CMD_REQUESTS);
	nla_put(skb, URBD_ATTR_REQUESTS, bytes, channel->batch);
	if (holding)
		nla_put_flag(skb, URBD_ATTR_HOLDING);
	genlmsg_end(skb, header);
	return genlmsg_unicast(sock_net(channel->socket), skb, channel->portid);
}

static struct urbd_reply *create_reply(struct sk_buff *skb,
				       const struct genl_info *info)
{
	struct urbd_reply *reply = kzalloc(sizeof(*reply), GFP_KERNEL);

	if (!reply)
		return NULL;
	reply->skb = genlmsg_new(2 * nla_total_size(sizeof(u32)), GFP_REPLY);
	if (!reply->skb) {
		kfree(reply);
		return NULL;
	}
	reply->socket = NETLINK_CB(skb).sk;
	sock_hold(reply->socket);
	reply->portid = info->snd_portid;
	reply->sequence = info->snd_seq;
	reply->extack = info->extack;
	return reply;
}

static void free_reply(struct urbd_reply *reply)
{
	nlmsg_free(reply->skb);
	sock_put(reply->socket);
	kfree(reply);
}

void urbd_reply_send(struct urbd_reply *reply, u32 index, int err)
{
	void *header = genlmsg_put(reply->skb, reply->portid, reply->sequence,
				   &family, 0, URBD_CMD_DONE);

	nla_put_u32(reply->skb, URBD_ATTR_ERROR, -err);
	nla_put_u32(reply->skb, URBD_ATTR_INDEX, index);
	genlmsg_end(reply->skb, header);
	if (!sock_flag(reply->socket, SOCK_DEAD)) {
		genlmsg_unicast(sock_net(reply->socket), reply->skb,
				reply->portid);
		reply->skb = NULL;
	}
	free_reply(reply);
}

static int run_on_channel(struct urbd_channel *channel,
			  const struct urbd_message *message,
			  struct urbd_reply *reply)
{
	if (message->cmd == URBD_CMD_REMOVE)
		return urbd_device_remove(message, reply);
	if (!channel)
		return urbd_refuse(
			reply->extack, -EBADF,
			"the channel is no open file of " URBD_CONTROL_PATH);
	if (message->cmd == URBD_CMD_CONNECT)
		return urbd_control_connect(channel, reply);
	if (!channel->connected)
		return urbd_refuse(reply->extack, -ENOTCONN,
				   "the channel is not connected");
	if (message->cmd == URBD_CMD_ADD)
		return urbd_device_add(channel, message, reply);
	if (message->cmd == URBD_CMD_ATTACH)
		return urbd_device_attach(channel, message, reply);
	return urbd_device_update(channel, message, reply);
}

static int handle_control(struct sk_buff *skb, const struct genl_info *info,
			  const struct urbd_message *message)
{
	struct file *file =
		message->cmd == URBD_CMD_REMOVE ? NULL : fget(message->channel);
	struct urbd_channel *channel = file ? urbd_control_channel(file) : NULL;
	const unsigned int state = urbd_lock();
	struct urbd_reply *reply = create_reply(skb, info);
	const int err =
		reply ? run_on_channel(channel, message, reply) : -ENOMEM;

	urbd_unlock(state);
	if (err && reply)
		free_reply(reply);
	if (file)
		fput(file);
	return err;
}

static int handle_completions(struct sk_buff *skb, const struct genl_info *info,
			      const struct urbd_message *message)
{
	struct urbd_channel *channel;
	bool matched = true;

	rcu_read_lock();
	channel = urbd_control_find(NETLINK_CB(skb).sk);
	if (!channel) {
		rcu_read_unlock();
		return urbd_refuse(info->extack, -ENOTCONN,
				   "only a channel's socket may complete");
	}
	for (u32 i = 0; i < message->nr_completions; i++)
		matched &= urbd_io_complete(channel, &message->completions[i]);
	urbd_channel_answered(channel);
	rcu_read_unlock();
	return matched ? 0 :
			 urbd_refuse(info->extack, -ESTALE,
				     "a completion matches no request");
}

static int handle_message(struct sk_buff *skb, struct genl_info *info)
{
	struct urbd_message message;
	int err;

	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return urbd_refuse(info->extack, -EPERM,
				   "this needs CAP_SYS_ADMIN");
	err = urbd_message_parse(info->nlhdr, &message, info->extack);
	if (err == -EPROTONOSUPPORT)
		pr_warn_ratelimited(
			"%s speaks protocol version %u, and this module %u\n",
			current->comm, info->genlhdr->version,
			URBD_PROTOCOL_VERSION);
	if (err)
		return err;
	if (message.cmd == URBD_CMD_COMPLETE)
		return handle_completions(skb, info, &message);
	return handle_control(skb, info, &message);
}

static const struct genl_small_ops ops[] = {
	{ .cmd = URBD_CMD_COMPLETE, .doit = handle_message },
	{ .cmd = URBD_CMD_CONNECT, .doit = handle_message },
	{ .cmd = URBD_CMD_ADD, .doit = handle_message },
	{ .cmd = URBD_CMD_ATTACH, .doit = handle_message },
	{ .cmd = URBD_CMD_UPDATE, .doit = handle_message },
	{ .cmd = URBD_CMD_REMOVE, .doit = handle_message },
};

/*
 * The family has no policy, and message.c applies its own: generic netlink
 * would allocate to parse each message, and lose completions if that failed.
 */
static struct genl_family family __ro_after_init = {
	.name = URBD_FAMILY_NAME,
	.version = URBD_PROTOCOL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.small_ops = ops,
	.n_small_ops = ARRAY_SIZE(ops),
	.resv_start_op = URBD_CMD_COMPLETE + 1,
};

int __init urbd_netlink_init(void)
{
	return genl_register_family(&family);
}

void urbd_netlink_exit(void)
{
	genl_unregister_family(&family);
}
