// SPDX-License-Identifier: GPL-2.0
/* Lookups of scattered keys, whose reads are postponed and made together. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/kv-model.h"

#include <cmocka.h>

#define RECORDS (MODEL_KEYS / KV_TABLES / 2)
#define ASKED 12
#define assert_ok(call) assert_int_equal(call, 0)

static struct {
	struct kv_model *model;
	const struct dev_ops *real;
	struct dev_ops ops;
	size_t most_together;
	void (*meanwhile)(void); /* once, between two rounds of a lookup */
	u32 records[ASKED];
	u64 sums[ASKED]; /* as found, or 0 */
} rig;

static u32 key_of(u32 record)
{
	return record * KV_TABLES + KV_INDEX;
}

/* Moves nothing, so each read is then made by itself. */
static void watch_gather(struct dev *dev, struct dev_read *reads, size_t count)
{
	void (*const meanwhile)(void) = rig.meanwhile;

	rig.most_together = MAX(rig.most_together, count);
	rig.meanwhile = NULL;
	if (meanwhile)
		meanwhile();
}

/* Several files at the bottom, and far more than the cache holds. */
static int set_up(void **state)
{
	struct kv_model *const model = model_new(1, STORE_MIN_SIZE, false);

	for (u32 record = 0; record < RECORDS; record++) {
		model_put(model, key_of(record), 1000);
		if (record % 1024 == 1023)
			assert_ok(model_commit(model));
	}
	assert_ok(kv_compact(model->kv));
	kv_set_memory(model->kv, 0);
	memset(&rig, 0, sizeof(rig));
	rig.model = model;
	rig.real = model->dev->ops;
	rig.ops = *rig.real;
	rig.ops.gather = watch_gather;
	model->dev->ops = &rig.ops;
	for (u32 i = 0; i < ASKED; i++)
		rig.records[i] = i * (RECORDS / ASKED);
	return 0;
}

static int tear_down(void **state)
{
	rig.model->dev->ops = rig.real;
	model_free(rig.model);
	return 0;
}

static int take_sum(void *arg, size_t i, struct slice value)
{
	memcpy(&rig.sums[i], value.data, sizeof(rig.sums[i]));
	return 0;
}

/* Gives 0, MODEL_DIFFERS or an errno. */
static int look_up(void)
{
	struct model_key keys[ASKED];
	struct slice slices[ASKED];
	int err;

	for (u32 i = 0; i < ASKED; i++) {
		keys[i] = model_key(key_of(rig.records[i]));
		slices[i] = (struct slice){ &keys[i], sizeof(keys[i]) };
		rig.sums[i] = 0;
	}
	err = kv_get(rig.model->kv, KV_INDEX, slices, ASKED, take_sum, NULL);
	for (u32 i = 0; i < ASKED && !err; i++) {
		const struct model_value *value =
			&rig.model->committed[key_of(rig.records[i])];

		if (rig.sums[i] != (value->len ? value->sum : 0))
			err = MODEL_DIFFERS;
	}
	return err;
}

static void reads_of_several_files_go_together(void **state)
{
	assert_ok(look_up());
	assert_int_equal(rig.most_together, ASKED);
}

static void change_all_and_compact(void)
{
	for (u32 i = 0; i < ASKED; i++)
		model_merge(rig.model, key_of(rig.records[i]));
	assert_ok(model_commit(rig.model));
	assert_ok(kv_compact(rig.model->kv));
}

/* The first key is answered from the write buffer, before the commit. */
static void a_lookup_sees_one_instant(void **state)
{
	model_put(rig.model, key_of(rig.records[0]), 8);
	assert_ok(model_commit(rig.model));
	rig.meanwhile = change_all_and_compact;
	assert_ok(look_up());
	assert_null(rig.meanwhile);
}

static void look_up_too(void)
{
	assert_ok(look_up());
	memset(rig.sums, 0, sizeof(rig.sums));
}

/* The simulator runs other jobs on the thread that waits for the device. */
static void a_lookup_may_run_while_another_waits(void **state)
{
	rig.meanwhile = look_up_too;
	assert_ok(look_up());
	assert_null(rig.meanwhile);
}

static void change_some(struct kv_model *model)
{
	for (u32 i = 0; i < 2000; i++) {
		const u32 key = key_of(rng_below(&model->rng, RECORDS));

		if (i % 16 == 0)
			model_delete(model, key);
		else if (i % 8 == 0)
			model_put(model, key, 1000);
		else
			model_merge(model, key);
	}
	assert_ok(model_commit(model));
}

/* Some are neighbours, so that they share a block or a read. */
static void choose_records(struct rng *rng)
{
	for (u32 i = 0; i < ASKED; i++)
		rig.records[i] =
			i && rng_one_in(rng, 3) ?
				(rig.records[i - 1] + rng_below(rng, 6)) %
					RECORDS :
				rng_below(rng, RECORDS);
}

static void answers_are_right_or_errors(void **state)
{
	const struct sim_faults faults = { .fail_read = 3, .flip_read = 4 };
	struct kv_model *const model = rig.model;
	u32 errors = 0;

	for (u32 round = 0; round < 6; round++) {
		change_some(model);
		for (u32 i = 0; i < 40; i++) {
			int result;

			choose_records(&model->rng);
			sim_dev_faults(model->dev, NULL,
				       i % 2 ? &faults : NULL);
			result = look_up();
			assert_true(i % 2 ? result <= 0 : !result);
			errors += result < 0;
		}
		sim_dev_faults(model->dev, NULL, NULL);
	}
	assert_true(errors > 10);
}

static u64 cache_after_reading_all(void)
{
	for (u32 first = 0; first < RECORDS / ASKED; first += 4) {
		for (u32 i = 0; i < ASKED; i++)
			rig.records[i] = first + i * (RECORDS / ASKED);
		assert_ok(look_up());
	}
	return kv_stats(rig.model->kv).cache_bytes;
}

static void the_cache_has_what_writes_do_not_use(void **state)
{
	const u64 memory = 3 * MiB;

	kv_set_memory(rig.model->kv, memory);
	model_delete(rig.model, key_of(0));
	assert_ok(model_commit(rig.model));
	assert_in_range(cache_after_reading_all(), memory / 8 * 7, memory);
	for (u32 record = 0; record < 1000; record++)
		model_put(rig.model, key_of(record), 1000);
	assert_ok(model_commit(rig.model));
	assert_in_range(cache_after_reading_all(), 0, memory / 2);
}

#define test(f) cmocka_unit_test_setup_teardown(f, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(reads_of_several_files_go_together),
		test(a_lookup_sees_one_instant),
		test(a_lookup_may_run_while_another_waits),
		test(answers_are_right_or_errors),
		test(the_cache_has_what_writes_do_not_use),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
