// SPDX-License-Identifier: GPL-2.0
/*
 * Replays a small log into an index. For each block, the input has a byte of
 * choices, a byte for the watermark, a length, and that many bytes of records.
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

/* Brings each record's numbers close to the valid ones. Gives their bytes. */
static u32 tame(u8 *records, u32 bytes)
{
	u32 at = 0;

	while (at + sizeof(struct log_record) <= bytes) {
		struct log_record *raw = (struct log_record *)(records + at);
		const u64 addr = le64_to_cpu(raw->addr) % (1 << 17);
		const u32 count =
			le32_to_cpu(raw->count) %
			(addr_is_data(addr) ? 8 : RECORD_MAX_BLOCKS + 2);

		raw->addr = cpu_to_le64(addr);
		raw->count = cpu_to_le32(count);
		raw->block = cpu_to_le64(le64_to_cpu(raw->block) %
					 BLOCK_NUMBER_LIMIT);
		raw->type %= 3;
		raw->order %= 32;
		at += sizeof(*raw) +
		      addr_is_data(addr) * sizeof(__le64) * count;
	}
	return at;
}

/* Gives how much of the input it used. */
static size_t write_block(struct dev *dev, u64 seq, const u8 *data, size_t size)
{
	struct log_header *header = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	const size_t skip = offsetof(struct log_header, epoch);
	const size_t len = MIN(data[2], size - 3);
	u8 *records = memcpy(header + 1, data + 3, len);
	const u32 bytes = data[0] & WILD_RECORDS ? len : tame(records, len);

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
