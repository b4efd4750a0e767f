// SPDX-License-Identifier: GPL-2.0
/* A file table either is refused, or is sound and survives a round trip. */
#include <stdlib.h>
#include <string.h>

#include "store/kv/table.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t len);

static const struct super super = {
	.size = 1024 * GiB,
	.table_size = 1 * MiB,
	.data_offset = 8 * MiB,
};

/* Builds a valid table from the input's first half. */
static void build(struct file_table *table, const u8 *data, size_t len)
{
	region_add(&table->region, CHUNK_BYTES, CHUNK_UNITS);
	region_add(&table->region, 3 * CHUNK_BYTES + BLOCK_BYTES, 100);
	for (size_t i = 0; i < len; i++) {
		const char name[] = { (char)('a' + data[i] % 8), 0 };
		const struct unit_run run =
			region_take(&table->region, PLACE_MAIN, data[i] / 8);
		struct fs_file *file = file_table_find(table, name);

		if (!file)
			file = file_table_add(table, name);
		if (run.count)
			file_add_run(file, run);
		file->size += run.count * UNIT_BLOCKS * FILE_BLOCK_PAYLOAD;
	}
}

/* The second half is pairs of a step and a byte to put there. */
static void spoil(struct disk_file_table *head, const u8 *data, size_t len)
{
	const size_t room = ROUND_UP(le32_to_cpu(head->bytes), BLOCK_BYTES);
	size_t at = 0, bytes;

	for (size_t i = 0; i + 1 < len; i += 2) {
		at = (at + data[i]) % le32_to_cpu(head->bytes);
		((u8 *)head)[at] = data[i + 1];
		bytes = le32_to_cpu(head->bytes);
		head->bytes = cpu_to_le32(CLAMP(bytes, sizeof(*head), room));
	}
	head->crc = cpu_to_le32(file_table_crc(head, le32_to_cpu(head->bytes)));
}

static void check_sound(const struct file_table *table, size_t bytes)
{
	const struct fs_file *file;
	struct file_table again;
	u64 units = 0;
	void *copy;

	list_for_each_entry(file, &table->files, link)
		units += file_units(file->size);
	if (units * UNIT_BYTES != table->region.at[PLACE_MAIN].used ||
	    table->region.at[PLACE_MAIN].used >
		    table->region.at[PLACE_MAIN].total ||
	    file_table_bytes(table) != bytes)
		abort();
	copy = file_table_encode(table, &super);
	file_table_init(&again);
	if (file_table_peek(copy, &super) != bytes ||
	    file_table_decode(&again, copy, &super) ||
	    again.region.at[PLACE_MAIN].used !=
		    table->region.at[PLACE_MAIN].used)
		abort();
	file_table_destroy(&again);
	free(copy);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	struct file_table table;
	void *copy, *exact;
	size_t bytes;

	file_table_init(&table);
	build(&table, data, len / 2);
	copy = file_table_encode(&table, &super);
	file_table_destroy(&table);
	spoil(copy, data + len / 2, len - len / 2);
	bytes = file_table_peek(copy, &super);
	if (bytes) {
		/* So that the sanitizer sees a read past the end. */
		exact = memcpy(xzalloc(bytes), copy, bytes);
		if (!file_table_decode(&table, exact, &super))
			check_sound(&table, bytes);
		file_table_destroy(&table);
		free(exact);
	}
	free(copy);
	return 0;
}
