// SPDX-License-Identifier: GPL-2.0
#include <linux/stringify.h>
#include <net/genetlink.h>

#include "message.h"

#define ATTR(name) BIT(URBD_ATTR_##name)
#define TARGET (ATTR(CHANNEL) | ATTR(ATTACHMENT))
#define IDENTITY                                             \
	(ATTR(STORE_UUID) | ATTR(IMAGE_UUID) | ATTR(ORDER) | \
	 ATTR(STRIPE_UNIT) | ATTR(STRIPE_COUNT))
#define NAMES (ATTR(POOL) | ATTR(NAMESPACE) | ATTR(NAME) | ATTR(SNAP))

static const struct {
	u32 required;
	u32 optional;
} grammar[] = {
	[URBD_CMD_CONNECT] = { ATTR(CHANNEL) },
	[URBD_CMD_ADD] = { TARGET | IDENTITY | ATTR(SIZE) | NAMES,
			   ATTR(READ_ONLY) | ATTR(TIMEOUT) | ATTR(QUEUE_DEPTH) |
				   ATTR(NO_TRIM) },
	[URBD_CMD_ATTACH] = { TARGET | IDENTITY | ATTR(INDEX),
			      ATTR(READ_ONLY) },
	[URBD_CMD_UPDATE] = { TARGET | ATTR(SIZE) | NAMES },
	[URBD_CMD_REMOVE] = { ATTR(INDEX), ATTR(FORCE) },
	[URBD_CMD_COMPLETE] = { ATTR(COMPLETIONS) },
};

static const struct nla_policy policy[URBD_ATTR_MAX + 1] = {
	[URBD_ATTR_CHANNEL] = { .type = NLA_U32 },
	[URBD_ATTR_ATTACHMENT] =
		NLA_POLICY_MAX(NLA_U32, URBD_MAX_ATTACHMENTS - 1),
	[URBD_ATTR_INDEX] = { .type = NLA_U32 },
	[URBD_ATTR_STORE_UUID] = NLA_POLICY_EXACT_LEN(URBD_UUID_BYTES),
	[URBD_ATTR_IMAGE_UUID] = NLA_POLICY_EXACT_LEN(URBD_UUID_BYTES),
	[URBD_ATTR_ORDER] = { .type = NLA_U32 },
	[URBD_ATTR_STRIPE_UNIT] = { .type = NLA_U32 },
	[URBD_ATTR_STRIPE_COUNT] = { .type = NLA_U32 },
	[URBD_ATTR_READ_ONLY] = { .type = NLA_FLAG },
	[URBD_ATTR_SIZE] = { .type = NLA_U64 },
	[URBD_ATTR_POOL] = { .type = NLA_NUL_STRING, .len = URBD_MAX_NAME },
	[URBD_ATTR_NAMESPACE] = { .type = NLA_NUL_STRING,
				  .len = URBD_MAX_NAME },
	[URBD_ATTR_NAME] = { .type = NLA_NUL_STRING, .len = URBD_MAX_NAME },
	[URBD_ATTR_SNAP] = { .type = NLA_NUL_STRING, .len = URBD_MAX_NAME },
	[URBD_ATTR_TIMEOUT] = { .type = NLA_U32 },
	[URBD_ATTR_QUEUE_DEPTH] = NLA_POLICY_MAX(NLA_U32, URBD_MAX_QUEUE_DEPTH),
	[URBD_ATTR_NO_TRIM] = { .type = NLA_FLAG },
	[URBD_ATTR_FORCE] = { .type = NLA_FLAG },
	[URBD_ATTR_COMPLETIONS] = { .type = NLA_BINARY,
				    .len = URBD_MAX_BATCH *
					   sizeof(struct urbd_completion) },
};

static int unpack_completions(const struct nlattr *attr,
			      struct urbd_message *message,
			      struct netlink_ext_ack *extack)
{
	if (nla_len(attr) % sizeof(struct urbd_completion))
		return urbd_refuse(extack, -EINVAL,
				   "a completion is cut short");
	message->completions = nla_data(attr);
	message->nr_completions =
		nla_len(attr) / sizeof(struct urbd_completion);
	return 0;
}

static int unpack_identity(struct nlattr *const *attrs,
			   struct urbd_identity *identity,
			   struct netlink_ext_ack *extack)
{
	struct urbd_layout *layout = &identity->layout;
	const char *reason;

	import_uuid(&identity->store, nla_data(attrs[URBD_ATTR_STORE_UUID]));
	import_uuid(&identity->image, nla_data(attrs[URBD_ATTR_IMAGE_UUID]));
	identity->read_only = nla_get_flag(attrs[URBD_ATTR_READ_ONLY]);
	layout->order = nla_get_u32(attrs[URBD_ATTR_ORDER]);
	layout->stripe_unit = nla_get_u32(attrs[URBD_ATTR_STRIPE_UNIT]);
	layout->stripe_count = nla_get_u32(attrs[URBD_ATTR_STRIPE_COUNT]);
	reason = urbd_layout_check(layout);
	return reason ? urbd_refuse(extack, -EINVAL, reason) : 0;
}

static u32 u32_or_zero(const struct nlattr *attr)
{
	return attr ? nla_get_u32(attr) : 0;
}

static int unpack_control(struct nlattr *const *attrs,
			  struct urbd_message *message,
			  struct netlink_ext_ack *extack)
{
	message->force = nla_get_flag(attrs[URBD_ATTR_FORCE]);
	message->channel = u32_or_zero(attrs[URBD_ATTR_CHANNEL]);
	message->attachment = u32_or_zero(attrs[URBD_ATTR_ATTACHMENT]);
	message->index = u32_or_zero(attrs[URBD_ATTR_INDEX]);
	message->timeout = u32_or_zero(attrs[URBD_ATTR_TIMEOUT]);
	message->queue_depth = u32_or_zero(attrs[URBD_ATTR_QUEUE_DEPTH]);
	message->no_trim = nla_get_flag(attrs[URBD_ATTR_NO_TRIM]);
	if (attrs[URBD_ATTR_SIZE])
		message->size = nla_get_u64(attrs[URBD_ATTR_SIZE]);
	if (attrs[URBD_ATTR_NAME]) {
		message->pool = nla_data(attrs[URBD_ATTR_POOL]);
		message->namespace = nla_data(attrs[URBD_ATTR_NAMESPACE]);
		message->name = nla_data(attrs[URBD_ATTR_NAME]);
		message->snap = nla_data(attrs[URBD_ATTR_SNAP]);
	}

	if (message->size > URBD_MAX_IMAGE_SIZE)
		return urbd_refuse(extack, -EINVAL,
				   "the size must be at most 1 EiB");
	if (message->timeout > URBD_MAX_TIMEOUT)
		return urbd_refuse(extack, -EINVAL,
				   "the timeout must be at most " __stringify(
					   URBD_MAX_TIMEOUT) " seconds");
	if (!attrs[URBD_ATTR_ORDER])
		return 0;
	return unpack_identity(attrs, &message->identity, extack);
}

static int check_grammar(u8 cmd, struct nlattr *const *attrs,
			 struct netlink_ext_ack *extack)
{
	u32 present = 0;

	for (u32 type = 1; type <= URBD_ATTR_MAX; type++)
		present |= attrs[type] ? BIT(type) : 0;
	if (grammar[cmd].required & ~present)
		return urbd_refuse(
			extack, -EINVAL,
			"the command lacks an attribute that it needs");
	if (present & ~(grammar[cmd].required | grammar[cmd].optional))
		return urbd_refuse(
			extack, -EINVAL,
			"an attribute does not belong to the command");
	return 0;
}

int urbd_message_parse(const struct nlmsghdr *header,
		       struct urbd_message *message,
		       struct netlink_ext_ack *extack)
{
	const struct genlmsghdr *generic = nlmsg_data(header);
	struct nlattr *attrs[URBD_ATTR_MAX + 1];
	int err;

	if (nlmsg_len(header) < (int)GENL_HDRLEN)
		return urbd_refuse(extack, -EINVAL, "the header is cut short");
	if (generic->version != URBD_PROTOCOL_VERSION)
		return urbd_refuse(
			extack, -EPROTONOSUPPORT,
			"the module speaks protocol version " __stringify(
				URBD_PROTOCOL_VERSION) " only");
	if (generic->cmd >= ARRAY_SIZE(grammar) ||
	    !grammar[generic->cmd].required)
		return urbd_refuse(extack, -EOPNOTSUPP, "unknown command");
	err = nlmsg_parse(header, GENL_HDRLEN, attrs, URBD_ATTR_MAX, policy, extack) ?:
		      check_grammar(generic->cmd, attrs, extack);
	if (err)
		return err;

	*message = (struct urbd_message){ .cmd = generic->cmd };
	if (message->cmd == URBD_CMD_COMPLETE)
		return unpack_completions(attrs[URBD_ATTR_COMPLETIONS], message,
					  extack);
	return unpack_control(attrs, message, extack);
}
