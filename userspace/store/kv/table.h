/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The file table, on the device and in memory. docs/format.md describes it.
 * Nothing here does I/O or locks.
 */
#ifndef STORE_KV_TABLE_H
#define STORE_KV_TABLE_H

#include "base/endian.h"
#include "store/kv/region.h"

#define FILE_TABLE_MAGIC "urbdftab"
#define FILE_NAME_BYTES 32

/* A file's block is this much of the file, then a crc32c. */
#define FILE_BLOCK_PAYLOAD (BLOCK_BYTES - sizeof(__le32))

/* Followed by the chunks, then by the files. */
struct disk_file_table {
	u8 magic[8];
	__le32 crc; /* of all that follows it, up to @bytes */
	__le32 bytes;
	u8 uuid[16];
	__le64 generation;
	__le32 chunks;
	__le32 files;
	__le32 layout; /* the superblock's */
} __packed;

struct disk_chunk {
	__le32 addr_low;
	__le16 addr_high;
	__le16 units;
} __packed;

/* Followed by its runs. */
struct disk_file {
	char name[FILE_NAME_BYTES];
	__le64 size;
	__le32 seed;
	__le32 tail_crc;
	__le32 runs;
} __packed;

struct disk_unit_run {
	__le32 chunk;
	__le16 first;
	__le16 count;
} __packed;

struct fs_file {
	struct list link;
	char name[FILE_NAME_BYTES];
	u64 size; /* what has been synced */
	u32 seed; /* tells this file's blocks from all others */
	u32 tail_crc; /* of the last block, if it is partly filled */
	struct unit_run *runs; /* while it is written, some lie past @size */
	u32 nr_runs;
	u32 refs; /* one for the tables that list it, one for each user */
};

struct file_table {
	u64 generation;
	struct region region;
	struct list files;
};

static inline u64 file_units(u64 size)
{
	return DIV_ROUND_UP(size, UNIT_BLOCKS * FILE_BLOCK_PAYLOAD);
}

/* The table is not crowded even if each chunk holds a run of some file. */
static inline u32 file_table_max_chunks(const struct super *super)
{
	return super->table_size / 56;
}

void file_table_init(struct file_table *table);
void file_table_destroy(struct file_table *table);

struct fs_file *file_table_find(const struct file_table *table,
				const char *name);
/* Adds an empty file. */
struct fs_file *file_table_add(struct file_table *table, const char *name);
void file_add_run(struct fs_file *file, struct unit_run run);
/* Releases the units past the file's first @size bytes. */
void file_trim(struct file_table *table, struct fs_file *file, u64 size);
/* The last reference frees the file, which must be off its list by then. */
void file_unref(struct file_table *table, struct fs_file *file);

/* The length of the encoded table. */
size_t file_table_bytes(const struct file_table *table);
/* Gives whole, aligned blocks, which the caller frees. */
void *file_table_encode(const struct file_table *table,
			const struct super *super);

/* The length that a copy's first block claims, or 0 if it is not a table's. */
size_t file_table_peek(const void *block, const struct super *super);
u32 file_table_crc(const void *copy, size_t bytes);
/*
 * Fills an empty @table from a @copy as long as file_table_peek() said. After
 * -EUCLEAN it is empty again.
 */
int file_table_decode(struct file_table *table, const void *copy,
		      const struct super *super);

#endif
