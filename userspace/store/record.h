/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The log's format. The log is a ring of blocks, numbered without end; each
 * stands alone, with a header and whole records. Any thread may call.
 */
#ifndef STORE_RECORD_H
#define STORE_RECORD_H

#include "store/page.h"
#include "store/super.h"

#define LOG_MAGIC 0x676c6275 /* "ublg" */
#define RECORD_MAX_BLOCKS 16384U

enum record_type {
	/* Blocks get data at consecutive addresses, or are written as zeros. */
	RECORD_WRITE = 1,
	/* Blocks are discarded, and with them any object that is covered. */
	RECORD_ZERO = 2,
};

struct log_header {
	__le32 magic;
	__le32 crc; /* of all that follows, to the end of the last record */
	__le64 epoch;
	__le64 seq;
	__le64 watermark;
	__le32 bytes; /* of records */
	__le32 reserved;
};

/* If @addr is data, record_words() words follow for each block. */
struct log_record {
	__le64 layer;
	__le64 block;
	__le64 addr;
	__le32 count;
	u8 type;
	u8 order;
	u8 csum_type;
	u8 reserved;
};

struct record {
	u64 layer;
	u64 block;
	u64 addr; /* data, ADDR_NONE or ADDR_HOLE */
	u32 count;
	u8 type;
	u8 order; /* of the layer's objects, for its object map */
	u8 csum_type;
	const __le64 *checksums;
};

/*
 * Replay tells a written block from a torn or stale one by its checksum alone,
 * so a block with a short checksum has its XXH3 as a second word.
 */
#define RECORD_MAX_WORDS 2
u32 record_words(const struct record *record);

/* For the index, and for replay: the checksums of the record's block @i. */
struct block_sum record_sum(const struct record *record, u32 i);
struct block_sum record_strong_sum(const struct record *record, u32 i);

/* @count blocks of @record, after its first @skip. */
struct record record_part(const struct record *record, u32 skip, u32 count);

/* What a log block's header says. */
struct log_stamp {
	u64 epoch; /* rises at each open, so older runs' blocks never count */
	u64 seq;
	/* All blocks before this one, and their data, are known durable. */
	u64 watermark;
};

/* Ties log blocks to one store, whatever the device held before. */
u32 log_seed(const struct super *super);

/* The device offset of block @seq. */
u64 log_offset(const struct super *super, u64 seq);

/*
 * Encodes @records, splitting them as need be, into as few blocks as hold them
 * and at least one. The first has @stamp. Returns how many.
 */
u32 log_encode(void *blocks, u32 seed, struct log_stamp stamp,
	       const struct record *records, size_t count);

/* Whether @block is an undamaged block of the log with @seed. */
bool log_block_valid(const void *block, u32 seed, struct log_stamp *stamp);

/*
 * Visits a valid block's records, which point into it. Gives the first non-zero
 * result, or -EUCLEAN for a record that makes no sense.
 */
int log_block_parse(const void *block,
		    int (*visit)(void *arg, const struct record *record),
		    void *arg);

#endif
