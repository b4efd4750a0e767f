// SPDX-License-Identifier: GPL-2.0
/* What RocksDB's options do, and which of them an operator may change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "store/kv/annex.h"
#include "store/kv/db.h"
#include "tests/sim/sim.h"

#include <cmocka.h>

#define KEYS 12000
#define VALUE_BYTES 512
#define assert_ok(call) assert_int_equal(call, 0)

struct rig {
	struct sim sim;
	struct dev *dev;
	struct kv *kv;
};

static void rig_open(struct rig *rig, const char *annex, bool threaded)
{
	const struct kv_config config = { .memory = 4 * MiB,
					  .annex = annex,
					  .single_threaded = !threaded };
	struct super super;
	struct error error;

	sim_init(&rig->sim, 1);
	rig->dev = sim_dev_new(&rig->sim, 4 * GiB);
	assert_ok(super_plan(&super, 4 * GiB, &error));
	assert_ok(kv_create(rig->dev, &super, &config, &rig->kv, &error));
}

static void rig_close(struct rig *rig)
{
	kv_close(rig->kv);
	rig->dev->ops->close(rig->dev);
}

/* Even keys below 2 * @count, in runs here and there. Half a value is zeros. */
static void fill(struct rig *rig, u32 count)
{
	u8 value[VALUE_BYTES] = { 0 };

	for (u32 done = 0; done < count;) {
		struct kv_batch *batch = kv_batch_new(rig->kv);

		do {
			const __be64 key =
				cpu_to_be64(2 * (done * 7ULL % count));

			rng_fill(&rig->sim.rng, value, sizeof(value) / 2);
			kv_put(batch, KV_INDEX,
			       (struct slice){ &key, sizeof(key) },
			       (struct slice){ value, sizeof(value) });
		} while (++done % 500);
		assert_ok(kv_commit(batch));
	}
	room_flush(rig->kv);
	db_settle(rig->kv);
}

static int count_found(void *arg, size_t i, struct slice value)
{
	++*(u32 *)arg;
	return 0;
}

/* Looks up every 16th key from @first on, and counts those that exist. */
static u32 look_up(struct rig *rig, u64 first, u32 count)
{
	u32 found = 0;

	for (u64 number = first; number < 2ULL * count; number += 16) {
		const __be64 key = cpu_to_be64(number);
		const struct slice slice = { &key, sizeof(key) };

		assert_ok(kv_get(rig->kv, KV_INDEX, &slice, 1, count_found,
				 &found));
	}
	return found;
}

/* The same calls give the same I/O, so any difference is the option's. */
static u64 trace_with(const char *annex)
{
	struct rig rig;
	u64 trace;

	rig_open(&rig, annex, false);
	fill(&rig, KEYS);
	assert_int_equal(look_up(&rig, 0, KEYS), KEYS / 8);
	trace = sim_dev_stats(rig.dev).trace;
	rig_close(&rig);
	return trace;
}

/* Small levels, so that there are several. */
#define LEVELS "max_bytes_for_level_base=1M,max_bytes_for_level_multiplier=2,"

static void each_allowed_option_changes_what_rocksdb_does(void **state)
{
	static const char *const changes[] = {
		LEVELS "block_restart_interval=4",
		LEVELS "block_size=16K",
		LEVELS "bloom_bits_per_key=20",
		LEVELS "bottommost_compression=kZSTD",
		LEVELS "compaction_pri=kOldestLargestSeqFirst",
		LEVELS "compression=kSnappyCompression",
		LEVELS "level0_file_num_compaction_trigger=2",
		LEVELS "max_bytes_for_level_base=64M",
		LEVELS "max_bytes_for_level_multiplier=32",
		LEVELS "target_file_size_base=8M",
	};
	const u64 plain = trace_with(LEVELS);

	assert_int_equal(trace_with(LEVELS "compression=kLZ4Compression"),
			 plain);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		if (trace_with(changes[i]) == plain)
			fail_msg("no effect: %s", changes[i]);
}

static void table_options_keep_the_shared_cache(void **state)
{
	struct rig rig;

	rig_open(&rig, "block_size=8K,bloom_bits_per_key=16", false);
	fill(&rig, 1000);
	look_up(&rig, 0, 1000);
	assert_true(kv_stats(rig.kv).cache_bytes > 128 * KiB);
	rig_close(&rig);
}

static void tables_are_compressed_and_filtered(void **state)
{
	struct kv_stats before;
	struct rig rig;

	rig_open(&rig, NULL, false);
	fill(&rig, 4000);
	assert_ok(kv_compact(rig.kv));
	before = kv_stats(rig.kv);
	assert_in_range(before.table_bytes, 4000 * VALUE_BYTES / 2,
			4000 * VALUE_BYTES * 3 / 4);
	assert_int_equal(look_up(&rig, 1, 4000), 0);
	assert_true(kv_stats(rig.kv).bytes_read - before.bytes_read <
		    before.table_bytes / 4);
	rig_close(&rig);
}

static u64 index_files(struct rig *rig)
{
	uint64_t bytes = 0;

	rocksdb_property_int_cf(rig->kv->db, rig->kv->families[KV_INDEX],
				"rocksdb.live-sst-files-size", &bytes);
	return bytes;
}

/* Too few files for RocksDB to compact them for any other reason. */
static void file_of_deletions_is_compacted_unasked(void **state)
{
	struct kv_batch *batch;
	struct rig rig;

	rig_open(&rig, "level0_file_num_compaction_trigger=16", true);
	fill(&rig, 2000);
	assert_true(index_files(&rig) > 2000 * VALUE_BYTES / 2);
	batch = kv_batch_new(rig.kv);
	for (u64 i = 0; i < 2000; i++) {
		const __be64 key = cpu_to_be64(2 * i);

		kv_delete(batch, KV_INDEX, (struct slice){ &key, sizeof(key) });
	}
	assert_ok(kv_commit(batch));
	room_flush(rig.kv);
	db_settle(rig.kv);
	assert_int_equal(index_files(&rig), 0);
	rig_close(&rig);
}

static void annex_is_read_as_people_type_it(void **state)
{
	static const char *const forms[] = {
		"compression=kZSTD,block_size=8192",
		" Compression = kzstd ; block_size = 8 KiB ;\r",
		"compression=kZSTD;block_based_table_factory={block_size=8k}",
	};
	struct error error;
	char *options;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		assert_ok(annex_parse(forms[i], &options, &error));
		assert_string_equal(
			options,
			"compression=kZSTD;block_based_table_factory={block_size=8192}");
		free(options);
	}
}

static void bad_annex_is_refused_with_the_reason(void **state)
{
	static const char *const cases[][2] = {
		{ "compression", "not NAME=VALUE" },
		{ "compresion=kZSTD",
		  "known to be safe: block_restart_interval" },
		{ "compression=lzma", "choose from kLZ4Compression" },
		{ "compression=kNoCompression", "outgrow their room" },
		{ "block_size=1", "from 1024 to 65536" },
		{ "block_size=", "must be a number" },
		{ "wal_recovery_mode=kSkipAnyCorruptedRecords",
		  "lose completed writes" },
		{ "block_size=8K,write_buffer_size=1G",
		  "memory_target decides" },
		{ "block_based_table_factory={block_cache=1G}",
		  "memory_target decides" },
		{ "paranoid_checks=false", "go unnoticed" },
		{ "compaction_style=kCompactionStyleFIFO", "be dropped" },
		{ "merge_operator=put", "the store's format" },
		{ "max_background_jobs=6", "one thread" },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(annex_parse(cases[i][0], NULL, &error),
				 -EINVAL);
		if (!strstr(error.text, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], error.text);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_allowed_option_changes_what_rocksdb_does),
		cmocka_unit_test(table_options_keep_the_shared_cache),
		cmocka_unit_test(tables_are_compressed_and_filtered),
		cmocka_unit_test(file_of_deletions_is_compacted_unasked),
		cmocka_unit_test(annex_is_read_as_people_type_it),
		cmocka_unit_test(bad_annex_is_refused_with_the_reason),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
