// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <urbd/stripe.h>

#include "base/checksum.h"
#include "store/record.h"

#define LOG_ROOM (BLOCK_BYTES - sizeof(struct log_header))

u32 record_words(const struct record *record)
{
	if (!addr_is_data(record->addr))
		return 0;
	return csum_bytes(record->csum_type) < sizeof(__le64) ? 2 : 1;
}

struct block_sum record_sum(const struct record *record, u32 i)
{
	const size_t at = (size_t)i * record_words(record);

	return (struct block_sum){ le64_to_cpu(record->checksums[at]),
				   record->csum_type };
}

struct block_sum record_strong_sum(const struct record *record, u32 i)
{
	if (record_words(record) == 1)
		return record_sum(record, i);
	return (struct block_sum){ le64_to_cpu(record->checksums[2 * i + 1]),
				   CSUM_XXH3 };
}

struct record record_part(const struct record *record, u32 skip, u32 count)
{
	struct record part = *record;

	part.block += skip;
	part.count = count;
	if (addr_is_data(part.addr)) {
		part.addr += skip;
		part.checksums += (size_t)skip * record_words(record);
	}
	return part;
}

u32 log_seed(const struct super *super)
{
	return crc32c(~0U, super->uuid, sizeof(super->uuid));
}

u64 log_offset(const struct super *super, u64 seq)
{
	return super->log_offset +
	       seq % (super->log_size / BLOCK_BYTES) * BLOCK_BYTES;
}

static u32 block_crc(const struct log_header *header, u32 seed)
{
	const size_t skip = offsetof(struct log_header, epoch);

	return crc32c(seed, (const u8 *)header + skip,
		      sizeof(*header) - skip + le32_to_cpu(header->bytes));
}

static size_t record_bytes(const struct record *record)
{
	return sizeof(struct log_record) +
	       sizeof(__le64) * record->count * record_words(record);
}

/* How many of @record's blocks can be described in @room bytes. */
static u32 blocks_that_fit(const struct record *record, size_t room)
{
	if (record_bytes(record) <= room)
		return record->count;
	if (room < sizeof(struct log_record))
		return 0;
	return (room - sizeof(struct log_record)) / sizeof(__le64) /
	       record_words(record);
}

static void put_record(struct log_record *raw, const struct record *record)
{
	*raw = (struct log_record){
		.layer = cpu_to_le64(record->layer),
		.block = cpu_to_le64(record->block),
		.addr = cpu_to_le64(record->addr),
		.count = cpu_to_le32(record->count),
		.type = record->type,
		.order = record->order,
		.csum_type = record->csum_type,
	};
	if (addr_is_data(record->addr))
		memcpy(raw + 1, record->checksums,
		       record_bytes(record) - sizeof(*raw));
}

static void finish_block(u8 *block, u32 seed, struct log_stamp stamp, u32 bytes)
{
	struct log_header *header = (struct log_header *)block;

	*header = (struct log_header){
		.magic = cpu_to_le32(LOG_MAGIC),
		.epoch = cpu_to_le64(stamp.epoch),
		.seq = cpu_to_le64(stamp.seq),
		.watermark = cpu_to_le64(stamp.watermark),
		.bytes = cpu_to_le32(bytes),
	};
	header->crc = cpu_to_le32(block_crc(header, seed));
}

u32 log_encode(void *blocks, u32 seed, struct log_stamp stamp,
	       const struct record *records, size_t count)
{
	u8 *block = blocks;
	u32 bytes = 0, done = 0, filled = 1;

	while (count) {
		struct record part =
			record_part(records, done, records->count - done);

		part.count = blocks_that_fit(&part, LOG_ROOM - bytes);
		if (!part.count) {
			finish_block(block, seed, stamp, bytes);
			block += BLOCK_BYTES;
			stamp.seq++;
			filled++;
			bytes = 0;
			continue;
		}
		put_record((void *)(block + sizeof(struct log_header) + bytes),
			   &part);
		bytes += record_bytes(&part);
		done += part.count;
		if (done == records->count) {
			records++;
			count--;
			done = 0;
		}
	}
	finish_block(block, seed, stamp, bytes);
	return filled;
}

bool log_block_valid(const void *block, u32 seed, struct log_stamp *stamp)
{
	const struct log_header *header = block;

	stamp->epoch = le64_to_cpu(header->epoch);
	stamp->seq = le64_to_cpu(header->seq);
	stamp->watermark = le64_to_cpu(header->watermark);
	return le32_to_cpu(header->magic) == LOG_MAGIC &&
	       le32_to_cpu(header->bytes) <= LOG_ROOM &&
	       le32_to_cpu(header->crc) == block_crc(header, seed) &&
	       stamp->watermark <= stamp->seq;
}

static bool record_valid(const struct record *record)
{
	if (!record->layer || record->layer >= LAYER_LIMIT || !record->count ||
	    record->count > RECORD_MAX_BLOCKS ||
	    record->block > BLOCK_NUMBER_LIMIT - record->count ||
	    record->order < URBD_MIN_ORDER || record->order > URBD_MAX_ORDER ||
	    record->csum_type >= CSUM_TYPES)
		return false;
	if (addr_is_data(record->addr))
		return record->type == RECORD_WRITE &&
		       record->addr <= ADDR_LIMIT - record->count;
	return record->addr != ADDR_EXISTS &&
	       (record->type == RECORD_WRITE || record->type == RECORD_ZERO);
}

int log_block_parse(const void *block,
		    int (*visit)(void *arg, const struct record *record),
		    void *arg)
{
	const struct log_header *header = block;
	const u8 *at = (const u8 *)(header + 1);
	size_t left = le32_to_cpu(header->bytes);
	int err = 0;

	while (left >= sizeof(struct log_record) && !err) {
		const struct log_record *raw = (const void *)at;
		const struct record record = {
			.layer = le64_to_cpu(raw->layer),
			.block = le64_to_cpu(raw->block),
			.addr = le64_to_cpu(raw->addr),
			.count = le32_to_cpu(raw->count),
			.type = raw->type,
			.order = raw->order,
			.csum_type = raw->csum_type,
			.checksums = (const __le64 *)(raw + 1),
		};

		if (!record_valid(&record) || record_bytes(&record) > left)
			return -EUCLEAN;
		at += record_bytes(&record);
		left -= record_bytes(&record);
		err = visit(arg, &record);
	}
	return !err && left ? -EUCLEAN : err;
}
