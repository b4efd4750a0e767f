// SPDX-License-Identifier: GPL-2.0
/* The bytes here are spelled out from the protocol, not from protocol.h. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "front/nbd/handshake.h"

#include <cmocka.h>

#define BYTES(text) ((struct slice){ text, sizeof(text) - 1 })
#define DISK "\0\0\0\4disk"
#define ALLOCATION "\0\0\0\17base:allocation"
#define REPLY "\0\3\xe8\x89\x04\x55\x65\xa9"
#define EXPORTS 1000

static struct handshake handshake;

static int find(void *arg, const char *name, bool chosen,
		struct nbd_export *export, struct error *error)
{
	if (strncmp(name, "disk", 4) != 0)
		return (fail)(error, -ENOENT, "no such image");
	*export = (struct nbd_export){ .size = 0x0102030405,
				       .read_only = strchr(name, '@'),
				       .multi_conn = true };
	return 0;
}

static int list(void *arg, const char *after,
		int (*visit)(void *handshake, const char *name),
		struct handshake *visitor)
{
	size_t len = after ? strlen(after) + 1 : 1;
	char name[NBD_MAX_NAME + 1];
	int err = 0;

	for (; len <= EXPORTS && !err; len++) {
		memset(name, 'x', len);
		name[len] = 0;
		err = visit(visitor, name);
	}
	return err;
}

/* The snapshots are named by digits, and none is among the newest. */
static void find_bitmaps(void *arg, const char *export, const char *snap,
			 struct nbd_bitmaps *bitmaps)
{
	if (snap && *snap >= '0' && *snap <= '9')
		nbd_bitmaps_add(bitmaps, snap);
}

static size_t step(struct slice input)
{
	handshake.out_len = 0;
	return handshake_step(&handshake, input);
}

static void greet(struct slice flags)
{
	static const struct handshake_ops ops = {
		.find = find, .list = list, .find_bitmaps = find_bitmaps
	};

	handshake_start(&handshake, &ops, NULL);
	step(flags);
}

static int start(void **state)
{
	greet(BYTES("\0\0\0\3"));
	return 0;
}

static const struct nbd_wire_option_reply *reply_at(size_t offset)
{
	assert_true(offset < handshake.out_len);
	return (const void *)(handshake.out + offset);
}

/* Sends an option a byte at a time. */
static void option(u32 number, struct slice data)
{
	const struct nbd_wire_option header = {
		.magic = cpu_to_be64(0x49484156454f5054),
		.option = cpu_to_be32(number),
		.length = cpu_to_be32(data.len),
	};
	const size_t len = sizeof(header) + data.len;
	u8 *bytes = xzalloc(len);

	memcpy(mempcpy(bytes, &header, sizeof(header)), data.data, data.len);
	for (size_t part = 0; part < len; part++) {
		assert_int_equal(step((struct slice){ bytes, part }), 0);
		assert_int_equal(handshake.out_len, 0);
	}
	assert_int_equal(step((struct slice){ bytes, len }), len);
	free(bytes);
}

static u32 reply_to(u32 number, struct slice data)
{
	option(number, data);
	assert_int_equal(be32_to_cpu(reply_at(0)->option), number);
	return be32_to_cpu(reply_at(0)->type);
}

static void assert_output(struct slice expected)
{
	assert_int_equal(handshake.out_len, expected.len);
	assert_memory_equal(handshake.out, expected.data, expected.len);
}

static void greeting_offers_fixed_newstyle(void **state)
{
	handshake_start(&handshake, NULL, NULL);
	assert_output(BYTES("NBDMAGICIHAVEOPT\0\3"));
}

static void unknown_client_flags_end_it(void **state)
{
	greet(BYTES("\0\0\0\7"));
	assert_int_equal(handshake.state, HANDSHAKE_ENDED);
}

static void go_tells_size_flags_and_block_sizes(void **state)
{
	option(7, BYTES(DISK "\0\2\0\3\x77\x77"));
	/* clang-format off */
	assert_output(BYTES(
		REPLY "\0\0\0\7" "\0\0\0\3" "\0\0\0\14"
		"\0\0" "\0\0\0\1\2\3\4\5" "\x09\x6d"
		REPLY "\0\0\0\7" "\0\0\0\3" "\0\0\0\16"
		"\0\3" "\0\0\0\1" "\0\0\x10\0" "\2\0\0\0"
		REPLY "\0\0\0\7" "\0\0\0\1" "\0\0\0\0"));
	/* clang-format on */
	assert_int_equal(handshake.state, HANDSHAKE_DONE);
}

static void info_and_refusals_leave_the_choice_open(void **state)
{
	assert_int_equal(reply_to(6, BYTES(DISK "\0\0")), 3);
	assert_int_equal(reply_to(5, BYTES("")), 0x80000001);
	assert_int_equal(reply_to(UINT32_MAX, BYTES("any")), 0x80000001);
	assert_int_equal(reply_to(7, BYTES("\0\0\0\0\0\0")), 0x80000006);
	assert_int_equal(reply_to(7, BYTES("\0\0\0\5disk\0\0\0")), 0x80000006);
	assert_int_equal(reply_to(7, BYTES("\0\0\0\1x\0\0")), 0x80000006);
	assert_memory_equal(reply_at(0) + 1, "no such image", 13);
	assert_int_equal(handshake.state, HANDSHAKE_OPTIONS);
}

static void lengths_that_disagree_are_invalid(void **state)
{
	const struct {
		u32 option;
		struct slice data;
	} cases[] = {
		{ 3, BYTES("x") },
		{ 8, BYTES("x") },
		{ 7, BYTES("") },
		{ 7, BYTES(DISK) },
		{ 7, BYTES(DISK "\0\1") },
		{ 7, BYTES(DISK "\0\0x") },
		{ 7, BYTES("\377\377\377\377\0\0") },
		{ 9, BYTES(DISK "\377\377\377\377") },
		{ 10, BYTES(DISK "\0\0\0\2" ALLOCATION) },
		{ 10, BYTES(DISK "\0\0\0\0" ALLOCATION) },
	};

	option(8, BYTES(""));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(reply_to(cases[i].option, cases[i].data),
				 0x80000003);
	assert_int_equal(handshake.state, HANDSHAKE_OPTIONS);
}

static void overlong_input_is_refused(void **state)
{
	char name[NBD_MAX_NAME + 1];

	step(BYTES("IHAVEOPT\0\0\0\7\0\0\x40\1"));
	assert_int_equal(be32_to_cpu(reply_at(0)->type), 0x80000009);
	assert_int_equal(handshake.state, HANDSHAKE_ENDED);

	start(NULL);
	memset(name, 'x', sizeof(name));
	memcpy(name, "disk", 4); /* NOLINT: it is not a string */
	option(1, (struct slice){ name, sizeof(name) });
	assert_int_equal(handshake.state, HANDSHAKE_ENDED);
}

static void wrong_magic_and_abort_end_it(void **state)
{
	step(BYTES("GET / HTTP/1.1\r\n"));
	assert_int_equal(handshake.state, HANDSHAKE_ENDED);
	assert_int_equal(handshake.out_len, 0);

	start(NULL);
	assert_int_equal(reply_to(2, BYTES("ignored")), 1);
	assert_int_equal(handshake.state, HANDSHAKE_ENDED);
}

static void export_name_pads_unless_told_not_to(void **state)
{
	option(1, BYTES("disk@snap"));
	assert_output(BYTES("\0\0\0\1\2\3\4\5\1\7"));

	greet(BYTES("\0\0\0\0"));
	option(1, BYTES("disk"));
	assert_int_equal(handshake.out_len, 10 + 124);
	assert_int_equal(handshake.state, HANDSHAKE_DONE);
}

static void a_long_list_comes_whole_and_in_order(void **state)
{
	const struct nbd_wire_option_reply *reply;
	u32 count = 0;
	size_t at = 0;

	option(3, BYTES(""));
	for (reply = reply_at(0); be32_to_cpu(reply->type) == 2; count++) {
		assert_int_equal(be32_to_cpu(reply->length), 4 + count + 1);
		at += sizeof(*reply) + be32_to_cpu(reply->length);
		if (at == handshake.out_len)
			at = step(BYTES(""));
		reply = reply_at(at);
	}
	assert_int_equal(be32_to_cpu(reply->type), 1);
	assert_int_equal(count, EXPORTS);
	assert_int_equal(handshake.state, HANDSHAKE_OPTIONS);
}

static void wildcards_list_contexts_but_select_none(void **state)
{
	const struct slice all = BYTES(DISK "\0\0\0\0");
	const struct slice base = BYTES(DISK "\0\0\0\1\0\0\0\5base:");

	option(8, BYTES(""));
	assert_int_equal(reply_to(9, all), 4);
	assert_int_equal(reply_to(9, base), 4);
	assert_int_equal(reply_to(9, BYTES(DISK "\0\0\0\1\0\0\0\4base")), 1);
	assert_int_equal(reply_to(10, all), 1);
	assert_int_equal(reply_to(10, base), 1);
	assert_int_equal(handshake.session.contexts, 0);
}

static u32 contexts_after(struct slice second_choice, struct slice go)
{
	start(NULL);
	option(8, BYTES(""));
	option(10, BYTES(DISK "\0\0\0\2\0\0\0\3x:y" ALLOCATION));
	if (second_choice.len)
		option(10, second_choice);
	option(7, go);
	assert_int_equal(handshake.state, HANDSHAKE_DONE);
	return handshake.session.contexts;
}

static void only_the_last_contexts_of_the_chosen_export_count(void **state)
{
	assert_int_equal(reply_to(10, BYTES(DISK "\0\0\0\1" ALLOCATION)),
			 0x80000003);
	assert_int_equal(contexts_after(BYTES(""), BYTES(DISK "\0\0")), 1);
	assert_int_equal(contexts_after(BYTES("bad"), BYTES(DISK "\0\0")), 0);
	assert_int_equal(contexts_after(BYTES(""), BYTES("\0\0\0\5disk2\0\0")),
			 0);
}

#define BITMAP(name) "\0\0\0\23qemu:dirty-bitmap:" name

static void bitmaps_are_chosen_by_name_up_to_a_limit(void **state)
{
	option(8, BYTES(""));
	option(10, BYTES(DISK "\0\0\0\4" BITMAP("7") BITMAP("x") BITMAP("2")
				 BITMAP("7")));
	option(9, BYTES(DISK "\0\0\0\1" BITMAP("3")));
	assert_int_equal(handshake.session.contexts, 6);
	assert_string_equal(handshake.bitmaps.names[1], "2");
	assert_int_equal(
		reply_to(10,
			 BYTES(DISK "\0\0\0\11" BITMAP("1") BITMAP("2") BITMAP(
				 "3") BITMAP("4") BITMAP("5") BITMAP("6")
				       BITMAP("7") BITMAP("8") BITMAP("9"))),
		0x80000009);
	assert_int_equal(handshake.session.contexts, 0);
	assert_int_equal(handshake.bitmaps.count, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(greeting_offers_fixed_newstyle),
		cmocka_unit_test(unknown_client_flags_end_it),
		cmocka_unit_test_setup(go_tells_size_flags_and_block_sizes,
				       start),
		cmocka_unit_test_setup(info_and_refusals_leave_the_choice_open,
				       start),
		cmocka_unit_test_setup(lengths_that_disagree_are_invalid,
				       start),
		cmocka_unit_test_setup(overlong_input_is_refused, start),
		cmocka_unit_test_setup(wrong_magic_and_abort_end_it, start),
		cmocka_unit_test_setup(export_name_pads_unless_told_not_to,
				       start),
		cmocka_unit_test_setup(a_long_list_comes_whole_and_in_order,
				       start),
		cmocka_unit_test_setup(bitmaps_are_chosen_by_name_up_to_a_limit,
				       start),
		cmocka_unit_test_setup(wildcards_list_contexts_but_select_none,
				       start),
		cmocka_unit_test_setup(
			only_the_last_contexts_of_the_chosen_export_count,
			start),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
