// SPDX-License-Identifier: GPL-2.0
/* The daemon's settings, from --set and from a file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "control/listener.h"
#include "control/settings.h"

#include <cmocka.h>

static struct settings settings;
static struct error error;

static void reset(void)
{
	if (settings.origins)
		settings_destroy(&settings);
	settings_init(&settings);
}

static int load_bytes(const char *text, size_t len)
{
	const int fd = memfd_create("urbdd.conf", 0);
	char *path = format_text("/proc/self/fd/%d", fd);
	int err;

	assert_int_equal(write(fd, text, len), len);
	reset();
	err = settings_load(&settings, path, &error);
	free(path);
	close(fd);
	return err;
}

static int load(const char *text)
{
	return load_bytes(text, strlen(text));
}

static void assert_refused(int err, const char *message)
{
	assert_int_equal(err, -EINVAL);
	if (!strstr(error.text, message))
		fail_msg("'%s' lacks '%s'", error.text, message);
}

static void the_defaults_are_the_documented_ones(void **state)
{
	assert_int_equal(load(""), 0);
	assert_int_equal(settings.memory_target, 512 * MiB);
	assert_int_equal(settings.spin_us, 200);
	assert_int_equal(settings.scrub_rate, 200 * MiB);
	assert_int_equal(settings.nbd_group, NO_GROUP);
}

static void a_file_means_the_same_however_it_was_saved(void **state)
{
	static const char *const files[] = {
		"memory_target = 1G\nspin_us = 7\n",
		"memory_target=1G\r\nspin_us=7",
		"\xef\xbb\xbf[global]\r\nmemory_target = 1G\r\nspin_us = 7\r\n",
		"[urbdd]\n\tMemory Target = 1 GiB\n\tSPIN-US: 7\n",
		"# memory\nmemory_target = \"1G\" # plenty\n\nspin_us = 7 ; less\n",
		"\xef\xbb\xbf # it's\n[ global ] ; all\nmemory_target = 1G\nspin_us = 7",
		"memory_target = 1G\rspin_us = 7\r",
		"# memory\rmemory_target = 1G\rspin_us = 7\r",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (load(files[i]))
			fail_msg("file %zu: %s", i, error.text);
		assert_int_equal(settings.memory_target, GiB);
		assert_int_equal(settings.spin_us, 7);
	}
}

static void a_comment_may_be_of_any_length(void **state)
{
	char *text = format_text("spin_us = 3 # %20000s\n", "spin_us = 9");

	assert_int_equal(load(text), 0);
	assert_int_equal(settings.spin_us, 3);
	free(text);
}

static void a_value_arrives_whole(void **state)
{
	char *text = format_text("store = /%04000d\n", 0);

	assert_int_equal(load(text), 0);
	assert_int_equal(strlen(settings.store.paths[0]), 4001);
	free(text);
	assert_int_equal(
		load("store = /disk#2/a;b # the second\n"
		     "store = \"/my #3 ; c\" ; \"quoted\"\n"
		     "store = /bob's # isn't\n"
		     "rocksdb_options_annex = compression=kZSTD; block_size=8K\n"),
		0);
	assert_string_equal(settings.store.paths[0], "/disk#2/a;b");
	assert_string_equal(settings.store.paths[1], "/my #3 ; c");
	assert_string_equal(settings.store.paths[2], "/bob's");
	assert_string_equal(settings.rocksdb_options_annex,
			    "compression=kZSTD; block_size=8K");
}

static void a_bad_file_is_refused_with_its_line(void **state)
{
	char *text = format_text("spin_us = %9000d\n", 3);

	assert_refused(load("\nmemory = 1G\n"), ":2: unknown setting 'memory'");
	assert_refused(load("Memroy_Target = 1G"),
		       "the nearest is memory_target");
	assert_refused(load("spin_ms = 1"), "the nearest is spin_us");
	assert_refused(load("#\r\n\r\nspin_us = x\r\n"),
		       ":3: spin_us: 'x' is not");
	assert_refused(load("spin_us 3\n"), ":1: expected KEY = VALUE");
	assert_refused(load("[global] spin_us = 3\n"), ":1: a heading needs");
	assert_refused(load("[osd]\nspin_us = 3\n"), "unknown section [osd]");
	assert_refused(load_bytes("\xff\xfes\0p\0", 6),
		       "save the file as UTF-8");
	assert_refused(load(text), ":1: the line is longer than");
	assert_int_equal(settings_load(&settings, "/", &error), -EISDIR);
	free(text);
}

static void values_keep_within_their_bounds(void **state)
{
	reset();
	assert_refused(settings_assign(&settings, "memory_target=127M", &error),
		       "127 MiB is not between 128 MiB and");
	assert_refused(settings_assign(&settings, "scrub_rate=0", &error),
		       "not between");
	assert_refused(settings_assign(&settings, "spin_us=10001", &error),
		       "not between");
	assert_refused(settings_assign(&settings, "spin_us", &error),
		       "KEY=VALUE");
	assert_int_equal(settings.memory_target, 512 * MiB);
	assert_int_equal(
		settings_assign(&settings, "memory_target=128M", &error), 0);
	assert_int_equal(settings.memory_target, 128 * MiB);
}

static void a_group_is_a_name_or_a_number(void **state)
{
	assert_int_equal(load("nbd_group = root"), 0);
	assert_int_equal(settings.nbd_group, 0);
	assert_int_equal(load("nbd_group = 4242"), 0);
	assert_int_equal(settings.nbd_group, 4242);
	assert_int_equal(settings_assign(&settings, "nbd_group=", &error), 0);
	assert_int_equal(settings.nbd_group, NO_GROUP);
	assert_refused(load("nbd_group = no-such-group"), "there is no group");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_are_the_documented_ones),
		cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
		cmocka_unit_test(a_comment_may_be_of_any_length),
		cmocka_unit_test(a_value_arrives_whole),
		cmocka_unit_test(a_bad_file_is_refused_with_its_line),
		cmocka_unit_test(values_keep_within_their_bounds),
		cmocka_unit_test(a_group_is_a_name_or_a_number),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
