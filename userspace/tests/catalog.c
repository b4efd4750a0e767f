// SPDX-License-Identifier: GPL-2.0
/* The catalog: its records, and creating, listing and removing images. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/features.h"
#include "image/private.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define POOL 1

static struct error error;

static const struct image_record sample = {
	.options = { .size = 0x0102030405,
		     .layout = { 16, 0x4000, 4 },
		     .features = FEATURE_LAYERING | FEATURE_STRIPING,
		     .uuid = "0123456789abcdef",
		     .created = 0x60000000 },
	.pool = POOL,
	.layer = 9,
	.untrimmed = 0x0200000000,
	.name = "vm",
};

static void an_image_record_has_the_documented_bytes(void **state)
{
	static const char value[] = "\1\0\0\0\0\0\0\0"
				    "\x09\0\0\0\0\0\0\0"
				    "\5\4\3\2\1\0\0\0"
				    "\3\0\0\0\0\0\0\0"
				    "\0\0\0\x60\0\0\0\0"
				    "\0\x40\0\0\4\0\0\0\x10"
				    "\1\2\0vm"
				    "\2\x08\0\0\0\0\0\2\0\0\0";
	struct record_buffer buffer;
	const struct catalog_record saved =
		record_encode_image(&sample, &buffer);

	assert_int_equal(saved.key.len, 17);
	assert_memory_equal(saved.key.data, "I0123456789abcdef", 17);
	assert_int_equal(saved.value.len, sizeof(value) - 1);
	assert_memory_equal(saved.value.data, value, sizeof(value) - 1);
}

static void what_a_newer_version_wrote_is_refused_as_such(void **state)
{
	struct record_buffer buffer;
	struct catalog_record saved = record_encode_image(&sample, &buffer);
	struct record record;

	memcpy(buffer.value + saved.value.len, "\x63\0", 3);
	saved.value.len += 3;
	assert_int_equal(record_decode(saved.key, saved.value, &record, &error),
			 -EOPNOTSUPP);
	saved = record_encode_image(&sample, &buffer);
	buffer.key[0] = 'Z';
	assert_int_equal(record_decode(saved.key, saved.value, &record, &error),
			 -EOPNOTSUPP);
}

/* Loads the sample, its pool and @other. */
static int load_with(const struct image_record *other)
{
	const struct pool_record pool = { POOL, "rbd" };
	struct catalog *catalog = catalog_new();
	struct record_buffer buffers[3];
	const struct catalog_record records[] = {
		record_encode_image(&sample, &buffers[0]),
		record_encode_image(other, &buffers[1]),
		record_encode_pool(&pool, &buffers[2]),
	};
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(records) && !err; i++)
		err = catalog_add_record(catalog, records[i].key,
					 records[i].value, &error);
	err = err ?: catalog_link(catalog, &error);
	catalog_close(catalog);
	return err;
}

static void records_that_make_no_sense_are_refused_on_load(void **state)
{
	struct image_record good = sample, bad[7];

	good.name = "other";
	good.layer++;
	good.options.uuid[0]++;
	assert_int_equal(load_with(&good), 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = good;
	bad[0].name = sample.name;
	bad[1].layer = sample.layer;
	bad[2].layer = 0;
	bad[3].pool++;
	bad[4].name = "a/b";
	bad[5].options.layout.stripe_count = 0;
	bad[6].untrimmed = good.options.size;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(load_with(&bad[i]), -EUCLEAN);
}

static int create(struct rig *rig, const char *spec)
{
	const struct image_options options = rig_options(rig, 8 * MiB);

	return rig_create(rig, spec, &options);
}

static int append_spec(void *list, const char *spec)
{
	stpcpy(stpcpy(strchr(list, '\0'), spec), " ");
	return 0;
}

static void assert_images(struct rig *rig, const char *after,
			  const char *expected)
{
	char list[256] = "";

	image_for_each_spec(rig->catalog, after, append_spec, list);
	assert_string_equal(list, expected);
}

static void commands_that_returned_survive_a_power_cut(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_info *info;

	assert_int_equal(create(rig, "c"), 0);
	assert_int_equal(create(rig, "gone"), 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(create(rig, "rbd/a"), 0);
	assert_int_equal(rig_resize(rig, "c", 5 * GiB), 0);
	assert_int_equal(rig_remove(rig, "gone"), 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_images(rig, NULL, "rbd/a rbd/c ");
	assert_images(rig, "rbd/a", "rbd/c ");
	assert_int_equal(catalog_find(rig->catalog, "c", &info, &error), 0);
	assert_int_equal(info->size, 5 * GiB);
	rig_free(rig);
}

static void changes_to_one_name_run_in_order(void **state)
{
	static const int expected[] = { 0, -EEXIST, 0, 0, -ENOENT, 0 };
	struct rig *rig = rig_new(2);
	const struct image_options first = rig_options(rig, MiB);
	const struct image_options second = rig_options(rig, 3 * MiB);
	struct outcome ends[ARRAY_SIZE(expected)] = { 0 };
	struct catalog *catalog = rig->catalog;
	const struct image_info *info;

	image_clone(catalog, "a", NULL, &first, &error, outcome_set, &ends[0]);
	image_clone(catalog, "a", NULL, &second, &error, outcome_set, &ends[1]);
	image_resize(catalog, "a", GiB, false, &error, outcome_set, &ends[2]);
	image_remove(catalog, "a", &error, outcome_set, &ends[3]);
	image_remove(catalog, "a", &error, outcome_set, &ends[4]);
	image_clone(catalog, "a", NULL, &second, &error, outcome_set, &ends[5]);
	sched_run_tasks(&rig->sim.sched);
	assert_images(rig, NULL, "");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(rig_wait(rig, &ends[i]), expected[i]);
	assert_int_equal(catalog_find(catalog, "a", &info, &error), 0);
	assert_int_equal(info->size, 3 * MiB);
	rig_free(rig);
}

static void a_new_image_shows_nothing_of_its_namesake(void **state)
{
	struct rig *rig = rig_new(3);
	struct opener opener = { 0 };
	struct image_info old;
	u8 byte = 1;

	assert_int_equal(create(rig, "a"), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_WRITE, 5, 1, &byte), 0);
	assert_int_equal(image_open(rig->catalog, "a", &opener, &error), 0);
	old = *image_info(&opener);
	image_close(&opener);
	assert_int_equal(rig_remove(rig, "a"), 0);
	assert_int_equal(create(rig, "a"), 0);
	assert_int_equal(rig_transfer(rig, "a", IO_READ, 5, 1, &byte), 0);
	assert_int_equal(byte, 0);
	assert_int_equal(image_open_uuid(rig->catalog, old.store_uuid, old.uuid,
					 &opener, &error),
			 -ENOENT);
	assert_int_equal(image_open_uuid(rig->catalog, old.uuid, old.uuid,
					 &opener, &error),
			 -EXDEV);
	rig_free(rig);
}

/* Behind the catalog's back, in large commits. */
static void add_images(struct rig *rig, u32 from, u32 to)
{
	struct txn *txn = txn_begin();
	struct outcome outcome = { 0 };

	for (u32 i = from; i < to; i++) {
		char name[16];
		const struct image_record image = {
			.options = rig_options(rig, i),
			.pool = POOL,
			.layer = store_new_layer(rig->store),
			.name = name,
		};
		struct record_buffer buffer;
		struct catalog_record saved;

		snprintf(name, sizeof(name), "%u", i);
		saved = record_encode_image(&image, &buffer);
		txn_put(txn, saved.key, saved.value);
	}
	store_commit(rig->store, txn, outcome_set, &outcome);
	assert_int_equal(rig_wait(rig, &outcome), 0);
	outcome.done = false;
	store_settle(rig->store, false, outcome_set, &outcome);
	assert_int_equal(rig_wait(rig, &outcome), 0);
}

static void the_catalog_holds_its_limit_and_no_more(void **state)
{
	struct rig *rig = rig_new(4);
	const struct image_info *info;
	char name[16];

	for (u32 i = 0; i < CATALOG_MAX_IMAGES; i += 2000)
		add_images(rig, i, i + 2000);
	rig_crash(rig, SIM_PROCESS_DEATH);
	for (u32 i = 0; i < CATALOG_MAX_IMAGES; i += 7) {
		snprintf(name, sizeof(name), "%u", i);
		assert_int_equal(
			catalog_find(rig->catalog, name, &info, &error), 0);
		assert_int_equal(info->size, i);
	}
	assert_int_equal(create(rig, "more"), -EDQUOT);
	assert_int_equal(rig_remove(rig, "500"), 0);
	assert_int_equal(create(rig, "more"), 0);
	rig_free(rig);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_image_record_has_the_documented_bytes),
		cmocka_unit_test(what_a_newer_version_wrote_is_refused_as_such),
		cmocka_unit_test(
			records_that_make_no_sense_are_refused_on_load),
		cmocka_unit_test(commands_that_returned_survive_a_power_cut),
		cmocka_unit_test(changes_to_one_name_run_in_order),
		cmocka_unit_test(a_new_image_shows_nothing_of_its_namesake),
		cmocka_unit_test(the_catalog_holds_its_limit_and_no_more),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
