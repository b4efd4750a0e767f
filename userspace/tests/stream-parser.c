// SPDX-License-Identifier: GPL-2.0
/* The parser and the writer, against streams spelled out byte by byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stream/parser.h"
#include "stream/writer.h"
#include "tests/support/memory-stream.h"

#include <cmocka.h>

/* clang-format off */
#define BYTES(text) ((struct slice){ text, sizeof(text) - 1 })
#define N32(low) low "\0\0\0"
#define N64(low) low "\0\0\0\0\0\0\0"
#define TWO_TIB "\0\0\0\0\0\2\0\0"
#define FOUR_GIB "\0\0\0\0\1\0\0\0"
#define ALL_ONES "\377\377\377\377\377\377\377\377"

#define V1 "rbd diff v1\n"
#define V1_SIZED V1 "s" N64("\10")
#define V2 "rbd diff v2\n"
#define V2_FROM(name) "f" N64("\5") N32("\1") name
#define V2_TO(name) "t" N64("\5") N32("\1") name
#define V2_SIZE "s" N64("\10") N64("\10")
#define IMAGE "rbd image v2\n"
#define DIFFS(count) "E" "rbd image diffs v2\n" N64(count)

#define GOOD_DIFF \
	V1 "f" N32("\2") "s1" "t" N32("\2") "s2" "s" TWO_TIB \
	"w" N64("\1") N64("\3") "abc" "z" FOUR_GIB FOUR_GIB "e"
#define PROPERTIES \
	"O" N64("\10") N64("\24") "T" N64("\10") N64("\77") \
	"U" N64("\10") "\0\0\1\0\0\0\0\0" "C" N64("\10") N64("\4")
#define GOOD_IMAGE(metadata, protection_length) \
	IMAGE PROPERTIES metadata DIFFS("\2") \
	V2 V2_TO("a") "p" N64(protection_length) "\1" V2_SIZE \
	"w" N64("\22") N64("\6") N64("\2") "xy" "e" \
	V2 V2_FROM("a") V2_SIZE "z" N64("\20") N64("\7") N64("\1") "e"
#define METADATA "M" N64("\14") N32("\1") "k" N32("\3") "v v"
/* clang-format on */

static struct error error;
/* What the last parse found, as text. */
static char found[1024];

static void __printf(1, 2) note(const char *format, ...)
{
	const size_t len = strlen(found);
	va_list args;

	va_start(args, format);
	vsnprintf(found + len, sizeof(found) - len, format, args);
	va_end(args);
}

static void note_metadata(void *arg, struct slice key, struct slice value)
{
	note("%.*s=%.*s; ", (int)key.len, (const char *)key.data,
	     (int)value.len, (const char *)value.data);
}

static int read_diff(struct parser *parser)
{
	const struct diff_header *diff = &parser->diff;
	struct stream_extent extent;
	int err = parse_diff(parser);

	note("%s>%s%s %llu:", diff->from, diff->to, diff->protected ? "!" : "",
	     diff->size);
	while (!err && (err = parse_extent(parser, &extent)) > 0) {
		char data[16] = "";

		err = extent.zeros ? 0 :
				     parse_data(parser, data, extent.length);
		note(" %llu+%llu%s", extent.offset, extent.length, data);
	}
	note("; ");
	return err;
}

static int parse(struct slice bytes, bool image)
{
	struct memory_source memory = memory_source(bytes.data, bytes.len);
	struct parser parser = { .source = &memory.source, .error = &error };
	struct image_header header = { .diffs = 1 };
	int err = 0;

	*found = *error.text = '\0';
	if (image) {
		err = parse_image(&parser, &header, note_metadata, NULL);
		note("%llu %llu %llu %llu; ", header.order, header.features,
		     header.stripe_unit, header.stripe_count);
	}
	for (u64 i = 0; i < header.diffs && !err; i++)
		err = read_diff(&parser);
	return err ?: parse_end(&parser);
}

static void expect_refusal(struct slice bytes, bool image, int err,
			   const char *cause)
{
	const int got = parse(bytes, image);

	if (got != err || !strstr(error.text, cause))
		fail_msg("expected %d '%s', got %d '%s'", err, cause, got,
			 error.text);
}

static void a_diff_is_read_with_sizes_of_64_bits(void **state)
{
	assert_int_equal(parse(BYTES(GOOD_DIFF), false), 0);
	assert_string_equal(
		found, "s1>s2 2199023255552: 1+3abc 4294967296+4294967296; ");
}

static void an_image_is_read_as_old_and_new_ceph_write_it(void **state)
{
	const char *expected =
		"k=v v; 20 63 65536 4; >a! 8: 6+2xy; a> 8: 7+1; ";

	assert_int_equal(parse(BYTES(GOOD_IMAGE(METADATA, "\1")), true), 0);
	assert_string_equal(found, expected);
	assert_int_equal(parse(BYTES(GOOD_IMAGE(METADATA, "\10")), true), 0);
	assert_string_equal(found, expected);
}

/* clang-format off */
static void records_may_come_in_any_order_and_be_empty(void **state)
{
	assert_int_equal(parse(BYTES(V1_SIZED "t" N32("\1") "b" "f" N32("\1") "a"
				     "z" N64("\4") N64("\4") "w" N64("\10") N64("\0")
				     "w" N64("\3") N64("\2") "xy" "e"), false), 0);
	assert_string_equal(found, "a>b 8: 4+4 3+2xy; ");
}
/* clang-format on */

static void a_stream_cut_at_any_byte_is_truncated(void **state)
{
	const struct slice streams[] = { BYTES(GOOD_DIFF),
					 BYTES(GOOD_IMAGE(METADATA, "\1")) };

	for (size_t image = 0; image < 2; image++) {
		for (size_t len = 0; len < streams[image].len; len++)
			expect_refusal(
				(struct slice){ streams[image].data, len },
				image, -EBADMSG,
				len ? "is truncated" : "is empty");
	}
}

struct refusal {
	struct slice bytes;
	bool image;
	const char *cause;
};

/* clang-format off */
static void a_wrong_banner_says_what_the_stream_is(void **state)
{
	const struct refusal cases[] = {
		{ BYTES("hello"), false, "does not start with 'rbd diff v1'" },
		{ BYTES("rbd diff v3\n"), false, "does not start with" },
		{ BYTES("hello, world, again"), true, "start with 'rbd image v2'" },
		{ BYTES(GOOD_DIFF), true, "urbd import-diff" },
		{ BYTES(GOOD_IMAGE("", "\1")), false, "--export-format 2" },
		{ BYTES("rbd diff v1\r\n"), false, "as text" },
		{ BYTES("\x1f\x8b\x08"), false, "zcat" },
		{ BYTES("\xfd" "7zXZ\0"), true, "xzcat" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i].bytes, cases[i].image, -EINVAL, cases[i].cause);
}

static void damage_is_named_with_its_place(void **state)
{
	const struct refusal cases[] = {
		{ BYTES(V1_SIZED "x"), false, "at byte 21: unknown tag 0x78" },
		{ BYTES(V1_SIZED "p\1e"), false, "unknown tag 0x70" },
		{ BYTES(V2 V2_SIZE "x" N64("\0") "e"), false, "unknown tag" },
		{ BYTES(V1_SIZED "e\n"), false, "at byte 22: trailing bytes" },
		{ BYTES(V1 "e"), false, "no size" },
		{ BYTES(V1 "s" ALL_ONES "e"), false, "out of range" },
		{ BYTES(V1_SIZED "s" N64("\10") "e"), false, "a second 's'" },
		{ BYTES(V1_SIZED "z" N64("\0") N64("\1") "s"), false, "follows extents" },
		{ BYTES(V1_SIZED "z" N64("\7") N64("\2") "e"), false, "out of range" },
		{ BYTES(V1_SIZED "z" N64("\11") N64("\0") "e"), false, "out of range" },
		{ BYTES(V1_SIZED "w" N64("\2") ALL_ONES "e"), false, "out of range" },
		{ BYTES(V1 "f" N32("\0")), false, "name of 0 bytes" },
		{ BYTES(V1 "t" "\1\20\0\0"), false, "name of 4097 bytes" },
		{ BYTES(V1 "t" N32("\2") "a\0"), false, "zero byte" },
		{ BYTES(V2 "s" N64("\4") N64("\10")), false, "claims 4 bytes and has 8" },
		{ BYTES(V2 V2_SIZE "w" N64("\20") N64("\0") N64("\1") "xe"), false, "claims 16" },
		{ BYTES(V2 "p" N64("\1") "\2"), false, "neither on nor off" },
		{ BYTES(IMAGE "X" N64("\0")), true, "unknown tag 0x58" },
		{ BYTES(IMAGE "M" ALL_ONES), true, "more than 16 MiB" },
		{ BYTES(IMAGE "M" N64("\10") N32("\5")), true, "overruns" },
		{ BYTES(IMAGE "M" N64("\11") N32("\0") N32("\0")), true, "claims 9" },
		{ BYTES(IMAGE "E" V2 V2_SIZE), true, "'rbd image diffs v2' is missing" },
		{ BYTES(IMAGE DIFFS("\0")), true, "no diffs" },
		{ BYTES(IMAGE DIFFS("\1") V1_SIZED "e"), true, "'rbd diff v2' is missing" },
		{ BYTES(IMAGE DIFFS("\1") V2 V2_FROM("a") V2_SIZE "e"), true, "from 'a'" },
		{ BYTES(IMAGE DIFFS("\2") V2 V2_SIZE "e"), true, "follow the head's" },
		{ BYTES(IMAGE DIFFS("\2") V2 V2_TO("a") V2_SIZE "e" V2 V2_FROM("b") V2_SIZE "e"),
		  true, "from 'b' follows one to 'a'" },
		{ BYTES(GOOD_IMAGE("", "\1") V2), true, "trailing bytes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i].bytes, cases[i].image, -EBADMSG, cases[i].cause);
}
/* clang-format on */

static void expect_written(struct memory_sink *memory, struct slice bytes)
{
	assert_int_equal(memory->len, bytes.len);
	assert_memory_equal(memory->bytes, bytes.data, bytes.len);
	free(memory->bytes);
}

static void a_diff_is_written_byte_for_byte(void **state)
{
	struct memory_sink memory = memory_sink();
	struct writer writer = { .sink = &memory.sink };

	write_diff(&writer,
		   &(struct diff_header){ "s1", "s2", true, 2048 * GiB });
	write_extent(&writer, 1, 3, "abc");
	write_extent(&writer, 4 * GiB, 4 * GiB, NULL);
	write_diff_end(&writer);
	expect_written(&memory, BYTES(GOOD_DIFF));
}

static void an_image_is_written_byte_for_byte(void **state)
{
	struct memory_sink memory = memory_sink();
	struct writer writer = { .sink = &memory.sink };

	write_image(&writer, &(struct image_header){ 20, 63, 64 * KiB, 4, 2 });
	write_diff(&writer, &(struct diff_header){ "", "a", true, 8 });
	write_extent(&writer, 6, 2, "xy");
	write_diff_end(&writer);
	write_diff(&writer, &(struct diff_header){ "a", "", false, 8 });
	write_extent(&writer, 7, 1, NULL);
	write_diff_end(&writer);
	expect_written(&memory, BYTES(GOOD_IMAGE("", "\1")));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_diff_is_read_with_sizes_of_64_bits),
		cmocka_unit_test(an_image_is_read_as_old_and_new_ceph_write_it),
		cmocka_unit_test(records_may_come_in_any_order_and_be_empty),
		cmocka_unit_test(a_stream_cut_at_any_byte_is_truncated),
		cmocka_unit_test(a_wrong_banner_says_what_the_stream_is),
		cmocka_unit_test(damage_is_named_with_its_place),
		cmocka_unit_test(a_diff_is_written_byte_for_byte),
		cmocka_unit_test(an_image_is_written_byte_for_byte),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
