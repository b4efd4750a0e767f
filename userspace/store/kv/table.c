// SPDX-License-Identifier: GPL-2.0
#include "store/kv/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/slice.h"

void file_table_init(struct file_table *table)
{
	*table = (struct file_table){ 0 };
	list_init(&table->files);
}

void file_table_destroy(struct file_table *table)
{
	struct fs_file *file;

	while ((file = list_pop(&table->files, struct fs_file, link)))
		file_unref(table, file);
	region_destroy(&table->region);
	file_table_init(table);
}

struct fs_file *file_table_find(const struct file_table *table,
				const char *name)
{
	struct fs_file *file;

	list_for_each_entry(file, &table->files, link)
		if (!strcmp(file->name, name))
			return file;
	return NULL;
}

struct fs_file *file_table_add(struct file_table *table, const char *name)
{
	struct fs_file *const file = xzalloc(sizeof(*file));

	memcpy(file->name, name, strnlen(name, FILE_NAME_BYTES - 1));
	file->refs = 1;
	list_add_tail(&table->files, &file->link);
	return file;
}

void file_add_run(struct fs_file *file, struct unit_run run)
{
	file->runs = xreallocarray(file->runs, file->nr_runs + 1, sizeof(run));
	file->runs[file->nr_runs++] = run;
}

void file_trim(struct file_table *table, struct fs_file *file, u64 size)
{
	const u32 nr_runs = file->nr_runs;
	u64 units = file_units(size);

	for (u32 i = 0; i < nr_runs; i++) {
		struct unit_run *const run = &file->runs[i];
		const u16 keep = MIN(units, run->count);

		region_release(&table->region,
			       (struct unit_run){ run->chunk, run->first + keep,
						  run->count - keep });
		run->count = keep;
		units -= keep;
		if (!keep)
			file->nr_runs--;
	}
}

void file_unref(struct file_table *table, struct fs_file *file)
{
	if (--file->refs)
		return;
	file_trim(table, file, 0);
	free(file->runs);
	free(file);
}

/* A table lists only the units that hold synced bytes. */
static u32 synced_runs(const struct fs_file *file)
{
	u32 count = 0;

	for (u64 units = 0; units < file_units(file->size); count++)
		units += file->runs[count].count;
	return count;
}

size_t file_table_bytes(const struct file_table *table)
{
	size_t bytes = sizeof(struct disk_file_table) +
		       table->region.count * sizeof(struct disk_chunk);
	const struct fs_file *file;

	list_for_each_entry(file, &table->files, link)
		bytes += sizeof(struct disk_file) +
			 synced_runs(file) * sizeof(struct disk_unit_run);
	return bytes;
}

static u8 *encode_file(u8 *at, const struct fs_file *file)
{
	struct disk_file disk = {
		.size = cpu_to_le64(file->size),
		.seed = cpu_to_le32(file->seed),
		.tail_crc = cpu_to_le32(file->tail_crc),
		.runs = cpu_to_le32(synced_runs(file)),
	};
	u64 units = file_units(file->size);

	memcpy(disk.name, file->name, sizeof(disk.name));
	at = mempcpy(at, &disk, sizeof(disk));
	for (const struct unit_run *run = file->runs; units; run++) {
		const u16 count = MIN(units, run->count);
		const struct disk_unit_run disk_run = {
			.chunk = cpu_to_le32(run->chunk),
			.first = cpu_to_le16(run->first),
			.count = cpu_to_le16(count),
		};

		at = mempcpy(at, &disk_run, sizeof(disk_run));
		units -= count;
	}
	return at;
}

u32 file_table_crc(const void *copy, size_t bytes)
{
	const size_t skip = offsetof(struct disk_file_table, bytes);

	return crc32c(~0U, (const u8 *)copy + skip, bytes - skip);
}

void *file_table_encode(const struct file_table *table,
			const struct super *super)
{
	const size_t bytes = file_table_bytes(table);
	const size_t blocks = DIV_ROUND_UP(bytes, BLOCK_BYTES);
	struct disk_file_table *const head = xalloc_blocks(blocks);
	const struct fs_file *file;
	u8 *at = (u8 *)(head + 1);
	u32 files = 0;

	memset(head, 0, blocks * BLOCK_BYTES);
	for (u32 i = 0; i < table->region.count; i++) {
		const struct region_chunk *const chunk =
			&table->region.chunks[i];
		const u64 addr = chunk->offset / BLOCK_BYTES;
		const struct disk_chunk disk = {
			.addr_low = cpu_to_le32((u32)addr),
			.addr_high = cpu_to_le16(addr >> 32),
			.units = cpu_to_le16(chunk->units),
		};

		at = mempcpy(at, &disk, sizeof(disk));
	}
	list_for_each_entry(file, &table->files, link) {
		at = encode_file(at, file);
		files++;
	}
	memcpy(head->magic, FILE_TABLE_MAGIC, sizeof(head->magic));
	memcpy(head->uuid, super->uuid, sizeof(head->uuid));
	head->layout = cpu_to_le32(super->layout);
	head->bytes = cpu_to_le32(bytes);
	head->generation = cpu_to_le64(table->generation);
	head->chunks = cpu_to_le32(table->region.count);
	head->files = cpu_to_le32(files);
	head->crc = cpu_to_le32(file_table_crc(head, bytes));
	return head;
}

size_t file_table_peek(const void *block, const struct super *super)
{
	const struct disk_file_table *const head = block;
	const u32 bytes = le32_to_cpu(head->bytes);

	if (memcmp(head->magic, FILE_TABLE_MAGIC, sizeof(head->magic)) != 0 ||
	    memcmp(head->uuid, super->uuid, sizeof(head->uuid)) != 0 ||
	    le32_to_cpu(head->layout) != super->layout)
		return 0;
	return bytes >= sizeof(*head) && bytes <= super->table_size ? bytes : 0;
}

static bool decode_chunks(struct file_table *table, struct slice *rest,
			  const struct super *super, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct disk_chunk disk;
		u64 addr, units;

		if (!slice_take(rest, &disk, sizeof(disk)))
			return false;
		addr = (u64)le16_to_cpu(disk.addr_high) << 32 |
		       le32_to_cpu(disk.addr_low);
		units = le16_to_cpu(disk.units);
		if (!units || units > CHUNK_UNITS ||
		    place_at(addr * BLOCK_BYTES) >= PLACES)
			return false;
		region_add(&table->region, addr * BLOCK_BYTES, units);
	}
	return count && region_fits(&table->region, super, super->size);
}

static bool decode_runs(struct file_table *table, struct slice *rest,
			struct fs_file *file, u32 count)
{
	u64 units = 0;

	while (count--) {
		struct disk_unit_run disk;
		struct unit_run run;

		if (!slice_take(rest, &disk, sizeof(disk)))
			return false;
		run.chunk = le32_to_cpu(disk.chunk);
		run.first = le16_to_cpu(disk.first);
		run.count = le16_to_cpu(disk.count);
		if (!region_claim(&table->region, run))
			return false;
		file_add_run(file, run);
		units += run.count;
	}
	return file->size <= STORE_MAX_SIZE && units == file_units(file->size);
}

static bool decode_file(struct file_table *table, struct slice *rest)
{
	struct disk_file disk;
	struct fs_file *file;

	if (!slice_take(rest, &disk, sizeof(disk)) || !disk.name[0] ||
	    disk.name[FILE_NAME_BYTES - 1] || file_table_find(table, disk.name))
		return false;
	file = file_table_add(table, disk.name);
	file->size = le64_to_cpu(disk.size);
	file->seed = le32_to_cpu(disk.seed);
	file->tail_crc = le32_to_cpu(disk.tail_crc);
	return decode_runs(table, rest, file, le32_to_cpu(disk.runs));
}

int file_table_decode(struct file_table *table, const void *copy,
		      const struct super *super)
{
	const struct disk_file_table *const head = copy;
	const u32 bytes = le32_to_cpu(head->bytes);
	struct slice rest = { head + 1, bytes - sizeof(*head) };
	bool ok = le32_to_cpu(head->crc) == file_table_crc(copy, bytes) &&
		  decode_chunks(table, &rest, super, le32_to_cpu(head->chunks));

	for (u32 i = 0; ok && i < le32_to_cpu(head->files); i++)
		ok = decode_file(table, &rest);
	if (!ok || rest.len) {
		file_table_destroy(table);
		return -EUCLEAN;
	}
	table->generation = le64_to_cpu(head->generation);
	return 0;
}
