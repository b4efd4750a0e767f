// SPDX-License-Identifier: GPL-2.0
/*
 * Moving RocksDB's files between devices. A second file system is built beside
 * the first, in units that the first does not use.
 */
#include <stdlib.h>

#include "store/kv/fs.h"
#include "store/kv/kv.h"

#define STEP_BYTES (256 * FILE_BLOCK_PAYLOAD)
#define GONE UINT32_MAX

struct mover {
	struct fs *from, *to;
	u32 *chunks; /* for each of @from's: its index in @to, or GONE */
	void *buf;
	u64 done, total;
	void (*progress)(void *arg, u32 percent);
	void *arg;
};

static bool stays(const struct mover *mover, enum place place)
{
	return mover->from->super.sides[place].id ==
	       mover->to->super.sides[place].id;
}

static void keep_chunks(struct mover *mover)
{
	const struct region *const from = &mover->from->table.region;
	struct region *const to = &mover->to->table.region;

	mover->chunks = xreallocarray(NULL, from->count, sizeof(u32));
	for (u32 i = 0; i < from->count; i++) {
		const struct region_chunk *const chunk = &from->chunks[i];

		mover->chunks[i] = GONE;
		if (!stays(mover, place_at(chunk->offset)))
			continue;
		mover->chunks[i] = to->count;
		region_add(to, chunk->offset, chunk->units);
	}
}

static bool must_move(const struct mover *mover, const struct fs_file *file)
{
	for (u32 i = 0; i < file->nr_runs; i++)
		if (mover->chunks[file->runs[i].chunk] == GONE)
			return true;
	return !stays(mover, fs_best_place(mover->to, file));
}

/* The units of a file that moves are taken too, so that nothing lands there. */
static void keep_file(struct mover *mover, const struct fs_file *file)
{
	struct file_table *const table = &mover->to->table;
	struct fs_file *kept = NULL;

	if (must_move(mover, file)) {
		mover->total += file->size;
	} else {
		kept = file_table_add(table, file->name);
		kept->size = file->size;
		kept->seed = file->seed;
		kept->tail_crc = file->tail_crc;
	}
	for (u32 i = 0; i < file->nr_runs; i++) {
		struct unit_run run = file->runs[i];

		run.chunk = mover->chunks[run.chunk];
		if (region_claim(&table->region, run) && kept)
			file_add_run(kept, run);
	}
}

static int copy_file(struct mover *mover, struct fs_file *file)
{
	struct fs_writer *writer;
	int err = fs_writer_open(mover->to, file->name, &writer);

	if (err)
		return err;
	/* A new seed might be given again if this move is abandoned. */
	file_table_find(&mover->to->table, file->name)->seed = file->seed;
	for (u64 at = 0; at < file->size && !err; at += STEP_BYTES) {
		size_t len = STEP_BYTES;

		err = fs_file_read(mover->from, file, at, mover->buf, &len) ?:
			      fs_writer_append(writer, mover->buf, len);
		mover->done += len;
		if (mover->progress)
			mover->progress(mover->arg,
					99 * mover->done / mover->total);
	}
	err = err ?: fs_writer_sync(writer);
	fs_writer_close(writer);
	return err;
}

int kv_move(struct dev *dev, const struct super *old, const struct super *next,
	    void (*progress)(void *arg, u32 percent), void *arg,
	    struct error *error)
{
	struct mover mover = { .progress = progress, .arg = arg };
	struct fs_file *file;
	int err = fs_open(dev, old, false, &mover.from, error);

	if (err)
		return err;
	mover.to = fs_draft(mover.from, next);
	mover.buf = xreallocarray(NULL, 1, STEP_BYTES);
	keep_chunks(&mover);
	list_for_each_entry(file, &mover.from->table.files, link)
		keep_file(&mover, file);
	list_for_each_entry(file, &mover.from->table.files, link)
		if (!err && must_move(&mover, file))
			err = copy_file(&mover, file);
	err = err ?: fs_sync(mover.to);
	free(mover.buf);
	free(mover.chunks);
	fs_close(mover.to);
	fs_close(mover.from);
	return err;
}

/* Opening writes the table's other copy. */
int kv_end_move(struct dev *dev, const struct super *next, struct error *error)
{
	struct fs *fs;
	const int err = fs_open(dev, next, false, &fs, error);

	if (!err)
		fs_close(fs);
	return err;
}
