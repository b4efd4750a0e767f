// SPDX-License-Identifier: GPL-2.0
/* Sizes, numbers and image specs, as people type them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/spec.h"

#include <cmocka.h>

static struct error error;

static void sizes_are_read_in_every_common_spelling(void **state)
{
	static const struct {
		const char *text;
		u64 bytes;
	} cases[] = {
		{ "10G", 10 * GiB },
		{ "10g", 10 * GiB },
		{ "10GiB", 10 * GiB },
		{ "10GB", 10 * GiB },
		{ "10Gi", 10 * GiB },
		{ " 10 gib\r", 10 * GiB },
		{ "1.5G", 1536 * MiB },
		{ "0.25", 256 * KiB },
		{ "100", 100 * MiB },
		{ "010", 10 * MiB },
		{ "1000B", 1000 },
		{ "0", 0 },
		{ "5T", 5120 * GiB },
		{ "15E", 15ULL << 60 },
		{ "18446744073709551615B", UINT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u64 bytes = 1;

		assert_int_equal(parse_size(cases[i].text, MiB, &bytes, &error),
				 0);
		assert_int_equal(bytes, cases[i].bytes);
	}
}

static void what_is_not_a_size_is_refused(void **state)
{
	static const char *const malformed[] = { "",	 "G",	"-1",	"1X",
						 "1GG",	 "1.G", "1,5G", "0x10",
						 "1 2G", "1BB", "1e3" };
	static const char *const huge[] = { "16E", "18446744073709551616B",
					    "17592186044416" };
	u64 bytes = 7;

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_int_equal(parse_size(malformed[i], MiB, &bytes, &error),
				 -EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(huge); i++)
		assert_int_equal(parse_size(huge[i], MiB, &bytes, &error),
				 -ERANGE);
	assert_int_equal(parse_number("4K", &bytes, &error), -EINVAL);
	assert_int_equal(parse_number("18446744073709551616", &bytes, &error),
			 -ERANGE);
	assert_int_equal(bytes, 7);
}

static void sizes_are_shown_as_rbd_shows_them(void **state)
{
	assert_string_equal(size_text(0).text, "0 B");
	assert_string_equal(size_text(1000).text, "1000 B");
	assert_string_equal(size_text(1025 * KiB).text, "1.0 MiB");
	assert_string_equal(size_text(1500 * MiB).text, "1.5 GiB");
	assert_string_equal(size_text(100 * MiB + 1).text, "100 MiB");
	assert_string_equal(size_text(8192 * GiB).text, "8 TiB");
	assert_string_equal(size_text(UINT64_MAX).text, "16 EiB");
}

static void messages_keep_printable_text_and_escape_the_rest(void **state)
{
	char *text = escape_text("диск \033[2J\n\xff");

	assert_string_equal(text, "диск \\x1b[2J\\x0a\\xff");
	free(text);
}

static void assert_spec(const char *typed, const struct spec_defaults *defaults,
			const char *expected)
{
	struct spec spec;
	char *text;

	assert_int_equal(spec_parse(typed, defaults, &spec, &error), 0);
	text = spec_text(&spec);
	assert_string_equal(text, expected);
	free(text);
}

static void a_spec_fills_in_only_what_it_leaves_out(void **state)
{
	const struct spec_defaults defaults = { "p", "n", "s" };

	assert_spec("a", NULL, "rbd/a");
	assert_spec("x/y/a@z", NULL, "x/y/a@z");
	assert_spec("a", &defaults, "p/n/a@s");
	assert_spec("x/y/a@z", &defaults, "x/y/a@z");
	assert_spec("my \"диск\" 💾", NULL, "rbd/my \"диск\" 💾");
}

static void a_malformed_spec_is_refused(void **state)
{
	static const char *const cases[] = {
		"",	    "/a",	"a/",		"p//a",
		"a/b/c/d",  "a@",	"@s",		"a@s@t",
		"a@s/t",    "a\tb",	"a\r",		"\x7f",
		"\xc2\x9b", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
		"\xe2\x82",
	};
	struct spec spec;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(spec_parse(cases[i], NULL, &spec, &error),
				 -EINVAL);
}

static void a_name_has_at_most_255_bytes(void **state)
{
	char name[NAME_MAX_BYTES + 2] = "";
	struct spec spec;

	memset(name, 'n', NAME_MAX_BYTES + 1);
	assert_int_equal(spec_parse(name, NULL, &spec, &error), -ENAMETOOLONG);
	assert_int_equal(spec_parse(name + 1, NULL, &spec, &error), 0);
	assert_string_equal(spec.image, name + 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_read_in_every_common_spelling),
		cmocka_unit_test(what_is_not_a_size_is_refused),
		cmocka_unit_test(sizes_are_shown_as_rbd_shows_them),
		cmocka_unit_test(
			messages_keep_printable_text_and_escape_the_rest),
		cmocka_unit_test(a_spec_fills_in_only_what_it_leaves_out),
		cmocka_unit_test(a_malformed_spec_is_refused),
		cmocka_unit_test(a_name_has_at_most_255_bytes),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
