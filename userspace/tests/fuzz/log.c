// SPDX-License-Identifier: GPL-2.0
/*
 * Replays a small log into an index. For each block, the input has a byte of
 * choices, one for the watermark and one that counts records; then RECORD_INPUT
 * bytes for each, which give a valid record, or raw bytes.
 */
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "store/index.h"
#include "store/replay.h"
#include "tests/sim/sim.h"

#define RING_BLOCKS 4
#define FIRST_SEQ 6
#define EPOCH 2
#define RECORD_INPUT 6

enum choice {
	OLD_EPOCH = 1,
	OLD_LAP = 2,
	BAD_CRC = 4,
	WILD_RECORDS = 8,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static const struct super super = {
	.size = STORE_MIN_SIZE,
	.log_size = RING_BLOCKS * BLOCK_BYTES,
};

/* The device holds zeros, so their checksum says that a block was written. */
static u32 make_record(struct log_record *raw, const u8 *input)
{
	static const u8 zeros[BLOCK_BYTES];
	const u64 addr = (u64)input[0] << input[1] % 10;
	const u32 count =
		addr_is_data(addr) ? input[2] % 8 + 1 : input[2] * 64 + 1;
	const struct record kind = { .addr = addr,
				     .csum_type = input[3] % CSUM_TYPES };
	const u32 words = record_words(&kind);
	const enum csum_type strong = words == 1 ? kind.csum_type : CSUM_XXH3;
	__le64 *checksums = (__le64 *)(raw + 1);

	*raw = (struct log_record){
		.layer = cpu_to_le64(1 + input[1] / 64),
		.block = cpu_to_le64((u64)input[3] << input[4] % 44),
		.addr = cpu_to_le64(addr),
		.count = cpu_to_le32(count),
		.type = addr_is_data(addr) || input[5] % 2 ? RECORD_WRITE :
							     RECORD_ZERO,
		.order = BLOCK_SHIFT + input[4] % 14,
		.csum_type = kind.csum_type,
	};
	for (u32 i = 0; i < count * words; i++)
		checksums[i] = cpu_to_le64(block_checksum(strong, zeros) ^
					   (input[5] & 1 << i / words));
	return sizeof(*raw) + sizeof(*checksums) * count * words;
}

/* Gives how much of the input it used. */
static size_t write_block(struct dev *dev, u64 seq, const u8 *data, size_t size)
{
	struct log_header *header = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	const size_t skip = offsetof(struct log_header, epoch);
	const size_t len = MIN(data[2] % 32UL * RECORD_INPUT, size - 3);
	u8 *records = (u8 *)(header + 1);
	u32 bytes = 0;

	if (data[0] & WILD_RECORDS) {
		memcpy(records, data + 3, len);
		bytes = len;
	} else {
		for (size_t at = 0; at + RECORD_INPUT <= len;
		     at += RECORD_INPUT)
			bytes += make_record((void *)(records + bytes),
					     data + 3 + at);
	}
	header->magic = cpu_to_le32(LOG_MAGIC);
	header->epoch = cpu_to_le64(EPOCH - !!(data[0] & OLD_EPOCH));
	header->seq = cpu_to_le64(seq - (data[0] & OLD_LAP ? RING_BLOCKS : 0));
	header->watermark = cpu_to_le64(data[1] % 16);
	header->bytes = cpu_to_le32(bytes);
	header->crc = cpu_to_le32(crc32c(log_seed(&super), (u8 *)header + skip,
					 sizeof(*header) - skip + bytes) ^
				  (data[0] & BAD_CRC));
	dev_write(dev, header, BLOCK_BYTES, log_offset(&super, seq));
	free(header);
	return 3 + len;
}

static int apply(void *arg, const struct record *record)
{
	assert(record->count && record->block < BLOCK_NUMBER_LIMIT &&
	       record->block + record->count <= BLOCK_NUMBER_LIMIT);
	index_apply(arg, NULL, record);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct index index = { 0 };
	struct replay replay = {
		.super = &super,
		.position = { EPOCH, FIRST_SEQ },
		.salvage = size % 2,
		.apply = apply,
		.arg = &index,
	};
	struct error error;
	struct sim sim;
	size_t at = 0;
	u64 seq;

	sim_init(&sim, 0);
	replay.dev = sim_dev_new(&sim, super.size);
	index_init(&index, &sim.sched, NULL, 256, 1);
	for (seq = FIRST_SEQ; seq < FIRST_SEQ + RING_BLOCKS && at + 3 <= size;
	     seq++)
		at += write_block(replay.dev, seq, data + at, size - at);
	log_replay(&replay, &error);
	assert(replay.position.seq >= FIRST_SEQ && replay.position.seq <= seq);
	index_destroy(&index);
	replay.dev->ops->close(replay.dev);
	return 0;
}
