// SPDX-License-Identifier: GPL-2.0
/* The files under RocksDB, and what becomes of damage to them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/kv/db.h"
#include "tests/support/kv-model.h"

#include <cmocka.h>

#define MOST_BYTES (600 * KiB)

struct rig {
	struct sim sim;
	struct dev *dev;
	struct super super;
	struct fs *fs;
	struct error error;
	u8 data[MOST_BYTES];
	u8 got[MOST_BYTES];
};

static struct rig *rig_new(u64 seed)
{
	struct rig *const rig = xzalloc(sizeof(*rig));

	sim_init(&rig->sim, seed);
	rng_fill(&rig->sim.rng, rig->data, sizeof(rig->data));
	rig->dev = sim_dev_new(&rig->sim, STORE_MIN_SIZE);
	assert_int_equal(super_plan(&rig->super, STORE_MIN_SIZE, &rig->error),
			 0);
	assert_int_equal(fs_create(rig->dev, &rig->super, CHUNK_BYTES, 1,
				   &rig->fs, &rig->error),
			 0);
	return rig;
}

static void rig_free(struct rig *rig)
{
	if (rig->fs)
		fs_close(rig->fs);
	rig->dev->ops->close(rig->dev);
	free(rig);
}

static int restart(struct rig *rig)
{
	sim_dev_freeze(rig->dev);
	if (rig->fs)
		fs_close(rig->fs);
	rig->fs = NULL;
	sim_dev_restart(rig->dev, SIM_POWER_CUT);
	return fs_open(rig->dev, &rig->super, false, &rig->fs, &rig->error);
}

static int write_file(struct rig *rig, const char *name, size_t from,
		      size_t len)
{
	struct fs_writer *writer;
	int err = fs_writer_open(rig->fs, name, &writer);

	if (err)
		return err;
	err = fs_writer_append(writer, rig->data + from, len);
	if (!err)
		err = fs_writer_sync(writer);
	fs_writer_close(writer);
	return err;
}

/*
 * Gives the length of a file that matches the data from @from on, or an errno.
 */
static ssize_t read_file(struct rig *rig, const char *name, size_t from)
{
	size_t len = MOST_BYTES - from;
	struct fs_file *file;
	int err = fs_file_open(rig->fs, name, &file);

	if (err)
		return err;
	err = fs_file_read(rig->fs, file, 0, rig->got, &len);
	fs_file_close(rig->fs, file);
	if (err)
		return err;
	assert_memory_equal(rig->got, rig->data + from, len);
	return (ssize_t)len;
}

static void power_cut_leaves_a_synced_length(void **state)
{
	for (u64 seed = 1; seed <= 150; seed++) {
		struct rig *const rig = rig_new(seed);
		struct rng *const rng = &rig->sim.rng;
		size_t synced = 0, size = 0;
		struct fs_writer *writer;
		ssize_t found;

		assert_int_equal(fs_writer_open(rig->fs, "log", &writer), 0);
		assert_int_equal(fs_sync(rig->fs), 0);
		sim_dev_freeze_after(rig->dev, rng_range(rng, 1, 24));
		do {
			const size_t len = rng_scale(rng, MOST_BYTES / 5);

			synced = size;
			fs_writer_append(writer, rig->data + size, len);
			size += len;
		} while (!fs_writer_sync(writer));
		fs_writer_close(writer);
		found = restart(rig) ? -1 : read_file(rig, "log", 0);
		if (found != (ssize_t)synced && found != (ssize_t)size)
			fail_msg("seed %llu: %zd bytes", seed, found);
		rig_free(rig);
	}
}

static void removed_file_is_not_overwritten_while_listed(void **state)
{
	struct rig *const rig = rig_new(1);
	struct fs_writer *writer;

	assert_int_equal(write_file(rig, "old", 0, 200 * KiB), 0);
	assert_int_equal(fs_remove(rig->fs, "old"), 0);
	assert_int_equal(fs_writer_open(rig->fs, "new", &writer), 0);
	assert_int_equal(fs_writer_append(writer, rig->data + 1, 400 * KiB), 0);
	assert_int_equal(dev_barrier(rig->dev), 0);
	fs_writer_close(writer);
	assert_int_equal(restart(rig), 0);
	assert_int_equal(read_file(rig, "old", 0), 200 * KiB);
	assert_int_equal(read_file(rig, "new", 1), -ENOENT);
	rig_free(rig);
}

static void open_file_outlives_its_name(void **state)
{
	struct rig *const rig = rig_new(1);
	struct fs_file *file;
	size_t len = MOST_BYTES;

	assert_int_equal(write_file(rig, "a", 0, 5000), 0);
	assert_int_equal(write_file(rig, "b", 1, 6000), 0);
	assert_int_equal(fs_file_open(rig->fs, "a", &file), 0);
	assert_int_equal(fs_rename(rig->fs, "b", "a"), 0);
	assert_int_equal(fs_sync(rig->fs), 0);
	assert_int_equal(write_file(rig, "c", 2, 7000), 0);
	assert_int_equal(fs_file_read(rig->fs, file, 4000, rig->got, &len), 0);
	assert_int_equal(len, 1000);
	assert_memory_equal(rig->got, rig->data + 4000, len);
	fs_file_close(rig->fs, file);
	assert_int_equal(fs_usage(rig->fs).used, 2 * UNIT_BYTES);
	assert_int_equal(restart(rig), 0);
	assert_int_equal(read_file(rig, "a", 1), 6000);
	assert_int_equal(read_file(rig, "b", 1), -ENOENT);
	rig_free(rig);
}

static const char *numbered(u32 number)
{
	static char name[FILE_NAME_BYTES];

	snprintf(name, sizeof(name), "%u", number);
	return name;
}

static void scattered_units_are_all_usable(void **state)
{
	const size_t len = 18 * UNIT_BLOCKS * FILE_BLOCK_PAYLOAD;
	struct rig *const rig = rig_new(1);

	for (u32 i = 0; i < CHUNK_UNITS; i++)
		assert_int_equal(write_file(rig, numbered(i), 0, 1), 0);
	for (u32 i = 0; i < 18; i++)
		assert_int_equal(fs_remove(rig->fs, numbered(i * 7)), 0);
	assert_int_equal(write_file(rig, "large", 3, len), 0);
	assert_int_equal(write_file(rig, "more", 0, 1), -ENOSPC);
	assert_int_equal(restart(rig), 0);
	assert_int_equal(read_file(rig, "large", 3), len);
	rig_free(rig);
}

static void power_cut_may_tear_a_long_table(void **state)
{
	struct rig *const rig = rig_new(1);

	for (u32 i = 0; i < 200; i++)
		assert_int_equal(write_file(rig, numbered(i), i, 100), 0);
	for (u32 i = 0; i < 199; i++) {
		sim_dev_freeze_after(rig->dev, 1 + i % 5);
		assert_int_equal(fs_rename(rig->fs, numbered(i), "x"), 0);
		assert_int_equal(fs_sync(rig->fs), -EIO);
		assert_int_equal(restart(rig), 0);
		if (read_file(rig, numbered(i), i) != 100)
			assert_int_equal(read_file(rig, "x", i), 100);
		assert_int_equal(read_file(rig, "199", 199), 100);
	}
	rig_free(rig);
}

static void damage_copy(struct rig *rig, u32 copy, u32 byte)
{
	sim_dev_flip(rig->dev,
		     rig->super.table_offset + copy * rig->super.table_size +
			     byte,
		     byte % 8);
}

static void damage_to_either_copy_loses_nothing_and_is_healed(void **state)
{
	struct rig *const rig = rig_new(1);

	for (u32 i = 0; i < 200; i++) {
		assert_int_equal(write_file(rig, "f", 0, 1 + i), 0);
		damage_copy(rig, i % 2, i / 2);
		assert_int_equal(restart(rig), 0);
		assert_true(rig->fs && rig->fs->degraded);
		damage_copy(rig, !(i % 2), i / 2);
		assert_int_equal(restart(rig), 0);
		assert_int_equal(read_file(rig, "f", 0), 1 + i);
	}
	rig_free(rig);
}

static void damage_to_both_copies_is_reported(void **state)
{
	struct rig *const rig = rig_new(1);

	damage_copy(rig, 0, 33);
	damage_copy(rig, 1, 48);
	assert_int_equal(restart(rig), -EUCLEAN);
	assert_non_null(strstr(rig->error.text, "both copies"));
	rig_free(rig);
}

static void table_of_another_store_is_refused(void **state)
{
	struct rig *const rig = rig_new(1);

	rig->super.uuid[3] ^= 1;
	assert_int_equal(restart(rig), -EUCLEAN);
	rig_free(rig);
}

static void lost_write_does_not_show_the_file_before(void **state)
{
	struct rig *const rig = rig_new(1);
	void *const block = xalloc_blocks(1);

	assert_int_equal(write_file(rig, "f", 0, 9000), 0);
	assert_int_equal(dev_read(rig->dev, block, BLOCK_BYTES, CHUNK_BYTES),
			 0);
	assert_int_equal(fs_remove(rig->fs, "f"), 0);
	assert_int_equal(fs_sync(rig->fs), 0);
	assert_int_equal(write_file(rig, "f", 1, 9000), 0);
	assert_int_equal(dev_write(rig->dev, block, BLOCK_BYTES, CHUNK_BYTES),
			 0);
	assert_int_equal(read_file(rig, "f", 1), -EUCLEAN);
	free(block);
	rig_free(rig);
}

/* The offset of the first block of the last file with @part in its name. */
static u64 find_file(struct kv_model *model, const char *part)
{
	const struct file_table *const table = &model->kv->fs->table;
	const struct fs_file *file;
	u64 offset = 0;

	list_for_each_entry(file, &table->files, link)
		if (strstr(file->name, part) && file->size)
			offset =
				table->region.chunks[file->runs->chunk].offset +
				file->runs->first * UNIT_BYTES;
	assert_int_not_equal(offset, 0);
	return offset;
}

/* Leaves records both in table files and in the WAL. */
static struct kv_model *model_with_files(void)
{
	struct kv_model *const model = model_new(1, STORE_MIN_SIZE, false);

	model_shuffle(model, 500, 400);
	assert_int_equal(model_commit(model), 0);
	model_crash(model, SIM_POWER_CUT);
	assert_int_equal(model_open(model), 0);
	model_put(model, 1, 100);
	assert_int_equal(model_commit(model), 0);
	return model;
}

static void damage_to_any_kind_of_file_is_an_error(void **state)
{
	static const char *const parts[] = { ".log", "MANIFEST", "CURRENT",
					     ".sst" };
	void *const zeros = memset(xalloc_blocks(1), 0, BLOCK_BYTES);

	for (u32 i = 0; i < 2 * ARRAY_SIZE(parts); i++) {
		struct kv_model *const model = model_with_files();
		const u64 offset = find_file(model, parts[i / 2]);
		int err;

		if (i % 2)
			sim_dev_flip(model->dev, offset + 9, 0);
		else
			dev_write(model->dev, zeros, BLOCK_BYTES, offset);
		/* A failed attempt must not clear away the evidence. */
		for (int attempt = 0; attempt < 2; attempt++) {
			model_crash(model, SIM_PROCESS_DEATH);
			err = model_open(model);
			if (err)
				assert_non_null(strstr(model->error.text,
						       parts[i / 2]));
			else
				err = model_verify(model);
			assert_int_equal(err, -EUCLEAN);
		}
		model_free(model);
	}
	free(zeros);
}

static void failed_reads_at_open_lose_nothing(void **state)
{
	struct kv_model *const model = model_with_files();
	const struct sim_faults faults = { .fail_read = 2, .flip_read = 4 };
	u32 failures = 0;

	for (int i = 0; i < 60; i++) {
		model_crash(model, SIM_POWER_CUT);
		sim_dev_faults(model->dev, NULL, &faults);
		failures += model_open(model) != 0;
		sim_dev_faults(model->dev, NULL, NULL);
		model_crash(model, SIM_POWER_CUT);
		assert_int_equal(model_open(model), 0);
		assert_int_equal(model_verify(model), 0);
		model_shuffle(model, 20, 400);
		assert_int_equal(model_commit(model), 0);
	}
	assert_true(failures > 10);
	model_free(model);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(power_cut_leaves_a_synced_length),
		cmocka_unit_test(removed_file_is_not_overwritten_while_listed),
		cmocka_unit_test(open_file_outlives_its_name),
		cmocka_unit_test(scattered_units_are_all_usable),
		cmocka_unit_test(power_cut_may_tear_a_long_table),
		cmocka_unit_test(
			damage_to_either_copy_loses_nothing_and_is_healed),
		cmocka_unit_test(damage_to_both_copies_is_reported),
		cmocka_unit_test(table_of_another_store_is_refused),
		cmocka_unit_test(lost_write_does_not_show_the_file_before),
		cmocka_unit_test(damage_to_any_kind_of_file_is_an_error),
		cmocka_unit_test(failed_reads_at_open_lose_nothing),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
