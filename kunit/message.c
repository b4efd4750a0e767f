// SPDX-License-Identifier: GPL-2.0
#include "../kernel/message.c"

#include "random.h"

#define DRAFT_BYTES 2048

struct draft {
	struct nlmsghdr header;
	struct genlmsghdr generic;
	u8 attrs[DRAFT_BYTES];
	struct urbd_message parsed;
};

static struct draft *draft_of(struct kunit *test, u8 cmd)
{
	struct draft *draft = kunit_kzalloc(test, sizeof(*draft), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, draft);
	draft->header.nlmsg_len = offsetof(struct draft, attrs);
	draft->generic.cmd = cmd;
	draft->generic.version = URBD_PROTOCOL_VERSION;
	return draft;
}

/* The last attribute of a type is the one that counts. */
static void put(struct draft *draft, u16 type, const void *data, u16 len)
{
	struct nlattr *attr = (void *)draft + draft->header.nlmsg_len;

	attr->nla_type = type;
	attr->nla_len = nla_attr_size(len);
	if (data)
		memcpy(nla_data(attr), data, len);
	draft->header.nlmsg_len += nla_total_size(len);
}

static void put_u32(struct draft *draft, u16 type, u32 value)
{
	put(draft, type, &value, sizeof(value));
}

static void put_size(struct draft *draft, u64 size)
{
	put(draft, URBD_ATTR_SIZE, &size, sizeof(size));
}

static struct draft *add_draft(struct kunit *test)
{
	struct draft *draft = draft_of(test, URBD_CMD_ADD);

	put_u32(draft, URBD_ATTR_CHANNEL, 3);
	put_u32(draft, URBD_ATTR_ATTACHMENT, 7);
	put(draft, URBD_ATTR_STORE_UUID, "0123456789abcdef", 16);
	put(draft, URBD_ATTR_IMAGE_UUID, "fedcba9876543210", 16);
	put_u32(draft, URBD_ATTR_ORDER, 22);
	put_u32(draft, URBD_ATTR_STRIPE_UNIT, 512);
	put_u32(draft, URBD_ATTR_STRIPE_COUNT, U32_MAX);
	put_size(draft, 5ULL << 40);
	put(draft, URBD_ATTR_POOL, "rbd", 4);
	put(draft, URBD_ATTR_NAMESPACE, "", 1);
	put(draft, URBD_ATTR_SNAP, "", 1);
	put(draft, URBD_ATTR_NAME, "disk", 5);
	return draft;
}

/* Parses a copy with nothing to spare, so that KASAN sees any overrun. */
static int parse(struct kunit *test, struct draft *draft)
{
	const u32 len = draft->header.nlmsg_len;
	void *copy = kunit_kmalloc(test, len, GFP_KERNEL);
	struct netlink_ext_ack extack = {};
	int err;

	KUNIT_ASSERT_NOT_NULL(test, copy);
	memcpy(copy, draft, len);
	err = urbd_message_parse(copy, &draft->parsed, &extack);
	if (err)
		KUNIT_EXPECT_NOT_NULL(test, extack._msg);
	return err;
}

static void an_add_is_unpacked(struct kunit *test)
{
	struct draft *draft = add_draft(test);
	const struct urbd_message *message = &draft->parsed;

	put(draft, URBD_ATTR_READ_ONLY, NULL, 0);
	put_u32(draft, URBD_ATTR_TIMEOUT, 30);
	KUNIT_ASSERT_EQ(test, parse(test, draft), 0);
	KUNIT_EXPECT_EQ(test, message->channel, 3);
	KUNIT_EXPECT_EQ(test, message->attachment, 7);
	KUNIT_EXPECT_EQ(test, message->timeout, 30);
	KUNIT_EXPECT_EQ(test, message->size, 5ULL << 40);
	KUNIT_EXPECT_EQ(test, message->identity.store.b[15], 'f');
	KUNIT_EXPECT_EQ(test, message->identity.image.b[15], '0');
	KUNIT_EXPECT_EQ(test, message->identity.layout.stripe_count, U32_MAX);
	KUNIT_EXPECT_TRUE(test, message->identity.read_only);
	KUNIT_EXPECT_STREQ(test, message->name, "disk");
}

static void bad_numbers_are_refused(struct kunit *test)
{
	static const struct {
		u16 type;
		u32 value;
	} bad[] = {
		{ URBD_ATTR_ATTACHMENT, URBD_MAX_ATTACHMENTS },
		{ URBD_ATTR_ORDER, URBD_MIN_ORDER - 1 },
		{ URBD_ATTR_ORDER, URBD_MAX_ORDER + 1 },
		{ URBD_ATTR_STRIPE_UNIT, 0 },
		{ URBD_ATTR_STRIPE_UNIT, 256 },
		{ URBD_ATTR_STRIPE_UNIT, 1536 },
		{ URBD_ATTR_STRIPE_UNIT, 1 << 23 },
		{ URBD_ATTR_STRIPE_COUNT, 0 },
		{ URBD_ATTR_TIMEOUT, URBD_MAX_TIMEOUT + 1 },
		{ URBD_ATTR_INDEX, 0 }, /* belongs to other commands */
		{ URBD_ATTR_ERROR, 0 }, /* goes the other way */
		{ URBD_ATTR_MAX + 1, 0 },
	};
	struct draft *draft;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		draft = add_draft(test);
		put_u32(draft, bad[i].type, bad[i].value);
		KUNIT_EXPECT_LT_MSG(test, parse(test, draft), 0, "case %zu", i);
	}
	draft = add_draft(test);
	put_size(draft, URBD_MAX_IMAGE_SIZE + 1);
	KUNIT_EXPECT_EQ(test, parse(test, draft), -EINVAL);
}

static void names_must_end_in_time(struct kunit *test)
{
	char name[URBD_MAX_NAME + 2] = "";
	struct draft *draft = add_draft(test);

	memset(name, 'n', URBD_MAX_NAME + 1);
	put(draft, URBD_ATTR_NAME, name + 1, sizeof(name) - 1);
	KUNIT_EXPECT_EQ(test, parse(test, draft), 0);
	put(draft, URBD_ATTR_NAME, name, sizeof(name));
	KUNIT_EXPECT_LT(test, parse(test, draft), 0);

	draft = add_draft(test);
	put(draft, URBD_ATTR_POOL, "pool", 4);
	KUNIT_EXPECT_LT(test, parse(test, draft), 0);
}

static void a_message_cut_short_is_refused(struct kunit *test)
{
	struct draft *draft = add_draft(test);

	/* The last three bytes are padding. */
	draft->header.nlmsg_len -= 3;
	while (--draft->header.nlmsg_len >= NLMSG_HDRLEN)
		KUNIT_ASSERT_LT(test, parse(test, draft), 0);
}

static void other_versions_and_commands_are_refused(struct kunit *test)
{
	static const u8 unknown[] = { 0, URBD_CMD_REQUESTS, URBD_CMD_DONE,
				      255 };
	struct draft *draft = add_draft(test);

	draft->generic.version++;
	KUNIT_EXPECT_EQ(test, parse(test, draft), -EPROTONOSUPPORT);
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		KUNIT_EXPECT_EQ(test, parse(test, draft_of(test, unknown[i])),
				-EOPNOTSUPP);
}

static void completions_are_whole_and_bounded(struct kunit *test)
{
	const u16 size = sizeof(struct urbd_completion);

	for (u16 len = 0; len <= (URBD_MAX_BATCH + 1) * size; len += 2) {
		struct draft *draft = draft_of(test, URBD_CMD_COMPLETE);
		const bool valid =
			len % size == 0 && len / size <= URBD_MAX_BATCH;

		put(draft, URBD_ATTR_COMPLETIONS, NULL, len);
		KUNIT_ASSERT_EQ(test, !parse(test, draft), valid);
		if (valid)
			KUNIT_ASSERT_EQ(test, draft->parsed.nr_completions,
					len / size);
	}
}

static void what_survives_damage_is_valid(struct kunit *test)
{
	for (int round = 0; round < 500; round++) {
		struct draft *draft = add_draft(test);
		const struct urbd_message *message = &draft->parsed;
		const u32 len =
			draft->header.nlmsg_len - offsetof(struct draft, attrs);

		for (int flips = 0; flips <= round % 3; flips++)
			draft->attrs[urbd_random_below(test, len)] ^=
				BIT(urbd_random_below(test, 8));
		if (parse(test, draft))
			continue;
		KUNIT_ASSERT_NULL(test,
				  urbd_layout_check(&message->identity.layout));
		KUNIT_ASSERT_LT(test, message->attachment,
				URBD_MAX_ATTACHMENTS);
		KUNIT_ASSERT_LE(test, message->size, URBD_MAX_IMAGE_SIZE);
		KUNIT_ASSERT_LE(test, strlen(message->name), URBD_MAX_NAME);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(an_add_is_unpacked),
	KUNIT_CASE(bad_numbers_are_refused),
	KUNIT_CASE(names_must_end_in_time),
	KUNIT_CASE(a_message_cut_short_is_refused),
	KUNIT_CASE(other_versions_and_commands_are_refused),
	KUNIT_CASE(completions_are_whole_and_bounded),
	KUNIT_CASE(what_survives_damage_is_valid),
	{},
};

static struct kunit_suite message_suite = {
	.name = "urbd_message",
	.init = urbd_random_init,
	.test_cases = cases,
};

kunit_test_suite(message_suite);
