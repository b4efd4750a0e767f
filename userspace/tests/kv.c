// SPDX-License-Identifier: GPL-2.0
/* The database's interface, and its life through crashes and a full region. */
#include <unistd.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "store/kv/db.h"
#include "tests/support/kv-model.h"

#include <cmocka.h>

#define TEXT(s) ((struct slice){ s, sizeof(s) - 1 })
#define NO_BOUND ((struct slice){ 0 })

#define assert_seed(condition, seed)                                        \
	do {                                                                \
		if (!(condition))                                           \
			fail_msg("seed %llu: %s", (u64)(seed), #condition); \
	} while (0)

static u64 amount(u64 quick, u64 soak)
{
	return getenv("URBD_SOAK") ? soak : quick;
}

static struct kv_model *small_model(u64 seed, bool threaded)
{
	return model_new(seed, STORE_MIN_SIZE, threaded);
}

static void reopen(struct kv_model *model, enum sim_crash crash)
{
	model_crash(model, crash);
	if (model_open(model))
		fail_msg("%s", model->error.text);
	assert_int_equal(model_verify(model), 0);
}

static int append_key(void *arg, struct slice key, struct slice value)
{
	strncat(arg, key.data, key.len);
	return memcmp(key.data, "d", 1) == 0 ? 7 : 0;
}

static void scan_keeps_to_its_bounds_and_stops_when_told(void **state)
{
	struct kv_model *const model = small_model(1, false);
	struct kv_batch *const batch = kv_batch_new(model->kv);
	char seen[16] = "";

	for (const char *key = "ecadb"; *key; key++)
		kv_put(batch, KV_CATALOG, (struct slice){ key, 1 }, TEXT(""));
	kv_put(batch, KV_STATE, TEXT("bb"), TEXT("another table"));
	assert_int_equal(kv_commit(batch), 0);
	assert_int_equal(kv_scan(model->kv, KV_CATALOG, TEXT("b"), TEXT("d"),
				 append_key, seen),
			 0);
	assert_int_equal(kv_scan(model->kv, KV_CATALOG, NO_BOUND, NO_BOUND,
				 append_key, seen),
			 7);
	assert_string_equal(seen, "bcabcd");
	model_free(model);
}

static int must_not_find(void *arg, size_t i, struct slice value)
{
	return MODEL_DIFFERS;
}

static void assert_unreadable(struct kv *kv, struct slice key)
{
	char seen[16] = "";

	assert_int_equal(kv_get(kv, KV_INDEX, &key, 1, must_not_find, NULL),
			 -EUCLEAN);
	assert_int_equal(kv_scan(kv, KV_INDEX, key, NO_BOUND, append_key, seen),
			 -EUCLEAN);
}

static void value_that_fails_to_merge_is_not_served(void **state)
{
	struct kv_model *const model = small_model(1, false);

	/* The operand lies on nothing, then on a value in a file. */
	for (int stored = 0; stored < 2; stored++) {
		const struct slice key = stored ? TEXT("a") : TEXT("b");

		for (int step = !stored; step < 2; step++) {
			struct kv_batch *const batch = kv_batch_new(model->kv);

			if (step)
				kv_merge(batch, KV_INDEX, key, TEXT("short"));
			else
				kv_put(batch, KV_INDEX, key, TEXT("12345678"));
			assert_int_equal(kv_commit(batch), 0);
			if (step)
				assert_unreadable(model->kv, key);
			model_crash(model, SIM_POWER_CUT);
			assert_int_equal(model_open(model), 0);
		}
		assert_unreadable(model->kv, key);
	}
	model_free(model);
}

static void batch_limit_does_not_depend_on_memory(void **state)
{
	struct kv_model *const model = model_new(2, 20 * GiB, false);
	const u64 limit = kv_space(model->kv).batch_limit;

	assert_true(limit >= 2 * MiB);
	for (u32 shift = 0; shift <= 12; shift += 12) {
		model->config.memory = 256 * KiB << shift;
		reopen(model, SIM_POWER_CUT);
		assert_int_equal(kv_space(model->kv).batch_limit, limit);
	}
	model_free(model);
}

static int commit_some(struct kv_model *model)
{
	model_shuffle(model, rng_scale(&model->rng, 600), 2000);
	return model_commit(model);
}

static void crash_repeatedly(u64 seed, bool threaded)
{
	struct kv_model *const model = small_model(seed, threaded);
	struct rng *const rng = &model->rng;

	for (u64 round = 0; round < amount(8, 12); round++) {
		sim_dev_freeze_after(model->dev, rng_scale(rng, 600));
		while (!commit_some(model))
			continue;
		assert_seed(sim_dev_frozen(model->dev), seed);
		do {
			model_crash(model, rng_one_in(rng, 3) ?
						   SIM_PROCESS_DEATH :
						   SIM_POWER_CUT);
			sim_dev_freeze_after(model->dev,
					     rng_below(rng, 2) *
						     rng_range(rng, 1, 60));
			if (model_open(model))
				assert_seed(sim_dev_frozen(model->dev), seed);
			sim_dev_freeze_after(model->dev, 0);
		} while (sim_dev_frozen(model->dev));
		assert_seed(model_verify(model) == 0, seed);
	}
	model_free(model);
}

static void crash_keeps_each_commit_whole(void **state)
{
	for (u64 seed = 1; seed <= amount(1, 240); seed++)
		crash_repeatedly(seed, false);
}

static void crash_keeps_each_commit_whole_with_threads(void **state)
{
	for (u64 seed = 1; seed <= amount(1, 90); seed++)
		crash_repeatedly(seed, true);
}

static void failed_write_stops_commits_and_loses_nothing(void **state)
{
	const struct sim_faults faults = { .fail_write = 300,
					   .fail_barrier = 300 };

	for (u64 seed = 1; seed <= amount(2, 180); seed++) {
		struct kv_model *const model = small_model(seed, seed % 2);

		sim_dev_faults(model->dev, NULL, &faults);
		while (!commit_some(model))
			continue;
		sim_dev_faults(model->dev, NULL, NULL);
		assert_seed(kv_commit(kv_batch_new(model->kv)) == -EIO, seed);
		assert_seed(model_verify(model) == 0, seed);
		model_free(model);
	}
}

static void passing_read_faults_go_unnoticed(void **state)
{
	const struct sim_faults faults = { .shorten = 10,
					   .fail_read = 60,
					   .flip_read = 60 };
	struct kv_model *const model = small_model(3, false);

	sim_dev_faults(model->dev, NULL, &faults);
	for (u64 i = 1; i <= amount(40, 100); i++) {
		assert_int_equal(commit_some(model), 0);
		if (i % 10 == 0)
			reopen(model, SIM_POWER_CUT);
	}
	assert_true(sim_dev_stats(model->dev).faults > 20);
	model_free(model);
}

static void lasting_read_faults_give_errors_and_lose_nothing(void **state)
{
	const struct sim_faults faults = { .fail_read = 3, .flip_read = 4 };

	for (u64 seed = 1; seed <= amount(2, 180); seed++) {
		struct kv_model *const model = small_model(seed, seed % 2);

		for (u64 round = 0; round < amount(2, 4); round++) {
			sim_dev_faults(model->dev, NULL, &faults);
			while (!commit_some(model))
				continue;
			assert_seed(model_verify(model) <= 0, seed);
			model_crash(model, SIM_POWER_CUT);
			if (!model_open(model))
				assert_seed(model_verify(model) <= 0, seed);
			sim_dev_faults(model->dev, NULL, NULL);
			reopen(model, SIM_POWER_CUT);
		}
		model_free(model);
	}
}

static u64 trace_of(u64 seed)
{
	struct kv_model *const model = small_model(seed, false);
	u64 trace;

	for (u64 i = 1; i <= amount(30, 90); i++) {
		assert_int_equal(commit_some(model), 0);
		if (i % 15 == 0)
			reopen(model, SIM_POWER_CUT);
	}
	trace = sim_dev_stats(model->dev).trace;
	model_free(model);
	return trace;
}

static void same_calls_give_the_same_io(void **state)
{
	const u64 trace = trace_of(4);

	assert_int_not_equal(trace_of(5), trace);
	assert_int_equal(trace_of(4), trace);
}

static int put_range(struct kv_model *model, u32 first, u32 count)
{
	for (u32 key = first; key < first + count; key++)
		model_put(model, key, 1024 - 16);
	return model_commit(model);
}

static void delete_range(struct kv_model *model, u32 first, u32 end)
{
	for (u32 key = first; key < end; key++)
		model_delete(model, key);
	assert_int_equal(model_commit(model), 0);
}

/* Gives the number of keys, with the batches that were on their way. */
static u32 fill(struct kv_model *model)
{
	u32 keys = 0;

	for (; !kv_space(model->kv).full; keys += 2048)
		assert_int_equal(put_range(model, keys, 2048), 0);
	assert_true(kv_space(model->kv).wants_chunk);
	assert_int_equal(put_range(model, keys, 2048), 0);
	return keys + 2048;
}

static void await_room(struct kv_model *model)
{
	for (int ms = 0; ms < 60000 && kv_space(model->kv).full; ms++)
		usleep(1000);
	assert_false(kv_space(model->kv).full);
}

static void fill_overwrite_and_delete(bool threaded)
{
	struct kv_model *const model = small_model(6, threaded);
	const u32 keys = fill(model);

	for (u64 i = 0; i < amount(8, 24); i++) {
		const u32 count = rng_range(&model->rng, 1, 2048);
		const u32 first = rng_below(&model->rng, keys - count);

		assert_int_equal(put_range(model, first, count), 0);
		assert_true(kv_space(model->kv).full);
		if (i % 8 == 7)
			reopen(model, SIM_POWER_CUT);
	}
	delete_range(model, 100, keys);
	await_room(model);
	db_settle(model->kv);
	assert_false(kv_space(model->kv).wants_chunk);
	reopen(model, SIM_POWER_CUT);
	delete_range(model, 0, 1);
	assert_true(kv_space(model->kv).used < 1 * MiB);
	model_free(model);
}

static void full_database_overwrites_reopens_and_empties(void **state)
{
	fill_overwrite_and_delete(false);
}

static void full_database_does_so_with_threads(void **state)
{
	fill_overwrite_and_delete(true);
}

static void growth_long_after_full_is_refused_but_deletes_work(void **state)
{
	struct kv_model *const model = small_model(7, false);
	u32 keys = fill(model);
	const u32 step = amount(2048, 512);
	int err;

	while (!(err = put_range(model, keys, step)))
		keys += step;
	assert_int_equal(err, -ENOSPC);
	reopen(model, SIM_POWER_CUT);
	delete_range(model, 0, keys);
	await_room(model);
	assert_int_equal(put_range(model, 0, 2048), 0);
	model_free(model);
}

static void await_release(void *arg)
{
	sem_wait(arg);
}

static void hold_compactions(struct kv_model *model, sem_t *release)
{
	sem_init(release, 0, 0);
	work_add(model->kv->compactions,
		 (struct work){ .run = await_release, .arg = release });
}

/* Just past the line, with nothing dead. Gives the number of keys. */
static u32 fill_exactly(struct kv_model *model)
{
	u32 keys = 0;

	for (; !kv_space(model->kv).full; keys += 512) {
		assert_int_equal(put_range(model, keys, 512), 0);
		room_squeeze(model->kv);
	}
	return keys;
}

/* Nearly as much as fits, all in one table, which takes several steps. */
#define LARGE_TABLE_KEYS 7000

static struct kv_model *model_with_large_table(u64 seed, bool threaded)
{
	struct kv_model *const model = small_model(seed, threaded);

	for (u32 i = 0; i < LARGE_TABLE_KEYS; i++) {
		model_put(model, i * KV_TABLES, 1000);
		if (i % 1000 == 999)
			assert_int_equal(model_commit(model), 0);
	}
	room_squeeze(model->kv);
	return model;
}

static int change_large_table(struct kv_model *model)
{
	struct rng *const rng = &model->rng;

	for (u32 left = rng_scale(rng, 1500); left; left--) {
		const u32 key = rng_below(rng, LARGE_TABLE_KEYS) * KV_TABLES;

		if (rng_one_in(rng, 8))
			model_delete(model, key);
		else if (rng_one_in(rng, 4))
			model_merge(model, key);
		else
			model_put(model, key, 1000);
	}
	if (rng_one_in(rng, 4))
		model->kv->churn = KV_CHURN_UNKNOWN;
	return model_commit(model);
}

static void crash_during_a_long_squeeze_loses_nothing(void **state)
{
	for (u64 seed = 1; seed <= amount(1, 60); seed++) {
		struct kv_model *const model =
			model_with_large_table(seed, seed % 2);

		for (u64 round = 0; round < amount(3, 6); round++) {
			sim_dev_freeze_after(model->dev,
					     rng_range(&model->rng, 1, 2000));
			while (!change_large_table(model))
				continue;
			assert_seed(sim_dev_frozen(model->dev), seed);
			reopen(model, SIM_POWER_CUT);
		}
		model_free(model);
	}
}

struct probe {
	struct kv_model *model;
	u64 read, largest_step;
};

/* Takes turns with a squeeze on the compaction queue. */
static void probe_step(void *arg)
{
	struct probe *const probe = arg;
	const u64 read = sim_dev_stats(probe->model->dev).bytes_read;

	probe->largest_step = MAX(probe->largest_step, read - probe->read);
	probe->read = read;
	if (probe->model->kv->squeezes)
		work_add(probe->model->kv->compactions,
			 (struct work){ .run = probe_step, .arg = probe });
}

static void squeeze_goes_in_bounded_steps(void **state)
{
	struct kv_model *const model = model_with_large_table(13, true);
	const u64 step = kv_space(model->kv).total / 8;
	struct probe probe = { .model = model };
	sem_t release;
	u64 before;

	hold_compactions(model, &release);
	for (u32 i = 0; i < LARGE_TABLE_KEYS; i += 6)
		model_put(model, i * KV_TABLES, 1000);
	model->kv->churn = KV_CHURN_UNKNOWN;
	assert_int_equal(model_commit(model), 0);
	before = probe.read = sim_dev_stats(model->dev).bytes_read;
	work_add(model->kv->compactions,
		 (struct work){ .run = probe_step, .arg = &probe });
	sem_post(&release);
	db_settle(model->kv);
	assert_true(probe.read - before >= LARGE_TABLE_KEYS * 1000ULL);
	assert_in_range(probe.largest_step, 1, step * 3 / 2);
	reopen(model, SIM_POWER_CUT);
	sem_destroy(&release);
	model_free(model);
}

static void deletion_behind_two_squeezes_makes_room(void **state)
{
	struct kv_model *const model = small_model(12, true);
	const u32 keys = fill_exactly(model);
	sem_t release;

	hold_compactions(model, &release);
	while (model->kv->squeezes < 2)
		delete_range(model, keys, keys + 1100);
	delete_range(model, 0, 1100);
	sem_post(&release);
	db_settle(model->kv);
	assert_false(kv_space(model->kv).full);
	sem_destroy(&release);
	model_free(model);
}

static void overwrites_alone_never_look_full(void **state)
{
	for (int threaded = 0; threaded < 2; threaded++) {
		struct kv_model *const model = small_model(8, threaded);

		for (u32 i = 0; i < amount(16, 40); i++) {
			assert_int_equal(put_range(model, i % 3 * 1024, 2048),
					 0);
			assert_false(kv_space(model->kv).full);
			assert_false(kv_space(model->kv).wants_chunk);
		}
		model_free(model);
	}
}

static void add_range(void *arg, u64 offset, u64 len)
{
	*(u64 *)arg |= ((1ULL << len / CHUNK_BYTES) - 1)
		       << offset / CHUNK_BYTES;
}

static int add_chunk(struct kv_model *model, u64 offset)
{
	struct run run = { offset / BLOCK_BYTES, CHUNK_BLOCKS };

	return kv_add_chunks(model->kv,
			     &(struct runs){ .items = &run, .count = 1 });
}

static void added_chunk_makes_room_and_is_durable(void **state)
{
	struct kv_model *const model = small_model(9, false);
	const u32 keys = fill(model);
	u64 chunks = 0;

	assert_int_equal(add_chunk(model, 0), -EINVAL);
	assert_int_equal(add_chunk(model, CHUNK_BYTES), -EINVAL);
	assert_int_equal(add_chunk(model, 3 * CHUNK_BYTES - BLOCK_BYTES),
			 -EINVAL);
	assert_int_equal(add_chunk(model, STORE_MIN_SIZE), -EINVAL);
	assert_int_equal(add_chunk(model, 15 * CHUNK_BYTES), 0);
	assert_int_equal(add_chunk(model, 7 * CHUNK_BYTES), 0);
	assert_false(kv_space(model->kv).full);
	reopen(model, SIM_POWER_CUT);
	assert_int_equal(kv_space(model->kv).total, 4 * CHUNK_BYTES);
	kv_for_each_range(model->kv, add_range, &chunks);
	assert_int_equal(chunks, 1 << 1 | 1 << 2 | 1 << 7 | 1 << 15);
	for (u32 i = 0; i < 4; i++)
		assert_int_equal(put_range(model, keys + i * 2048, 2048), 0);
	reopen(model, SIM_POWER_CUT);
	model_free(model);
}

static void reopening_leaves_nothing_behind(void **state)
{
	struct kv_model *const model = small_model(10, false);

	for (int i = 0; i < 60; i++) {
		model_shuffle(model, 8, 8);
		assert_int_equal(model_commit(model), 0);
		reopen(model, SIM_POWER_CUT);
	}
	assert_true(kv_space(model->kv).used < 1 * MiB);
	model_free(model);
}

static void read_only_database_writes_nothing(void **state)
{
	struct kv_model *const model = small_model(11, false);
	u64 changes;

	for (int i = 0; i < 30; i++)
		assert_int_equal(commit_some(model), 0);
	model_crash(model, SIM_POWER_CUT);
	changes = sim_dev_stats(model->dev).changes;
	model->config.read_only = true;
	assert_int_equal(model_open(model), 0);
	assert_int_equal(model_verify(model), 0);
	assert_int_equal(commit_some(model), -EROFS);
	kv_close(model->kv);
	model->kv = NULL;
	assert_int_equal(sim_dev_stats(model->dev).changes, changes);
	model_free(model);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scan_keeps_to_its_bounds_and_stops_when_told),
		cmocka_unit_test(value_that_fails_to_merge_is_not_served),
		cmocka_unit_test(batch_limit_does_not_depend_on_memory),
		cmocka_unit_test(crash_keeps_each_commit_whole),
		cmocka_unit_test(crash_keeps_each_commit_whole_with_threads),
		cmocka_unit_test(failed_write_stops_commits_and_loses_nothing),
		cmocka_unit_test(passing_read_faults_go_unnoticed),
		cmocka_unit_test(
			lasting_read_faults_give_errors_and_lose_nothing),
		cmocka_unit_test(same_calls_give_the_same_io),
		cmocka_unit_test(full_database_overwrites_reopens_and_empties),
		cmocka_unit_test(full_database_does_so_with_threads),
		cmocka_unit_test(
			growth_long_after_full_is_refused_but_deletes_work),
		cmocka_unit_test(crash_during_a_long_squeeze_loses_nothing),
		cmocka_unit_test(squeeze_goes_in_bounded_steps),
		cmocka_unit_test(deletion_behind_two_squeezes_makes_room),
		cmocka_unit_test(overwrites_alone_never_look_full),
		cmocka_unit_test(added_chunk_makes_room_and_is_durable),
		cmocka_unit_test(reopening_leaves_nothing_behind),
		cmocka_unit_test(read_only_database_writes_nothing),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
