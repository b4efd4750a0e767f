// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "front/nbd/extents.h"
#include "front/nbd/request.h"
#include "tests/support/rng.h"

#include <cmocka.h>

#define COOKIE "cookie!!"
#define ORDER 14
#define OBJECTS 64
#define OBJECT_BLOCKS ((1U << ORDER) / BLOCK_BYTES)

static const struct nbd_session simple = { 0 };
#define ROOM (EXTENTS_MAX_BYTES / sizeof(struct nbd_wire_extent))

static const struct nbd_session full = { .structured = true, .contexts = 1 };

/* clang-format off */
static const char read_request[] =
	"\x25\x60\x95\x13" "\0\1" "\0\0" COOKIE "\1\2\3\4\5\6\7\10" "\0\0\0\4";
/* clang-format on */

static void a_request_is_read_in_network_order(void **state)
{
	struct nbd_request request;

	assert_true(nbd_request_parse(read_request, &request));
	assert_int_equal(request.flags, NBD_CMD_FLAG_FUA);
	assert_int_equal(request.type, NBD_CMD_READ);
	assert_memory_equal(&request.cookie, COOKIE, 8);
	assert_int_equal(request.offset, 0x0102030405060708);
	assert_int_equal(request.length, 4);
}

static void wrong_magic_or_an_endless_write_ends_the_session(void **state)
{
	struct nbd_wire_request wire;
	struct nbd_request request;

	memcpy(&wire, read_request, sizeof(wire));
	wire.length = cpu_to_be32(NBD_MAX_SKIP + 1);
	assert_true(nbd_request_parse(&wire, &request));
	wire.type = cpu_to_be16(NBD_CMD_WRITE);
	assert_false(nbd_request_parse(&wire, &request));
	wire.length = cpu_to_be32(NBD_MAX_SKIP);
	assert_true(nbd_request_parse(&wire, &request));
	wire.magic = cpu_to_be32(NBD_REQUEST_MAGIC + 1);
	assert_false(nbd_request_parse(&wire, &request));
}

static int check(const struct nbd_session *session, u16 type, u16 flags,
		 u64 offset, u32 length)
{
	const struct nbd_request request = {
		.type = type, .flags = flags, .offset = offset, .length = length
	};

	return nbd_request_check(&request, session, 8 * GiB).err;
}

static void ranges_must_lie_within_the_image(void **state)
{
	static const int errors[][2] = {
		{ NBD_CMD_READ, -EINVAL },
		{ NBD_CMD_WRITE, -ENOSPC },
		{ NBD_CMD_TRIM, -EINVAL },
		{ NBD_CMD_WRITE_ZEROES, -ENOSPC },
		{ NBD_CMD_BLOCK_STATUS, -EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		const int type = errors[i][0], err = errors[i][1];

		assert_int_equal(check(&full, type, 0, 8 * GiB - 1, 1), 0);
		assert_int_equal(check(&full, type, 0, 8 * GiB - 1, 2), err);
		assert_int_equal(check(&full, type, 0, UINT64_MAX, 2), err);
		assert_int_equal(check(&full, type, 0, 0, 0), -EINVAL);
	}
}

static void only_data_is_limited_to_32_mib(void **state)
{
	for (int type = NBD_CMD_READ; type <= NBD_CMD_WRITE; type++) {
		assert_int_equal(check(&full, type, 0, 0, 32 * MiB), 0);
		assert_int_equal(check(&full, type, 0, 0, 32 * MiB + 1),
				 -EINVAL);
	}
	assert_int_equal(check(&full, NBD_CMD_TRIM, 0, 0, UINT32_MAX), 0);
}

static void commands_and_flags_must_be_known_and_agreed(void **state)
{
	static const u16 allowed[] = { 0x05, 0x01, 0,	 0x01, 0x01,
				       0,    0x13, 0x09, 0 };

	for (u32 type = 0; type < ARRAY_SIZE(allowed); type++)
		for (u32 flag = 1; flag <= UINT16_MAX; flag <<= 1)
			assert_int_equal(check(&full, type, flag, 0, 1),
					 allowed[type] & flag ? 0 : -EINVAL);
	assert_int_equal(check(&simple, NBD_CMD_READ, NBD_CMD_FLAG_DF, 0, 1),
			 -EINVAL);
	assert_int_equal(check(&simple, NBD_CMD_BLOCK_STATUS, 0, 0, 1),
			 -EINVAL);
}

#define assert_head(reply, text)                                            \
	do {                                                                \
		assert_int_equal((reply).head_len, sizeof(text) - 1);       \
		assert_memory_equal(&(reply).head, text, sizeof(text) - 1); \
	} while (0)

static void replies_take_the_agreed_form(void **state)
{
	const struct nbd_failure failure = { -ENOSPC, "full" };
	const struct slice data = { "data", 4 };
	struct nbd_request request;
	struct nbd_reply reply;

	nbd_request_parse(read_request, &request);
	/* clang-format off */
	nbd_reply_success(&reply, &request, &simple, data);
	assert_head(reply, "\x67\x44\x66\x98" "\0\0\0\0" COOKIE);
	nbd_reply_failure(&reply, &request, &simple, failure);
	assert_head(reply, "\x67\x44\x66\x98" "\0\0\0\x1c" COOKIE);
	assert_int_equal(reply.body.len, 0);
	nbd_reply_success(&reply, &request, &full, data);
	assert_head(reply, "\x66\x8e\x33\xef" "\0\1" "\0\1" COOKIE
		    "\0\0\0\14" "\1\2\3\4\5\6\7\10");
	nbd_reply_failure(&reply, &request, &full, failure);
	assert_head(reply, "\x66\x8e\x33\xef" "\0\1" "\x80\1" COOKIE
		    "\0\0\0\12" "\0\0\0\x1c" "\0\4");
	/* clang-format on */
}

static void the_images_errors_map_to_the_protocols(void **state)
{
	static const int codes[][2] = {
		{ -EPERM, 1 },	 { -EROFS, 1 },	  { -EIO, 5 },
		{ -EBADMSG, 5 }, { -EINVAL, 22 }, { -ENOSPC, 28 },
		{ -EDQUOT, 28 }, { -EFBIG, 28 },
	};
	const struct nbd_request request = { 0 };
	struct nbd_reply reply;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		nbd_reply_failure(&reply, &request, &simple,
				  nbd_failure_of(codes[i][0]));
		assert_int_equal(be32_to_cpu(reply.head.simple.error),
				 codes[i][1]);
	}
}

struct model {
	struct rng rng;
	struct urbd_layout layout;
	bool holes[OBJECTS * OBJECT_BLOCKS]; /* object after object */
};

static bool hole_at(const struct model *model, u64 object, u64 offset)
{
	return model->holes[object * OBJECT_BLOCKS + offset / BLOCK_BYTES];
}

/* As the store may, it sometimes stops before the run does. */
static void answer(struct model *model, struct extent_search *search,
		   const struct urbd_extent *span)
{
	const bool hole = hole_at(model, span->object, span->offset);
	u64 end = span->offset;

	do
		end = ROUND_UP(end + 1, BLOCK_BYTES);
	while (end < span->offset + span->length &&
	       hole_at(model, span->object, end) == hole &&
	       !rng_one_in(&model->rng, 50));
	extents_answer(search, span, MIN(end - span->offset, span->length),
		       hole);
}

static bool extent_is_true(const struct model *model, u64 offset, u64 end,
			   bool hole)
{
	for (; offset < end; offset = ROUND_UP(offset + 1, 512)) {
		const struct urbd_extent piece =
			urbd_stripe_piece(&model->layout, offset, 1);

		if (hole_at(model, piece.object, piece.offset) != hole)
			return false;
	}
	return true;
}

static bool search_is_true(struct model *model, u32 capacity)
{
	const u64 size = (u64)ROUND_DOWN(OBJECTS, model->layout.stripe_count)
			 << ORDER;
	u64 offset = rng_scale(&model->rng, size) - 1;
	const u64 end = rng_range(&model->rng, offset + 1, size);
	struct nbd_wire_extent extents[ROOM];
	struct extent_search search;
	struct urbd_extent span;

	extents_start(&search, &model->layout, offset, end - offset, extents,
		      capacity);
	while (extents_ask(&search, &span))
		answer(model, &search, &span);
	for (u32 i = 0; i < search.count; i++) {
		const u32 length = be32_to_cpu(extents[i].length);

		if (!length ||
		    (i && extents[i].state == extents[i - 1].state) ||
		    !extent_is_true(model, offset, offset + length,
				    extents[i].state))
			return false;
		offset += length;
	}
	return search.count && search.count <= capacity && offset <= end &&
	       (offset == end || search.count == capacity ||
		search.questions == EXTENTS_MAX_QUESTIONS);
}

static void extents_match_the_objects_on_any_layout(void **state)
{
	for (u64 seed = 0; seed < 3000; seed++) {
		struct model model = { .rng = { seed }, .layout.order = ORDER };
		const u64 run = rng_scale(&model.rng, 256);
		bool hole = seed & 1;

		model.layout.stripe_unit = 512 << rng_below(&model.rng, 6);
		model.layout.stripe_count = rng_scale(&model.rng, 16);
		for (size_t i = 0; i < ARRAY_SIZE(model.holes); i++) {
			hole ^= rng_one_in(&model.rng, run);
			model.holes[i] = hole;
		}
		if (!search_is_true(&model, 1) || !search_is_true(&model, ROOM))
			fail_msg("seed %llu", seed);
	}
}

static u32 questions_for_a_hole(u32 stripe_count, u32 *length)
{
	const struct urbd_layout layout = { 22, 512, stripe_count };
	struct nbd_wire_extent extent;
	struct extent_search search;
	struct urbd_extent span;
	u32 questions = 0;

	extents_start(&search, &layout, 1000, UINT32_MAX, &extent, 1);
	for (; extents_ask(&search, &span); questions++)
		extents_answer(&search, &span, span.length, true);
	*length = be32_to_cpu(extent.length);
	return questions;
}

static void small_stripe_units_take_few_questions(void **state)
{
	u32 length;

	assert_in_range(questions_for_a_hole(8, &length), 1, 17);
	assert_int_equal(length, UINT32_MAX);
	assert_int_equal(questions_for_a_hole(1000000, &length),
			 EXTENTS_MAX_QUESTIONS);
	assert_int_equal(length, EXTENTS_MAX_QUESTIONS * 512 - 1000 % 512);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_is_read_in_network_order),
		cmocka_unit_test(
			wrong_magic_or_an_endless_write_ends_the_session),
		cmocka_unit_test(ranges_must_lie_within_the_image),
		cmocka_unit_test(only_data_is_limited_to_32_mib),
		cmocka_unit_test(commands_and_flags_must_be_known_and_agreed),
		cmocka_unit_test(replies_take_the_agreed_form),
		cmocka_unit_test(the_images_errors_map_to_the_protocols),
		cmocka_unit_test(extents_match_the_objects_on_any_layout),
		cmocka_unit_test(small_stripe_units_take_few_questions),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
