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
#include "tests/support/stand.h"

#include <cmocka.h>

#define IMAGE_BYTES (64 * MiB)
#define OBJECT_BYTES (1ULL << STAND_ORDER)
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

static struct check_result
expect(struct stand *stand, struct check_options options, u32 found, u32 left)
{
	const u64 changes = sim_dev_stats(stand->dev).changes;
	struct check_result result;
	int err;

	options.fault = tell;
	options.progress = progress;
	told[0] = '\0';
	last_percent = 0;
	err = catalog_check(stand->dev, &options, &result, &stand->error);
	if (err != (left ? -EUCLEAN : 0) || kinds(result.found) != found ||
	    kinds(result.left) != left)
		fail_msg("found %#x, left %#x: %s; %s", kinds(result.found),
			 kinds(result.left), told,
			 err ? stand->error.text : "");
	assert_int_equal(last_percent, 100);
	if (!options.repair || !found)
		assert_int_equal(sim_dev_stats(stand->dev).changes, changes);
	return result;
}

static void committed(void *arg, int err)
{
	assert_int_equal(err, 0);
	*(bool *)arg = true;
}

static void save_image(struct stand *stand, u64 size)
{
	const struct pool_record pool = { 1, "rbd" };
	const struct image_record image = {
		.options = { .size = size,
			     .layout = { STAND_ORDER, OBJECT_BYTES, 1 } },
		.pool = 1,
		.layer = stand->layer,
		.name = "disk",
	};
	struct txn *txn = txn_begin();
	struct record_buffer buffer;
	struct catalog_record record;
	bool done = false;

	record = record_encode_pool(&pool, &buffer);
	txn_put(txn, record.key, record.value);
	record = record_encode_image(&image, &buffer);
	txn_put(txn, record.key, record.value);
	store_commit(stand->store, txn, committed, &done);
	assert_true(sim_run_until(&stand->sim, &done));
}

/*
 * Object N starts with 1 MiB of the value N + 1. The last is only in the log.
 */
#define OBJECTS 4

static int setup(void **state)
{
	const int err = stand_setup(state);
	struct stand *stand = *state;

	save_image(stand, IMAGE_BYTES);
	for (u32 i = 0; i < OBJECTS; i++) {
		stand_settle(stand);
		assert_int_equal(
			stand_fill(stand, i * OBJECT_BYTES, MiB, i + 1), 0);
	}
	assert_int_equal(stand_io(stand, IO_FLUSH, 0, 0, NULL), 0);
	stand_crash(stand, SIM_POWER_CUT);
	return err;
}

static void reopen(struct stand *stand)
{
	if (stand_open(stand))
		fail_msg("%s", stand->error.text);
}

/* Objects from @first on are intact, even after more is written. */
static void assert_usable(struct stand *stand, u32 first)
{
	reopen(stand);
	assert_int_equal(stand_fill(stand, 32 * MiB, 8 * MiB, 0xee), 0);
	for (u32 i = first; i < OBJECTS; i++)
		assert_int_equal(
			stand_check(stand, i * OBJECT_BYTES, MiB, i + 1), 0);
	assert_int_equal(stand_io(stand, IO_ZERO, 0, IMAGE_BYTES, NULL), 0);
	assert_int_equal(stand_settle(stand).data, 0);
	stand_crash(stand, SIM_POWER_CUT);
	expect(stand, look, 0, 0);
}

static void assert_mended(struct stand *stand, u32 found)
{
	expect(stand, look, found, found);
	assert_non_null(strstr(stand->error.text, "--repair"));
	expect(stand, repair, found, 0);
	expect(stand, repair, 0, 0);
}

static struct super super_of(struct stand *stand)
{
	struct super super;
	bool degraded;

	assert_int_equal(
		super_read(stand->dev, &super, &degraded, &stand->error), 0);
	return super;
}

struct edit {
	struct kv *kv;
	struct kv_batch *batch;
};

static struct edit begin(struct stand *stand)
{
	const struct kv_config config = state_kv_config(MiB, true);
	const struct super super = super_of(stand);
	struct edit edit;

	assert_int_equal(
		kv_open(stand->dev, &super, &config, &edit.kv, &stand->error),
		0);
	edit.batch = kv_batch_new(edit.kv);
	return edit;
}

static void end(struct edit edit)
{
	assert_int_equal(kv_commit(edit.batch), 0);
	kv_close(edit.kv);
}

/* Sets the first entry of a page. */
static void set_entry(struct stand *stand, enum plane plane, u64 number,
		      struct entry entry)
{
	const struct page_key key =
		page_key(page_owner(stand->layer, plane), number);
	const struct page change = { .mask = 1, .entries = { entry } };
	const struct edit edit = begin(stand);
	u8 value[PAGE_MAX_BYTES];

	kv_merge(edit.batch, KV_INDEX, page_key_slice(&key),
		 (struct slice){ value, page_encode(&change, value) });
	end(edit);
}

/* Some block that holds @value. */
static struct entry entry_with(struct stand *stand, u8 value)
{
	u8 block[BLOCK_BYTES];
	u64 offset = 0;

	memset(block, value, sizeof(block));
	assert_true(sim_dev_find(stand->dev, block, &offset));
	return (struct entry){ offset / BLOCK_BYTES, CSUM_XXH3,
			       block_checksum(CSUM_XXH3, block) };
}

static void flip_listed(struct stand *stand, u64 addr, u64 count)
{
	const struct edit edit = begin(stand);
	struct runs runs = { 0 };

	runs_add(&runs, addr, count);
	used_flip(edit.batch, &runs);
	runs_destroy(&runs);
	end(edit);
}

static void sound_store_passes_and_is_not_written(void **state)
{
	struct stand *stand = *state;

	assert_int_equal(expect(stand, look, 0, 0).blocks,
			 (OBJECTS - 1) * MiB / BLOCK_BYTES);
	expect(stand, repair, 0, 0);
	assert_usable(stand, 0);
}

static void damaged_copies_are_rewritten(void **state)
{
	struct stand *stand = *state;
	const struct super super = super_of(stand);

	for (u32 copy = 0; copy < 2; copy++) {
		sim_dev_flip(stand->dev, copy * MiB + 60, 0);
		assert_mended(stand, KIND(CHECK_SUPER_COPY));
		sim_dev_flip(stand->dev,
			     super.table_offset + copy * super.table_size + 60,
			     0);
		assert_mended(stand, KIND(CHECK_TABLE_COPY));
	}
	assert_usable(stand, 0);
}

static void damage_to_both_superblocks_is_reported(void **state)
{
	struct stand *stand = *state;

	sim_dev_flip(stand->dev, 60, 0);
	sim_dev_flip(stand->dev, MiB + 60, 0);
	expect(stand, repair, KIND(CHECK_LOST), KIND(CHECK_LOST));
	assert_non_null(strstr(told, "both superblocks"));
}

static void wrong_free_list_is_made_anew(void **state)
{
	struct stand *stand = *state;

	flip_listed(stand, entry_with(stand, 1).addr, 3);
	flip_listed(stand, 200 * MiB / BLOCK_BYTES, 5);
	expect(stand, look, KIND(CHECK_FREE_LIST), KIND(CHECK_FREE_LIST));
	assert_non_null(strstr(told, "offers 3 blocks"));
	assert_non_null(strstr(told, "withholds 5 "));
	assert_mended(stand, KIND(CHECK_FREE_LIST));
	flip_listed(stand, 10 * GiB / BLOCK_BYTES, 1);
	assert_mended(stand, KIND(CHECK_FREE_LIST));
	assert_usable(stand, 0);
}

static void interrupted_repair_is_safe_and_can_be_repeated(void **state)
{
	struct stand *stand = *state;
	struct check_result result;
	bool interrupted = true;

	for (u64 after = 1; interrupted; after += 3) {
		flip_listed(stand, 200 * MiB / BLOCK_BYTES, 1);
		sim_dev_freeze_after(stand->dev, after);
		catalog_check(stand->dev, &repair, &result, &stand->error);
		interrupted = sim_dev_frozen(stand->dev);
		sim_dev_freeze(stand->dev);
		sim_dev_restart(stand->dev, SIM_POWER_CUT);
		/* It starts only with a list that has all the data's blocks. */
		if (!stand_open(stand)) {
			assert_true(stand_settle(stand).data >= OBJECTS * MiB);
			stand_crash(stand, SIM_POWER_CUT);
		}
		assert_int_equal(catalog_check(stand->dev, &repair, &result,
					       &stand->error),
				 0);
	}
	assert_usable(stand, 0);
}

/* The fourth object's blocks are in the log, the second's in the index. */
static void block_used_twice_is_copied(void **state)
{
	struct stand *stand = *state;
	const u64 page = 16 * MiB / BLOCK_BYTES / PAGE_SLOTS;

	set_entry(stand, PLANE_BLOCKS, page, entry_with(stand, 2));
	set_entry(stand, PLANE_BLOCKS, page + 1, entry_with(stand, 4));
	assert_mended(stand, KIND(CHECK_ADDRESS) | KIND(CHECK_OBJECT_MAP));
	reopen(stand);
	assert_int_equal(stand_check(stand, 16 * MiB, BLOCK_BYTES, 2), 0);
	assert_int_equal(
		stand_check(stand, 16 * MiB + 256 * KiB, BLOCK_BYTES, 4), 0);
	stand_crash(stand, SIM_POWER_CUT);
	assert_usable(stand, 0);
}

static void impossible_address_reads_as_an_error_after_repair(void **state)
{
	static const u64 addrs[] = { ADDR_EXISTS, 100,
				     CHUNK_BYTES / BLOCK_BYTES,
				     STORE_MIN_SIZE / BLOCK_BYTES - 1,
				     STORE_MIN_SIZE / BLOCK_BYTES };
	struct stand *stand = *state;

	for (u32 i = 0; i < ARRAY_SIZE(addrs); i++) {
		set_entry(stand, PLANE_BLOCKS, 0,
			  (struct entry){ addrs[i], CSUM_XXH3, 1 });
		expect(stand, look, KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST),
		       KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST));
		assert_non_null(strstr(told, "'rbd/disk', object 0, byte 0"));
		assert_mended(stand,
			      KIND(CHECK_ADDRESS) | KIND(CHECK_FREE_LIST));
		reopen(stand);
		assert_int_equal(stand_check(stand, 0, BLOCK_BYTES, 0), -EIO);
		stand_crash(stand, SIM_POWER_CUT);
	}
	assert_usable(stand, 1);
}

static void object_map_is_derived_from_the_index(void **state)
{
	static const u64 states[] = { ADDR_NONE, ADDR_HOLE, 5000 };
	struct stand *stand = *state;

	for (u32 i = 0; i < ARRAY_SIZE(states); i++) {
		set_entry(stand, PLANE_MAP, 0,
			  (struct entry){ .addr = states[i] });
		assert_mended(stand, KIND(CHECK_OBJECT_MAP));
	}
	assert_usable(stand, 0);
}

static void layer_in_use_is_saved_from_reclaiming(void **state)
{
	struct stand *stand = *state;
	const struct edit edit = begin(stand);

	state_put_dropped(edit.batch, stand->layer);
	end(edit);
	assert_mended(stand, KIND(CHECK_LIVE_DROPPED));
	assert_usable(stand, 0);
}

static void assert_dropped_only_if_asked(struct stand *stand, u64 data_left)
{
	const struct check_options drop = { .repair = true,
					    .drop_unreachable = true };
	const u32 kind = KIND(CHECK_UNREACHABLE);
	const u64 blocks = expect(stand, repair, kind, kind).blocks;

	assert_non_null(strstr(stand->error.text, "--drop-unreachable"));
	assert_int_equal(expect(stand, drop, kind, 0).blocks, blocks);
	reopen(stand);
	assert_int_equal(stand_settle(stand).data, data_left);
	stand_crash(stand, SIM_POWER_CUT);
	expect(stand, look, 0, 0);
}

static void layer_that_nothing_names_is_dropped_only_if_asked(void **state)
{
	struct stand *stand = *state;
	const u64 named = stand->layer;

	stand->layer = 0;
	reopen(stand);
	assert_int_equal(stand_fill(stand, 0, MiB, 9), 0);
	stand_settle(stand);
	stand_crash(stand, SIM_POWER_CUT);
	stand->layer = named;
	assert_dropped_only_if_asked(stand, OBJECTS * MiB);
	assert_usable(stand, 0);
}

static void data_past_the_end_is_dropped_only_if_asked(void **state)
{
	struct stand *stand = *state;

	reopen(stand);
	save_image(stand, 2 * OBJECT_BYTES + BLOCK_BYTES + 1);
	stand_crash(stand, SIM_POWER_CUT);
	assert_dropped_only_if_asked(stand, 2 * MiB + 2 * BLOCK_BYTES);
}

static void shrink_whose_zeros_are_in_the_log_is_no_fault(void **state)
{
	const u64 size = (OBJECTS - 1) * OBJECT_BYTES + 512 * KiB;
	struct stand *stand = *state;

	reopen(stand);
	assert_int_equal(stand_io(stand, IO_ZERO, size, 512 * KiB, NULL), 0);
	assert_int_equal(stand_io(stand, IO_FLUSH, 0, 0, NULL), 0);
	save_image(stand, size);
	stand_crash(stand, SIM_POWER_CUT);
	assert_int_equal(expect(stand, look, 0, 0).blocks,
			 OBJECTS * MiB / BLOCK_BYTES);
}

static void damaged_log_is_cut_only_if_asked(void **state)
{
	const struct check_options cut = { .repair = true,
					   .drop_log_tail = true };
	struct stand *stand = *state;
	struct log_position position;
	struct edit edit;

	reopen(stand);
	for (u32 i = 0; i < 3; i++)
		assert_int_equal(stand_fill(stand, (20 + i) * MiB, 8 * KiB, 7),
				 0);
	assert_int_equal(stand_io(stand, IO_FLUSH, 0, 0, NULL), 0);
	sim_sleep(&stand->sim, SEC);
	stand_crash(stand, SIM_PROCESS_DEATH);
	edit = begin(stand);
	assert_int_equal(state_read_position(edit.kv, &position), 0);
	end(edit);
	sim_dev_flip(stand->dev,
		     super_of(stand).log_offset +
			     (position.seq + 1) * BLOCK_BYTES + 50,
		     0);

	expect(stand, repair, KIND(CHECK_LOG), KIND(CHECK_LOG));
	assert_non_null(strstr(stand->error.text, "--drop-log-tail"));
	assert_int_equal(stand_open(stand), -EUCLEAN);
	expect(stand, cut, KIND(CHECK_LOG), 0);
	reopen(stand);
	assert_int_equal(stand_check(stand, 20 * MiB, 8 * KiB, 7), 0);
	assert_int_equal(stand_check(stand, 21 * MiB, 2 * MiB, 0), 0);
	stand_crash(stand, SIM_POWER_CUT);
	assert_usable(stand, 0);
}

static void damaged_catalog_makes_no_layer_look_unused(void **state)
{
	const struct check_options drop = { .repair = true,
					    .drop_unreachable = true };
	struct stand *stand = *state;
	const struct edit edit = begin(stand);
	const char key[17] = "I";

	kv_put(edit.batch, KV_CATALOG, (struct slice){ key, sizeof(key) },
	       (struct slice){ "short", 5 });
	end(edit);
	expect(stand, drop, KIND(CHECK_CATALOG), KIND(CHECK_CATALOG));
	reopen(stand);
	assert_int_equal(stand_settle(stand).data, OBJECTS * MiB);
}

static void malformed_page_is_not_served_and_frees_nothing(void **state)
{
	struct stand *stand = *state;
	const struct page_key key =
		page_key(page_owner(stand->layer, PLANE_BLOCKS), 0);
	const struct edit edit = begin(stand);

	kv_put(edit.batch, KV_INDEX, page_key_slice(&key),
	       (struct slice){ "short", 5 });
	end(edit);
	expect(stand, repair, KIND(CHECK_LOST), KIND(CHECK_LOST));
	reopen(stand);
	assert_int_equal(stand_check(stand, 0, BLOCK_BYTES, 1), -EIO);
	assert_int_equal(stand_check(stand, OBJECT_BYTES, MiB, 2), 0);
	assert_int_equal(stand_settle(stand).data, OBJECTS * MiB);
}

/* Damages the first or last block of the @nth file, if there are that many. */
static bool damage_file(struct stand *stand, u32 nth, bool last)
{
	const struct super super = super_of(stand);
	const struct fs_file *file;
	struct fs *fs;

	assert_int_equal(fs_open(stand->dev, &super, true, &fs, &stand->error),
			 0);
	list_for_each_entry(file, &fs->table.files, link)
		if (file->size && !nth--)
			break;
	if (file)
		sim_dev_flip(
			stand->dev,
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
		struct stand *stand;
		int err;

		stand_teardown(state);
		setup(state);
		stand = *state;
		end(begin(stand));
		if (!damage_file(stand, i / 2, i % 2))
			break;
		err = catalog_check(stand->dev, &repair, &result,
				    &stand->error);
		assert_int_equal(result.found[CHECK_FILE], 1);
		if (!err) {
			relisted += result.found[CHECK_FREE_LIST];
			assert_usable(stand, 0);
			continue;
		}
		assert_int_equal(err, -EUCLEAN);
		assert_int_equal(result.left[CHECK_FREE_LIST], 0);
		if (stand_open(stand))
			continue;
		for (u32 n = 0; n < OBJECTS; n++)
			assert_true(stand_check(stand, n * OBJECT_BYTES, MiB,
						n + 1) <= 0);
		readable++;
	}
	assert_true(relisted >= 2);
	assert_true(readable >= 2);
}

static void newer_catalog_is_left_alone(void **state)
{
	struct stand *stand = *state;
	const struct edit edit = begin(stand);
	struct check_result result;
	u64 changes;

	kv_put(edit.batch, KV_CATALOG, (struct slice){ "~", 1 },
	       (struct slice){ "", 0 });
	end(edit);
	sim_dev_flip(stand->dev, 60, 0);
	changes = sim_dev_stats(stand->dev).changes;
	assert_int_equal(
		catalog_check(stand->dev, &repair, &result, &stand->error),
		-EOPNOTSUPP);
	assert_int_equal(sim_dev_stats(stand->dev).changes, changes);
}

#define test(name) cmocka_unit_test_setup_teardown(name, setup, stand_teardown)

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
