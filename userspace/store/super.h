/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The superblock, which says where a store's fixed parts are. In device order:
 * two copies of it, two of the file table, the log, then data, among which lie
 * the chunks that hold RocksDB's files. All calls block, on any one thread.
 */
#ifndef STORE_SUPER_H
#define STORE_SUPER_H

#include "device/dev.h"

#define STORE_MIN_SIZE (256 * MiB)
#define STORE_MAX_SIZE (1ULL << 48)

/* A chunk starts at any block, and is a whole number of units. */
#define UNIT_BYTES (32 * KiB)
#define UNIT_BLOCKS (UNIT_BYTES / BLOCK_BYTES)
#define CHUNK_BYTES (16 * MiB) /* at most */
#define CHUNK_BLOCKS (CHUNK_BYTES / BLOCK_BYTES)

/* Offsets and sizes are bytes, and multiples of BLOCK_BYTES. */
struct super {
	u8 uuid[16];
	u64 compat; /* feature bits that are kept, known or not */
	u64 generation; /* the higher of two valid copies wins */
	u64 size;
	u64 table_offset; /* two copies of table_size each */
	u64 table_size;
	u64 log_offset;
	u64 log_size;
	u64 data_offset; /* where the fixed parts end; a multiple of 1 MiB */
};

/* Lays out a new store of @size bytes. Writes nothing. */
int super_plan(struct super *super, u64 size, struct error *error);

/* Reads the best copy. Sets @degraded if the other is damaged or older. */
int super_read(struct dev *dev, struct super *super, bool *degraded,
	       struct error *error);

/* Raises the generation and durably writes one copy, then the other. */
int super_write(struct dev *dev, struct super *super);

#endif
