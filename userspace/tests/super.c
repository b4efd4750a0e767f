// SPDX-License-Identifier: GPL-2.0
/* The superblock. Field offsets are spelled out, since they are the format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/endian.h"
#include "device/label.h"
#include "store/super.h"
#include "tests/sim/sim.h"

#include <cmocka.h>

enum field {
	CRC = 16,
	VERSION = 20,
	COMPAT = 24,
	INCOMPAT = 32,
	GENERATION = 56
};

static struct sim sim;
static struct dev *dev;
static struct super written, found;
static struct error error;
static bool degraded;

static int set_up(void **state)
{
	sim_init(&sim, 1);
	dev = sim_dev_new(&sim, GiB);
	return super_plan(&written, GiB, &error) ?: super_write(dev, &written);
}

static int tear_down(void **state)
{
	dev->ops->close(dev);
	return 0;
}

/* Changes a byte, and mends the checksum. */
static void set_byte(u32 copy, u32 offset, u8 value)
{
	u8 *block = xalloc_blocks(1);
	__le32 crc;

	dev_read(dev, block, BLOCK_BYTES, label_offset(copy));
	block[offset] = value;
	crc = cpu_to_le32(crc32c(~0U, block + VERSION, 512 - VERSION));
	memcpy(block + CRC, &crc, sizeof(crc));
	dev_write(dev, block, BLOCK_BYTES, label_offset(copy));
	free(block);
}

static void assert_reads_back(bool want_degraded)
{
	assert_int_equal(super_read(dev, &found, &degraded, &error), 0);
	assert_memory_equal(&found, &written, sizeof(found));
	assert_int_equal(degraded, want_degraded);
}

static void assert_refused(int code, const char *words)
{
	assert_int_equal(super_read(dev, &found, &degraded, &error), code);
	if (!strstr(error.text, words))
		fail_msg("%s", error.text);
}

static void every_size_gives_a_layout_that_reads_back(void **state)
{
	dev->size = STORE_MAX_SIZE;
	for (u64 size = STORE_MIN_SIZE; size <= STORE_MAX_SIZE; size *= 2) {
		const u64 odd = MIN(size + MiB - 1, STORE_MAX_SIZE);

		assert_int_equal(super_plan(&written, odd, &error), 0);
		assert_int_equal(written.size, size);
		assert_int_equal(written.log_size,
				 CLAMP(size / 128, 4 * MiB, 32 * MiB));
		assert_int_equal(super_write(dev, &written), 0);
		assert_reads_back(false);
	}
	assert_int_equal(super_plan(&written, STORE_MIN_SIZE - 1, &error),
			 -EINVAL);
	assert_int_equal(super_plan(&written, STORE_MAX_SIZE + 1, &error),
			 -EINVAL);
}

static void any_flipped_bit_in_one_copy_is_noticed_and_survived(void **state)
{
	for (u32 copy = 0; copy < LABEL_COPIES; copy++) {
		for (u32 bit = 0; bit < 512 * 8; bit++) {
			sim_dev_flip(dev, label_offset(copy) + bit / 8,
				     bit % 8);
			assert_reads_back(true);
			assert_int_equal(super_write(dev, &written), 0);
		}
	}
	assert_reads_back(false);
}

static void two_damaged_copies_are_not_taken_for_no_store(void **state)
{
	sim_dev_flip(dev, label_offset(0), 0);
	sim_dev_flip(dev, label_offset(1) + 100, 0);
	assert_refused(-EUCLEAN, "damaged");
	sim_dev_flip(dev, label_offset(1), 0);
	assert_refused(-EMEDIUMTYPE, "not a urbd store");
}

static void read_error_is_not_taken_for_no_store(void **state)
{
	sim_dev_faults(dev, NULL, &(struct sim_faults){ .fail_read = 1 });
	assert_refused(-EIO, "cannot read");
}

static void short_device_is_refused(void **state)
{
	dev->size = GiB - BLOCK_BYTES;
	assert_refused(-EUCLEAN, "shorter than the store");
	dev->size = BLOCK_BYTES;
	assert_refused(-EUCLEAN, "shorter than the store");
	dev->size = 0;
	assert_refused(-EMEDIUMTYPE, "not a urbd store");
}

static void newer_format_in_either_copy_is_refused(void **state)
{
	for (u32 copy = 0; copy < LABEL_COPIES; copy++) {
		set_byte(copy, VERSION, 2);
		assert_refused(-EPROTONOSUPPORT, "newer format");
		set_byte(copy, VERSION, 1);
		set_byte(copy, INCOMPAT + 7, 0x80);
		assert_refused(-EPROTONOSUPPORT, "0x8000000000000000");
		set_byte(copy, INCOMPAT + 7, 0);
	}
	assert_reads_back(false);
}

static void unknown_compatible_feature_is_kept(void **state)
{
	set_byte(0, COMPAT, 4);
	set_byte(1, COMPAT, 4);
	assert_int_equal(super_read(dev, &written, &degraded, &error), 0);
	assert_int_equal(super_write(dev, &written), 0);
	assert_reads_back(false);
	assert_int_equal(found.compat, 4);
}

static void impossible_layout_is_refused(void **state)
{
	/*
	 * The lowest and the highest byte of each field after the generation.
	 */
	for (u32 i = 0; i < 12; i++) {
		const u32 offset = GENERATION + 8 + i / 2 * 8 + i % 2 * 7;

		set_byte(0, offset, 0x80);
		set_byte(1, offset, 0x80);
		assert_refused(-EUCLEAN, "damaged");
		assert_int_equal(super_write(dev, &written), 0);
	}
}

static void copies_of_two_stores_are_refused(void **state)
{
	set_byte(1, GENERATION - 1, written.uuid[15] ^ 1);
	assert_refused(-EUCLEAN, "two different stores");
}

static void power_cut_leaves_the_old_or_the_new(void **state)
{
	dev->size = STORE_MAX_SIZE;
	for (u32 round = 0; round < 400; round++) {
		const u64 old_size = written.size;
		int err;

		written.size += MiB;
		sim_dev_freeze_after(dev, 1 + round % 5);
		err = super_write(dev, &written);
		sim_dev_restart(dev, SIM_POWER_CUT);
		assert_int_equal(super_read(dev, &found, &degraded, &error), 0);
		assert_true(found.size == written.size ||
			    (err && found.size == old_size));
		written = found;
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_size_gives_a_layout_that_reads_back),
		TEST(any_flipped_bit_in_one_copy_is_noticed_and_survived),
		TEST(two_damaged_copies_are_not_taken_for_no_store),
		TEST(read_error_is_not_taken_for_no_store),
		TEST(short_device_is_refused),
		TEST(newer_format_in_either_copy_is_refused),
		TEST(unknown_compatible_feature_is_kept),
		TEST(impossible_layout_is_refused),
		TEST(copies_of_two_stores_are_refused),
		TEST(power_cut_leaves_the_old_or_the_new),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
