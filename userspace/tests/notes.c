// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/private.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

static struct shelf make_image(struct rig *rig, const char *spec)
{
	const struct image_options options = rig_options(rig, MiB);

	assert_int_equal(rig_create(rig, spec, &options), 0);
	return image_shelf(options.uuid, NOTE_METADATA);
}

static int set(struct rig *rig, const char *spec, const char *key,
	       const char *value)
{
	struct outcome outcome = { 0 };

	image_set_note(rig->catalog, spec, NOTE_METADATA, key, value,
		       &rig->error, outcome_set, &outcome);
	return rig_wait(rig, &outcome);
}

static void expect(struct rig *rig, struct shelf shelf, const char *wanted)
{
	const struct note *note;
	char text[256] = "";
	int len = 0;

	for_each_note(note, rig->catalog, shelf)
		len += sprintf(text + len, "%s=%s;", note->key, note->value);
	assert_string_equal(text, wanted);
}

static void notes_survive_a_power_cut_and_go_with_their_image(void **state)
{
	struct rig *rig = rig_new(1);
	const struct shelf a = make_image(rig, "a"), b = make_image(rig, "b");

	assert_int_equal(set(rig, "a", "z", "1"), 0);
	assert_int_equal(set(rig, "a", "\xc3\xa9", ""), 0);
	assert_int_equal(set(rig, "a", "", "2"), 0);
	assert_int_equal(set(rig, "a", "z", "3"), 0);
	assert_int_equal(set(rig, "b", "z", "4"), 0);
	assert_int_equal(set(rig, "b", "y", "5"), 0);
	assert_int_equal(set(rig, "b", "y", NULL), 0);
	assert_int_equal(set(rig, "b", "y", NULL), -ENOENT);
	assert_int_equal(set(rig, "c", "y", "6"), -ENOENT);
	for (int i = 0; i < 2; i++) {
		expect(rig, a, "=2;z=3;\xc3\xa9=;");
		expect(rig, b, "z=4;");
		rig_crash(rig, SIM_POWER_CUT);
	}
	assert_int_equal(rig_remove(rig, "a"), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(rig->catalog->notes.count, 1);
		expect(rig, b, "z=4;");
		rig_crash(rig, SIM_POWER_CUT);
	}
	rig_free(rig);
}

static void of_racing_changes_to_a_shared_note_the_last_one_stays(void **state)
{
	const struct shelf shelf = catalog_shelf(NOTE_CONFIG);
	struct rig *rig = rig_new(2);
	struct outcome outcomes[20] = { 0 };

	for (int i = 0; i < 20; i++)
		catalog_set_note(rig->catalog, shelf, "k",
				 (char[]){ (char)('a' + i), 0 }, &rig->error,
				 outcome_set, &outcomes[i]);
	for (int i = 0; i < 20; i++)
		assert_int_equal(rig_wait(rig, &outcomes[i]), 0);
	expect(rig, shelf, "k=t;");
	rig_crash(rig, SIM_POWER_CUT);
	expect(rig, shelf, "k=t;");
	rig_free(rig);
}

static void a_key_or_value_past_its_limit_is_refused(void **state)
{
	struct rig *rig = rig_new(3);
	char *text =
		memset(xzalloc(NOTE_MAX_VALUE + 2), 'x', NOTE_MAX_VALUE + 1);
	const char *longest_key = text + NOTE_MAX_VALUE + 1 - NOTE_MAX_KEY;
	const struct shelf shelf = make_image(rig, "a");

	assert_int_equal(set(rig, "a", "k", text), -EFBIG);
	assert_int_equal(set(rig, "a", longest_key - 1, ""), -ENAMETOOLONG);
	assert_int_equal(set(rig, "a", longest_key, text + 1), 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_string_equal(note_find(rig->catalog, shelf, longest_key),
			    text + 1);
	free(text);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			notes_survive_a_power_cut_and_go_with_their_image),
		cmocka_unit_test(
			of_racing_changes_to_a_shared_note_the_last_one_stays),
		cmocka_unit_test(a_key_or_value_past_its_limit_is_refused),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
