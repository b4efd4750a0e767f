// SPDX-License-Identifier: GPL-2.0
/* Blocks with each type of checksum, in one store. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/counter.h"
#include "store/page.h"
#include "tests/support/stand.h"

#include <cmocka.h>

/* With short checksums, more than one log block describes. */
#define RUN_BYTES IO_MAX_BYTES

static u8 buf[RUN_BYTES] __attribute__((aligned(BLOCK_BYTES)));

static void finished(struct io *io, int err)
{
	struct stand_io *own = container_of(io, struct stand_io, io);

	own->done = true;
	own->err = err;
}

/* Reads or writes @buf, at the start of an object. */
static int transfer(struct stand *stand, struct io io)
{
	struct stand_io own = { .io = io };

	own.io.buf = buf;
	own.io.done = finished;
	volume_submit(stand->volume, &own.io);
	return stand_wait(stand, &own);
}

static void store(struct stand *stand, u64 object, u64 length,
		  enum csum_type type)
{
	assert_int_equal(transfer(stand, (struct io){ .op = IO_WRITE,
						      .csum_type = type,
						      .object = object,
						      .length = length }),
			 0);
}

static u64 offset_of(struct stand *stand, const void *block)
{
	u64 offset = 0;

	assert_true(sim_dev_find(stand->dev, block, &offset));
	return offset;
}

static void crc32c_types_are_the_low_bits_of_cephs_value(void **state)
{
	memset(buf, 0, BLOCK_BYTES);
	assert_int_equal(block_checksum(CSUM_CRC32C, buf), 0x6706be76);
	assert_int_equal(block_checksum(CSUM_CRC32C_16, buf), 0xbe76);
	assert_int_equal(block_checksum(CSUM_CRC32C_8, buf), 0x76);
}

static void shorter_checksums_make_a_smaller_index(void **state)
{
	static const size_t entry_bytes[CSUM_TYPES] = { 13, 9, 7, 6, 9, 13 };
	struct page page = { .mask = 1 };

	for (enum csum_type type = 0; type < CSUM_TYPES; type++) {
		page.entries[0] = (struct entry){ ADDR_LIMIT - 1, type, 1 };
		assert_int_equal(page_encode(&page, buf),
				 sizeof(struct page_header) +
					 entry_bytes[type]);
	}
}

static void fill(enum csum_type type)
{
	struct rng rng = { type + 1 };

	rng_fill(&rng, buf, RUN_BYTES);
}

static void check_each_type(struct stand *stand)
{
	static u8 expected[RUN_BYTES];
	struct block_sum sums[RUN_BYTES / BLOCK_BYTES];

	for (enum csum_type type = 0; type < CSUM_TYPES; type++) {
		fill(type);
		memcpy(expected, buf, RUN_BYTES);
		memset(buf, 0, RUN_BYTES);
		assert_int_equal(
			transfer(stand, (struct io){ .op = IO_READ,
						     .object = type,
						     .length = RUN_BYTES,
						     .sums = sums }),
			0);
		assert_memory_equal(buf, expected, RUN_BYTES);
		assert_int_equal(sums[ARRAY_SIZE(sums) - 1].type, type);
	}
}

static void write_each_type(struct stand *stand)
{
	for (enum csum_type type = 0; type < CSUM_TYPES; type++) {
		fill(type);
		store(stand, type, RUN_BYTES, type);
	}
}

static void each_type_comes_back_from_the_log_and_the_index(void **state)
{
	struct stand *stand = *state;

	write_each_type(stand);
	check_each_type(stand);
	for (u32 life = 0; life < 2; life++) {
		stand_crash(stand, SIM_PROCESS_DEATH);
		assert_int_equal(stand_open(stand), 0);
		check_each_type(stand);
	}
}

static void each_type_turns_damage_into_eio(void **state)
{
	struct stand *stand = *state;

	write_each_type(stand);
	for (enum csum_type type = 0; type < CSUM_TYPES; type++) {
		fill(type);
		sim_dev_flip(stand->dev, offset_of(stand, buf) + 100, 0);
		assert_int_equal(stand_io(stand, IO_READ,
					  (u64)type << STAND_ORDER, BLOCK_BYTES,
					  buf),
				 -EIO);
	}
}

/* All such blocks have the same crc32c. */
static void make_sealed_block(u8 value)
{
	__le32 crc;

	memset(buf, value, BLOCK_BYTES);
	crc = cpu_to_le32(crc32c(~0U, buf, BLOCK_BYTES - sizeof(crc)));
	memcpy(buf + BLOCK_BYTES - sizeof(crc), &crc, sizeof(crc));
}

/* The log block has landed, and its data block still holds another's bytes. */
static void replay_takes_no_stale_block_for_its_equal_crc32c(void **state)
{
	struct stand *stand = *state;

	for (int type = CSUM_CRC32C; type <= CSUM_CRC32C_8; type++) {
		u64 offset;

		assert_int_equal(stand_fill(stand, 0, BLOCK_BYTES, type), 0);
		stand_settle(stand);
		make_sealed_block(type);
		store(stand, 0, BLOCK_BYTES, type);
		offset = offset_of(stand, buf);
		stand_crash(stand, SIM_PROCESS_DEATH);

		make_sealed_block(0xff);
		assert_int_equal(
			dev_write(stand->dev, buf, BLOCK_BYTES, offset), 0);
		assert_int_equal(stand_open(stand), 0);
		assert_int_equal(stand_check(stand, 0, BLOCK_BYTES, type), 0);
	}
}

static u64 counted(enum counter counter)
{
	struct tally tally;

	tally_read(&tally);
	return tally.counts[counter];
}

static void a_copy_takes_its_checksums_from_the_read(void **state)
{
	struct block_sum sums[RUN_BYTES / BLOCK_BYTES];
	struct io copy = { .op = IO_READ, .length = RUN_BYTES, .sums = sums };
	struct stand *stand = *state;
	u64 xxh3, crc;

	assert_int_equal(stand_fill(stand, 0, RUN_BYTES, 7), 0);
	assert_int_equal(transfer(stand, copy), 0);
	xxh3 = counted(COUNT_store_xxh3_blocks);
	crc = counted(COUNT_store_crc32c_blocks);
	copy.op = IO_WRITE;
	copy.object = 1;
	copy.csum_type = CSUM_CRC32C;
	assert_int_equal(transfer(stand, copy), 0);
	assert_int_equal(counted(COUNT_store_xxh3_blocks), xxh3);
	assert_int_equal(counted(COUNT_store_crc32c_blocks),
			 crc + ARRAY_SIZE(sums));

	stand_crash(stand, SIM_PROCESS_DEATH);
	assert_int_equal(stand_open(stand), 0);
	assert_int_equal(stand_check(stand, 1 << STAND_ORDER, RUN_BYTES, 7), 0);
}

#define TEST(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crc32c_types_are_the_low_bits_of_cephs_value),
		cmocka_unit_test(shorter_checksums_make_a_smaller_index),
		TEST(each_type_comes_back_from_the_log_and_the_index),
		TEST(each_type_turns_damage_into_eio),
		TEST(replay_takes_no_stale_block_for_its_equal_crc32c),
		TEST(a_copy_takes_its_checksums_from_the_read),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
