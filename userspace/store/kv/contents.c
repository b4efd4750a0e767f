// SPDX-License-Identifier: GPL-2.0
/*
 * Reading and appending to files. RocksDB's own checksums do not do: it takes a
 * zeroed stretch of a log for padding, cannot tell a stale block from its own,
 * and stops for good when a compaction's read goes wrong once.
 */
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "store/kv/fs.h"

#define TRANSFER_BLOCKS 32

struct file_block {
	u8 payload[FILE_BLOCK_PAYLOAD];
	__le32 crc; /* once the block is full */
};

/*
 * A file's synced length at one instant, with the checksum that goes with it.
 */
struct file_end {
	u64 size;
	u32 tail_crc;
};

struct fs_writer {
	struct fs *fs;
	struct fs_file *file;
	u64 size; /* with what is not yet synced */
	u64 units; /* in the file's runs */
	u64 base; /* which of the file's blocks is @buffer[0] */
	struct file_block *buffer;
};

static u32 block_crc(const struct fs_file *file, u64 index,
		     const struct file_block *block, size_t len)
{
	return crc32c(file->seed + (u32)index, block->payload, len);
}

/*
 * Gives block @index's offset, and lowers @count to the blocks adjacent there.
 */
static u64 locate(struct fs *fs, const struct fs_file *file, u64 index,
		  u64 *count)
{
	const struct unit_run *run;
	u64 offset;

	pthread_mutex_lock(&fs->lock);
	for (run = file->runs; index >= run->count * UNIT_BLOCKS; run++)
		index -= run->count * UNIT_BLOCKS;
	*count = MIN(*count, run->count * UNIT_BLOCKS - index);
	offset = fs->table.region.chunks[run->chunk].offset +
		 run->first * UNIT_BYTES + index * BLOCK_BYTES;
	pthread_mutex_unlock(&fs->lock);
	return offset;
}

/* These take what locate() gave. */
static int read_at(struct fs *fs, u64 at, struct file_block *blocks, u64 count)
{
	fs->bytes_read += count * BLOCK_BYTES;
	return dev_read(fs_dev(fs, place_at(at)), blocks, count * BLOCK_BYTES,
			at % STORE_MAX_SIZE);
}

static int write_at(struct fs *fs, u64 at, const struct file_block *blocks,
		    u64 count)
{
	const int err = dev_write(fs_dev(fs, place_at(at)), blocks,
				  count * BLOCK_BYTES, at % STORE_MAX_SIZE);

	fs->written |= 1U << place_at(at);
	fs->bytes_written += count * BLOCK_BYTES;
	return fs_fail(fs, err);
}

static bool block_is_sound(const struct fs_file *file, struct file_end end,
			   u64 index, const struct file_block *block)
{
	const u64 left = end.size - index * FILE_BLOCK_PAYLOAD;

	if (left < FILE_BLOCK_PAYLOAD)
		return block_crc(file, index, block, left) == end.tail_crc;
	return block_crc(file, index, block, FILE_BLOCK_PAYLOAD) ==
	       le32_to_cpu(block->crc);
}

static u32 count_sound(const struct fs_file *file, struct file_end end,
		       u64 index, const struct file_block *blocks, u64 count)
{
	u32 sound = 0;

	while (sound < count &&
	       block_is_sound(file, end, index + sound, &blocks[sound]))
		sound++;
	return sound;
}

/* Reads up to @count blocks. Returns how many are sound, if that is any. */
static int read_blocks(struct fs *fs, const struct fs_file *file,
		       struct file_end end, u64 index, u64 count,
		       struct file_block *blocks)
{
	const u64 offset = locate(fs, file, index, &count);
	int err = 0;

	for (int tries = 0; tries < READ_TRIES; tries++) {
		u32 sound;

		err = read_at(fs, offset, blocks, count);
		sound = count_sound(file, end, index, blocks, err ? 0 : count);
		if (sound)
			return (int)sound;
	}
	return err ? err : -EUCLEAN;
}

static u64 blocks_to_transfer(u64 offset, size_t len)
{
	return MIN(DIV_ROUND_UP(offset % FILE_BLOCK_PAYLOAD + len,
				FILE_BLOCK_PAYLOAD),
		   TRANSFER_BLOCKS);
}

static struct file_end end_of(struct fs *fs, const struct fs_file *file)
{
	struct file_end end;

	pthread_mutex_lock(&fs->lock);
	end = (struct file_end){ file->size, file->tail_crc };
	pthread_mutex_unlock(&fs->lock);
	return end;
}

/* Moves @rest on by what the next @count blocks hold of it. */
static void unpack(struct fs_read *rest, const struct file_block *blocks,
		   u64 count)
{
	for (u64 i = 0; i < count; i++) {
		const size_t skip = rest->offset % FILE_BLOCK_PAYLOAD;
		const size_t step = MIN(rest->len, FILE_BLOCK_PAYLOAD - skip);

		rest->buf = mempcpy(rest->buf, blocks[i].payload + skip, step);
		rest->offset += step;
		rest->len -= step;
	}
}

static int read_rest(struct fs *fs, struct file_end end, struct fs_read rest)
{
	struct file_block *blocks;
	int got = 0;

	if (!rest.len)
		return 0;
	blocks = xalloc_blocks(blocks_to_transfer(rest.offset, rest.len));
	while (rest.len && got >= 0) {
		got = read_blocks(
			fs, rest.file, end, rest.offset / FILE_BLOCK_PAYLOAD,
			blocks_to_transfer(rest.offset, rest.len), blocks);
		unpack(&rest, blocks, MAX(got, 0));
	}
	free(blocks);
	return MIN(got, 0);
}

static size_t within(struct file_end end, u64 offset, size_t len)
{
	return offset < end.size ? MIN(len, end.size - offset) : 0;
}

int fs_file_read(struct fs *fs, struct fs_file *file, u64 offset, void *buf,
		 size_t *len)
{
	const struct file_end end = end_of(fs, file);

	*len = within(end, offset, *len);
	return read_rest(fs, end,
			 (struct fs_read){ file, offset, buf, *len, 0 });
}

/*
 * One try at the start of each read, as long as they are on one device. The
 * caller frees the first buffer, of which the others are parts.
 */
static size_t gather(struct fs *fs, const struct fs_read *reads, size_t count,
		     struct dev_read *tries)
{
	enum place place = PLACE_MAIN;
	u64 total = 0;
	size_t i;

	for (i = 0; i < MIN(count, DEV_READS_MAX) && reads[i].len; i++) {
		u64 blocks = blocks_to_transfer(reads[i].offset, reads[i].len);
		const u64 at =
			locate(fs, reads[i].file,
			       reads[i].offset / FILE_BLOCK_PAYLOAD, &blocks);

		if (i && place_at(at) != place)
			break;
		place = place_at(at);
		tries[i] = (struct dev_read){ .len = blocks * BLOCK_BYTES,
					      .offset = at % STORE_MAX_SIZE };
		total += blocks;
	}
	tries[0].buf = xalloc_blocks(MAX(total, 1));
	for (size_t n = 1; n < i; n++)
		tries[n].buf = (u8 *)tries[n - 1].buf + tries[n - 1].len;
	fs->bytes_read += total * BLOCK_BYTES;
	dev_read_many(fs_dev(fs, place), tries, i);
	return i;
}

/* Takes what is sound of @try, and reads the rest. */
static int complete(struct fs *fs, struct fs_read rest,
		    const struct dev_read *try)
{
	const struct file_end end = end_of(fs, rest.file);
	const u64 got = try->result ? 0 : try->len / BLOCK_BYTES;

	unpack(&rest, try->buf,
	       count_sound(rest.file, end, rest.offset / FILE_BLOCK_PAYLOAD,
			   try->buf, got));
	return read_rest(fs, end, rest);
}

void fs_read_many(struct fs *fs, struct fs_read *reads, size_t count)
{
	struct dev_read tries[DEV_READS_MAX];

	for (struct fs_read *read = reads; read < reads + count; read++) {
		read->len =
			within(end_of(fs, read->file), read->offset, read->len);
		read->err = 0;
	}
	for (size_t done = 0, tried; done < count; done += MAX(tried, 1)) {
		tried = gather(fs, reads + done, count - done, tries);
		for (size_t i = 0; i < tried; i++)
			reads[done + i].err =
				complete(fs, reads[done + i], &tries[i]);
		free(tries[0].buf);
	}
}

int fs_writer_open(struct fs *fs, const char *name, struct fs_writer **out)
{
	struct fs_file *file;
	const int err = fs_file_create(fs, name, &file);

	if (err)
		return err;
	*out = xzalloc(sizeof(**out));
	(*out)->fs = fs;
	(*out)->file = file;
	(*out)->buffer = xalloc_blocks(TRANSFER_BLOCKS);
	return 0;
}

void fs_writer_close(struct fs_writer *writer)
{
	struct fs *const fs = writer->fs;

	pthread_mutex_lock(&fs->lock);
	file_trim(&fs->table, writer->file, writer->file->size);
	file_unref(&fs->table, writer->file);
	pthread_mutex_unlock(&fs->lock);
	free(writer->buffer);
	free(writer);
}

/* Takes ahead, so that files written side by side still get long runs. */
static bool take_units(struct fs_writer *writer, u64 needed, bool may_spill)
{
	const u32 want = MIN(MAX(needed, writer->units / 2), CHUNK_UNITS);
	struct region *const region = &writer->fs->table.region;
	struct fs_file *const file = writer->file;
	u32 got = 0;

	pthread_mutex_lock(&writer->fs->lock);
	if (file->nr_runs)
		got = region_extend(region, &file->runs[file->nr_runs - 1],
				    want);
	if (!got) {
		const struct unit_run run =
			fs_take_units(writer->fs, file, want, may_spill);

		got = run.count;
		if (got)
			file_add_run(file, run);
	}
	pthread_mutex_unlock(&writer->fs->lock);
	writer->units += got;
	return got;
}

static int reserve(struct fs_writer *writer)
{
	while (writer->units < file_units(writer->size)) {
		const u64 needed = file_units(writer->size) - writer->units;
		int err;

		if (take_units(writer, needed, false))
			continue;
		err = fs_sync(writer->fs); /* frees what was removed */
		if (err)
			return err;
		if (!take_units(writer, needed, true))
			return -ENOSPC;
	}
	return 0;
}

/* Writes the buffer, and keeps in it only a partly filled last block (F4). */
static int write_buffer(struct fs_writer *writer)
{
	struct fs *const fs = writer->fs;
	const u64 full = writer->size / FILE_BLOCK_PAYLOAD - writer->base;
	const size_t tail = writer->size % FILE_BLOCK_PAYLOAD;
	const u64 total = full + (tail > 0);
	int err = fs_fail(fs, reserve(writer));

	if (tail)
		memset((u8 *)&writer->buffer[full] + tail, 0,
		       BLOCK_BYTES - tail);
	for (u64 done = 0; done < total && !err;) {
		u64 count = total - done;
		const u64 offset =
			locate(fs, writer->file, writer->base + done, &count);

		err = write_at(fs, offset, &writer->buffer[done], count);
		done += count;
	}
	memmove(writer->buffer, &writer->buffer[full], tail);
	writer->base += full;
	return err;
}

int fs_writer_append(struct fs_writer *writer, const void *data, size_t len)
{
	int err = writer->fs->error;

	while (len && !err) {
		const u64 index = writer->size / FILE_BLOCK_PAYLOAD;
		const size_t filled = writer->size % FILE_BLOCK_PAYLOAD;
		const size_t step = MIN(len, FILE_BLOCK_PAYLOAD - filled);
		struct file_block *const block =
			&writer->buffer[index - writer->base];

		memcpy(block->payload + filled, data, step);
		data = (const u8 *)data + step;
		len -= step;
		writer->size += step;
		if (filled + step < FILE_BLOCK_PAYLOAD)
			break;
		block->crc = cpu_to_le32(block_crc(writer->file, index, block,
						   FILE_BLOCK_PAYLOAD));
		if (index + 1 - writer->base == TRANSFER_BLOCKS)
			err = write_buffer(writer);
	}
	return err;
}

int fs_writer_sync(struct fs_writer *writer)
{
	struct fs_file *const file = writer->file;
	struct fs *const fs = writer->fs;

	if (writer->size != file->size) {
		const int err = write_buffer(writer);

		if (err)
			return err;
		pthread_mutex_lock(&fs->lock);
		file->size = writer->size;
		file->tail_crc = block_crc(file, writer->base, writer->buffer,
					   writer->size % FILE_BLOCK_PAYLOAD);
		fs->dirty = true;
		pthread_mutex_unlock(&fs->lock);
	}
	return fs_sync(fs);
}
