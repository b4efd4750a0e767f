// SPDX-License-Identifier: GPL-2.0
/* Plants each kind of fault in a store, and sees it found and mended. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/checksum.h"
#include "image/check.h"
#include "image/record.h"
#include "store/kv/fs.h"
#include "store/page.h"
#include "store/state.h"
#include "store/used.h"
#include "tests/support/rig.h"

#include <cmocka.h>

#define IMAGE_BYTES (64 * MiB)
#define OBJECT_BYTES (1ULL << RIG_ORDER)
#define KIND(kind) (1U << (kind))

static const struct check_options look = { 0 };
static const struct check_options repair = { .repair = true };

static char told[4096];
static u32 last_percent;

static void tell(void *arg, enum check_kind kind, const char *text)
{
	strncat(told, text, sizeof(told) - strlen(told) - 1);
}

static void progress(void *arg, u32 percent)
{
	assert_true(percent > last_percent);
	last_percent = percent;
}

static u32 kinds(const u64 *faults)
{
	u32 mask = 0;

	for (u32 kind = 0; kind < CHECK_KINDS; kind++)
		mask |= faults[kind] ? KIND(kind) : 0;
	return mask;
}

static struct check_result expect(struct rig *rig, struct check_options options,
				  u32 found, u32 left)
{
	const u64 changes = sim_dev_stats(rig->dev).changes;
	struct check_result result;
	int err;

	options.fault = tell;
	options.progress = progress;
	told[0] = '\0';
	last_percent = 0;
	err = catalog_check(rig->dev, &options, &result, &rig->error);
	if (err != (left ? -EUCLEAN : 0) || kinds(result.found) != found ||
	    kinds(result.left) != left)
		fail_msg("found %#x, left %#x: %s; %s", kinds(result.found),
			 kinds(result.left), told, err ? rig->error.text : "");
	assert_int_equal(last_percent, 100);
	if (!options.repair || !found)
		assert_int_equal(sim_dev_stats(rig->dev).changes, changes);
	return result;
}

static void committed(void *arg, int err)
{
	assert_int_equal(err, 0);
	*(bool *)arg = true;
}

static void save_image(struct rig *rig, u64 size)
{
	const struct pool_record pool = { 1, "rbd" };
	const struct image_record image = {
		.options = { .size = size,
			     .layout = { RIG_ORDER, OBJECT_BYTES, 1 } },
		.pool = 1,
		.layer = rig->layer,
		.name = "disk",
	};
	struct txn *txn = txn_begin(rig->store);
	struct record_buffer buffer;
	struct catalog_record record;
	bool done = false;

	record = record_encode_pool(&pool, &buffer);
	txn_put(txn, record.key, record.value);
	record = record_encode_image(&image, &buffer);
	txn_put(txn, record.key, record.value);
	txn_commit(txn, committed, &done);
	assert_true(sim_run_until(&rig->sim, &done));
}

/* Object N starts with 1 MiB of the value N + 1. The last is only in the log.
 */
#define OBJECTS 4

static int setup(void **state)
{
	const int err = rig_setup(state);
	struct rig *rig = *state;

	save_image(rig, IMAGE_BYTES);
	for (u32 i = 0; i < OBJECTS; i++) {
		rig_settle(rig);
		assert_int_equal(rig_fill(rig, i * OBJECT_BYTES, MiB, i + 1),
				 0);
	}
	assert_int_equal(rig_io(rig, IO_FLUSH, 0, 0, NULL), 0);
	rig_crash(rig, SIM_POWER_CUT);
	return err;
}

static void reopen(struct rig *rig)
{
	if (rig_open(rig))
		fail_msg("%s", rig->error.text);
}

/* Objects from @first on are intact, even after more is written. */
static void assert_usable(struct rig *rig, u32 first)
{
	reopen(rig);
	assert_int_equal(rig_fill(rig, 32 * MiB, 8 * MiB, 0xee), 0);
	for (u32 i = first; i < OBJECTS; i++)
		assert_int_equal(rig_check(rig, i * OBJECT_BYTES, MiB, i + 1),
				 0);
	assert_int_equal(rig_io(rig, IO_ZERO, 0, IMAGE_BYTES, NULL), 0);
	assert_int_equal(rig_settle(rig).data, 0);
	rig_crash(rig, SIM_POWER_CUT);
	expect(rig, look, 0, 0);
}

static void assert_mended(struct rig *rig, u32 found)
{
	expect(rig, look, found, found);
	assert_non_null(strstr(rig->error.text, "--repair"));
	expect(rig, repair, found, 0);
	expect(rig, repair, 0, 0);
}

static struct super super_of(struct rig *rig)
{
	struct super super;
	bool degraded;

	assert_int_equal(super_read(rig->dev, &super, &degraded, &rig->error),
			 0);
	return super;
}

struct edit {
	struct kv *kv;
	struct kv_batch *batch;
};

static struct edit begin(struct rig *rig)
{
	const struct kv_config config = state_kv_config(MiB, true);
	const struct super super = super_of(rig);
	struct edit edit;

	assert_int_equal(
		kv_open(rig->dev, &super, &config, &edit.kv, &rig->error), 0);
	edit.batch = kv_batch_new(edit.kv);
	return edit;
}

static void end(struct edit edit)
{
	assert_int_equal(kv_commit(edit.batch), 0);
	kv_close(edit.kv);
}

/* Sets the first entry of a page. */
static void set_entry(struct rig *rig, enum plane plane, u64 number,
		      struct entry entry)
{
	const struct page_key key =
		page_key(page_owner(rig->layer, plane), number);
	const struct page change = { .mask = 1, .entries = { entry } };
	const struct edit edit = begin(rig);
	u8 value[PAGE_MAX_BYTES];

	kv_merge(edit.batch, KV_INDEX, page_key_slice(&key),
		 (struct slice){ value, page_encode(&change, value) });
	end(edit);
}

/* Some block that holds @value. */
static struct entry entry_with(struct rig *rig, u8 value)
{
	u8 block[BLOCK_BYTES];
	u64 offset = 0;

	memset(block, value, sizeof(block));
	assert_true(sim_dev_find(rig->dev, block, &offset));
	return (struct entry){ offset / BLOCK_BYTES, block_checksum(block) };
}

static void flip_listed(struct rig *rig, u64 addr, u64 count)
{
	const struct edit edit = begin(rig);
	struct runs runs = { 0 };

	runs_add(&runs, addr, count);
	used_flip(edit.batch, &runs);
	runs_destroy(&runs);
	end(edit);
}

static void sound_store_passes_and_is_not_written(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(expect(rig, look, 0, 0).blocks,
			 (OBJECTS - 1) * MiB / BLOCK_BYTES);
	expect(rig, repair, 0, 0);
	assert_usable(rig, 0);
}

static void damaged_copies_are_rewritten(void **state)
{
	struct rig *rig = *state;
	const struct super super = super_of(rig);

	for (u32 copy = 0; copy < 2; copy++) {
		sim_dev_flip(rig->dev, copy * MiB + 60, 0);
		assert_mended(rig, KIND(CHECK_SUPER_COPY));
		sim_dev_flip(rig->dev,
			     super.table_offset + copy * super.table_size + 60,
			     0);
		assert_mended(rig, KIND(CHECK_TABLE_COPY));
	}
	assert_usable(rig, 0);
}

static void damage_to_both_superblocks_is_reported(void **state)
{
	struct rig *rig = *state;

	sim_dev_flip(rig->dev, 60, 0);
	sim_dev_flip(rig->dev, MiB + 60, 0);
	expect(rig, repair, KIND(CHECK_LOST), KIND(CHECK_LOST));
	assert_non_null(strstr(told, "both superblocks"));
}

static void wrong_free_list_is_made_anew(void **state)
{
	struct rig *rig = *state;

	flip_listed(rig, entry_with(rig, 1).addr, 3);
	flip_listed(rig, 200 * MiB / BLOCK_BYTES, 5);
	expect(rig, look, KIND(CHECK_FREE_LIST), KIND(CHECK_FREE_LIST));
	assert_non_null(strstr(told, "offers 3 blocks"));
	assert_non_null(strstr(told, "withholds 5 "));
	assert_mended(rig, KIND(CHECK_FREE_LIST));
	flip_listed(rig, 10 * GiB / BLOCK_BYTES, 1);
	assert_mended(rig, KIND(CHECK_FREE_LIST));
	assert_usable(rig, 0);
}

static void interrupted_repair_is_safe_and_can_be_repeated(void **state)
{
	struct rig *rig = *state;
	struct check_result result;
	bool interrupted = true;

	for (u64 after = 1; interrupted; after += 3) {
		flip_listed(rig, 200 * MiB / BLOCK_BYTES, 1);
		sim_dev_freeze_after(rig->dev, after);
		catalog_check(rig->dev, &repair, &result, &rig->error);
		interrupted = sim_dev_frozen(rig->dev);
		sim_dev_freeze(rig->dev);
		sim_dev_restart(rig->dev, SIM_POWER_CUT);
		/* It starts only with a list that has all the data's blocks. */
		if (!rig_open(rig)) {
			assert_true(rig_settle(rig).data >= OBJECTS * MiB);
			rig_crash(rig, SIM_POWER_CUT);
		}
		assert_int_equal(
			catalog_check(rig->dev, &repair, &result, &rig->error),
			0);
	}
	assert_usable(rig, 0);
}

/* The fourth object's blocks are in the log, the second's in the index. */
static void block_used_twice_is_copied(void **state)
{
	struct rig *rig = *state;
	const u64 page = 16 * MiB / BLOCK_BYTES / PAGE_SLOTS;

	set_entry(rig, PLANE_BLOCKS, page, entry_with(rig, 2));
	set_entry(rig, PLANE_BLOCKS, page + 1, entry_with(rig, 4));
	assert_mended(rig, KIND(CHECK_ADDRESS) | KIND(CHECK_OBJECT_MAP));
	reopen(rig);
	assert_int_equal(rig_check(rig, 16 * MiB, BLOCK_BYTES, 2), 0);
	assert_int_equal(rig_check(rig, 16 * MiB + 256 * KiB, BLOCK_BYTES, 4),
			 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_usable(rig, 0);
}

static void impossible_address_reads_as_an_error_after_repair(void **state)
{
	static const u64 addrs[] = { ADDR_EXISTS, 100,
				     CHUNK_BYTES / BLOCK_BYTES,
				     STORE_MIN_SIZE / BLOCK_BYTES - 1,
				     STORE_MIN_SIZE / BLOCK_BYTES };
	struct rig *rig = *state;

	for (u32 i = 0; i < ARRAY_SIZE(addrs); i++) {
		set_entry(rig, PLANE_BLOCKS, 0, (struct entry){ addrs[i], 1 });
		expect(rig, look, KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST),
		       KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST));
		assert_non_null(strstr(told, "'rbd/disk', object 0, byte 0"));
		assert_mended(rig, KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST));
		reopen(rig);
		assert_int_equal(rig_check(rig, 0, BLOCK_BYTES, 0), -EIO);
		rig_crash(rig, SIM_POWER_CUT);
	}
	assert_usable(rig, 1);
}

static void object_map_is_derived_from_the_index(void **state)
{
	static const u64 states[] = { ADDR_NONE, ADDR_HOLE, 5000 };
	struct rig *rig = *state;

	for (u32 i = 0; i < ARRAY_SIZE(states); i++) {
		set_entry(rig, PLANE_MAP, 0, (struct entry){ states[i], 0 });
		assert_mended(rig, KIND(CHECK_OBJECT_MAP));
	}
	assert_usable(rig, 0);
}

static void layer_in_use_is_saved_from_reclaiming(void **state)
{
	struct rig *rig = *state;
	const struct edit edit = begin(rig);

	state_put_dropped(edit.batch, rig->layer);
	end(edit);
	assert_mended(rig, KIND(CHECK_LIVE_DROPPED));
	assert_usable(rig, 0);
}

static void assert_dropped_only_if_asked(struct rig *rig, u64 data_left)
{
	const struct check_options drop = { .repair = true,
					    .drop_unreachable = true };
	const u32 kind = KIND(CHECK_UNREACHABLE);
	const u64 blocks = expect(rig, repair, kind, kind).blocks;

	assert_non_null(strstr(rig->error.text, "--drop-unreachable"));
	assert_int_equal(expect(rig, drop, kind, 0).blocks, blocks);
	reopen(rig);
	assert_int_equal(rig_settle(rig).data, data_left);
	rig_crash(rig, SIM_POWER_CUT);
	expect(rig, look, 0, 0);
}

static void layer_that_nothing_names_is_dropped_only_if_asked(void **state)
{
	struct rig *rig = *state;
	const u64 named = rig->layer;

	rig->layer = 0;
	reopen(rig);
	assert_int_equal(rig_fill(rig, 0, MiB, 9), 0);
	rig_settle(rig);
	rig_crash(rig, SIM_POWER_CUT);
	rig->layer = named;
	assert_dropped_only_if_asked(rig, OBJECTS * MiB);
	assert_usable(rig, 0);
}

static void data_past_the_end_is_dropped_only_if_asked(void **state)
{
	struct rig *rig = *state;

	reopen(rig);
	save_image(rig, 2 * OBJECT_BYTES + BLOCK_BYTES + 1);
	rig_crash(rig, SIM_POWER_CUT);
	assert_dropped_only_if_asked(rig, 2 * MiB + 2 * BLOCK_BYTES);
}

static void shrink_whose_zeros_are_in_the_log_is_no_fault(void **state)
{
	const u64 size = (OBJECTS - 1) * OBJECT_BYTES + 512 * KiB;
	struct rig *rig = *state;

	reopen(rig);
	assert_int_equal(rig_io(rig, IO_ZERO, size, 512 * KiB, NULL), 0);
	assert_int_equal(rig_io(rig, IO_FLUSH, 0, 0, NULL), 0);
	save_image(rig, size);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(expect(rig, look, 0, 0).blocks,
			 OBJECTS * MiB / BLOCK_BYTES);
}

static void damaged_log_is_cut_only_if_asked(void **state)
{
	const struct check_options cut = { .repair = true,
					   .drop_log_tail = true };
	struct rig *rig = *state;
	struct log_position position;
	struct edit edit;

	reopen(rig);
	for (u32 i = 0; i < 3; i++)
		assert_int_equal(rig_fill(rig, (20 + i) * MiB, 8 * KiB, 7), 0);
	assert_int_equal(rig_io(rig, IO_FLUSH, 0, 0, NULL), 0);
	sim_sleep(&rig->sim, SEC);
	rig_crash(rig, SIM_PROCESS_DEATH);
	edit = begin(rig);
	assert_int_equal(state_read_position(edit.kv, &position), 0);
	end(edit);
	sim_dev_flip(rig->dev,
		     super_of(rig).log_offset +
			     (position.seq + 1) * BLOCK_BYTES + 50,
		     0);

	expect(rig, repair, KIND(CHECK_LOG), KIND(CHECK_LOG));
	assert_non_null(strstr(rig->error.text, "--drop-log-tail"));
	assert_int_equal(rig_open(rig), -EUCLEAN);
	expect(rig, cut, KIND(CHECK_LOG), 0);
	reopen(rig);
	assert_int_equal(rig_check(rig, 20 * MiB, 8 * KiB, 7), 0);
	assert_int_equal(rig_check(rig, 21 * MiB, 2 * MiB, 0), 0);
	rig_crash(rig, SIM_POWER_CUT);
	assert_usable(rig, 0);
}

static void damaged_catalog_makes_no_layer_look_unused(void **state)
{
	const struct check_options drop = { .repair = true,
					    .drop_unreachable = true };
	struct rig *rig = *state;
	const struct edit edit = begin(rig);
	const char key[17] = "I";

	kv_put(edit.batch, KV_CATALOG, (struct slice){ key, sizeof(key) },
	       (struct slice){ "short", 5 });
	end(edit);
	expect(rig, drop, KIND(CHECK_CATALOG), KIND(CHECK_CATALOG));
	reopen(rig);
	assert_int_equal(rig_settle(rig).data, OBJECTS * MiB);
}

static void malformed_page_is_not_served_and_frees_nothing(void **state)
{
	struct rig *rig = *state;
	const struct page_key key =
		page_key(page_owner(rig->layer, PLANE_BLOCKS), 0);
	const struct edit edit = begin(rig);

	kv_put(edit.batch, KV_INDEX, page_key_slice(&key),
	       (struct slice){ "short", 5 });
	end(edit);
	expect(rig, repair, KIND(CHECK_LOST), KIND(CHECK_LOST));
	reopen(rig);
	assert_int_equal(rig_check(rig, 0, BLOCK_BYTES, 1), -EIO);
	assert_int_equal(rig_check(rig, OBJECT_BYTES, MiB, 2), 0);
	assert_int_equal(rig_settle(rig).data, OBJECTS * MiB);
}

/* Damages the first or last block of the @nth file, if there are that many. */
static bool damage_file(struct rig *rig, u32 nth, bool last)
{
	const struct super super = super_of(rig);
	const struct fs_file *file;
	struct fs *fs;

	assert_int_equal(fs_open(rig->dev, &super, true, &fs, &rig->error), 0);
	list_for_each_entry(file, &fs->table.files, link)
		if (file->size && !nth--)
			break;
	if (file)
		sim_dev_flip(
			rig->dev,
			fs->table.region.chunks[file->runs->chunk].offset +
				file->runs->first * UNIT_BYTES +
				(last ? (file->size - 1) / FILE_BLOCK_PAYLOAD *
						 BLOCK_BYTES :
					0),
			0);
	fs_close(fs);
	return file;
}

static void damage_to_any_file_is_found_and_never_served(void **state)
{
	u32 relisted = 0, readable = 0;

	for (u32 i = 0;; i++) {
		struct check_result result;
		struct rig *rig;
		int err;

		rig_teardown(state);
		setup(state);
		rig = *state;
		end(begin(rig));
		if (!damage_file(rig, i / 2, i % 2))
			break;
		err = catalog_check(rig->dev, &repair, &result, &rig->error);
		assert_int_equal(result.found[CHECK_FILE], 1);
		if (!err) {
			relisted += result.found[CHECK_FREE_LIST];
			assert_usable(rig, 0);
			continue;
		}
		assert_int_equal(err, -EUCLEAN);
		assert_int_equal(result.left[CHECK_FREE_LIST], 0);
		if (rig_open(rig))
			continue;
		for (u32 n = 0; n < OBJECTS; n++)
			assert_true(rig_check(rig, n * OBJECT_BYTES, MiB,
					      n + 1) <= 0);
		readable++;
	}
	assert_true(relisted >= 2);
	assert_true(readable >= 2);
}

static void newer_catalog_is_left_alone(void **state)
{
	struct rig *rig = *state;
	const struct edit edit = begin(rig);
	struct check_result result;
	u64 changes;

	kv_put(edit.batch, KV_CATALOG, (struct slice){ "~", 1 },
	       (struct slice){ "", 0 });
	end(edit);
	sim_dev_flip(rig->dev, 60, 0);
	changes = sim_dev_stats(rig->dev).changes;
	assert_int_equal(catalog_check(rig->dev, &repair, &result, &rig->error),
			 -EOPNOTSUPP);
	assert_int_equal(sim_dev_stats(rig->dev).changes, changes);
}

#define test(name) cmocka_unit_test_setup_teardown(name, setup, rig_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(sound_store_passes_and_is_not_written),
		test(damaged_copies_are_rewritten),
		test(damage_to_both_superblocks_is_reported),
		test(wrong_free_list_is_made_anew),
		test(interrupted_repair_is_safe_and_can_be_repeated),
		test(block_used_twice_is_copied),
		test(impossible_address_reads_as_an_error_after_repair),
		test(object_map_is_derived_from_the_index),
		test(layer_in_use_is_saved_from_reclaiming),
		test(layer_that_nothing_names_is_dropped_only_if_asked),
		test(data_past_the_end_is_dropped_only_if_asked),
		test(shrink_whose_zeros_are_in_the_log_is_no_fault),
		test(damaged_log_is_cut_only_if_asked),
		test(damaged_catalog_makes_no_layer_look_unused),
		test(malformed_page_is_not_served_and_frees_nothing),
		test(damage_to_any_file_is_found_and_never_served),
		test(newer_catalog_is_left_alone),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
