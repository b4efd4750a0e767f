/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The superblock, which says where a store's fixed parts are. In device order:
 * two copies of it, two of the file table, the log, then data, among which lie
 * the chunks that hold RocksDB's files. A side device has the same layout, and
 * the fastest device's file table and log are the ones in use. All calls block,
 * on any one thread.
 */
#ifndef STORE_SUPER_H
#define STORE_SUPER_H

#include "device/dev.h"
#include "store/place.h"

#define STORE_MIN_SIZE (256 * MiB)
#define STORE_MAX_SIZE (1ULL << 48)

/* How often a block is read before it counts as damaged. */
#define READ_TRIES 4

/* A chunk starts at any block, and is a whole number of units. */
#define UNIT_BYTES (32 * KiB)
#define UNIT_BLOCKS (UNIT_BYTES / BLOCK_BYTES)
#define CHUNK_BYTES (16 * MiB) /* at most */
#define CHUNK_BLOCKS (CHUNK_BYTES / BLOCK_BYTES)

/*
 * The end of each device stays unused: RAID and GPT labels sit there, and an
 * image's own must never be taken for one.
 */
#define GUARD_BYTES MiB

/* The main device is a file that takes room only as it is written. */
#define COMPAT_SPARSE 1ULL

#define SIDE_PATH_BYTES 180

/* All zeros if there is none. */
struct side {
	u64 size; /* a multiple of 1 MiB */
	struct dev *dev; /* while it is open: see store/side.h */
	u32 id; /* differs for each device that ever had this place */
	/* Absolute, or from the main device's directory. */
	char path[SIDE_PATH_BYTES];
};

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
	u64 stamp, next_stamp; /* the latter only in a side's label */
	u32 place; /* of the device that this copy is on */
	u32 layout; /* ties the file table to this set of sides */
	struct side sides[PLACES]; /* none for PLACE_MAIN */
};

/* Where the log and the file table are. */
static inline enum place super_home(const struct super *super)
{
	if (super->sides[PLACE_WAL].id)
		return PLACE_WAL;
	return super->sides[PLACE_DB].id ? PLACE_DB : PLACE_MAIN;
}

/* That place's device, given the main one. */
static inline struct dev *super_home_dev(const struct super *super,
					 struct dev *dev)
{
	const enum place home = super_home(super);

	return home == PLACE_MAIN ? dev : super->sides[home].dev;
}

static inline u64 super_least_side(const struct super *super)
{
	return super->data_offset + MiB + GUARD_BYTES;
}

/* Lays out a new store of @size bytes. Writes nothing. */
int super_plan(struct super *super, u64 size, struct error *error);

/* Reads the best copy. Sets @degraded if the other is damaged or older. */
int super_read(struct dev *dev, struct super *super, bool *degraded,
	       struct error *error);

/* The same, but for a side device too. */
int super_read_label(struct dev *dev, struct super *super, bool *degraded,
		     struct error *error);

/* Raises the generation and durably writes one copy, then the other. */
int super_write(struct dev *dev, struct super *super);

#endif
