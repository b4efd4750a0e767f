// SPDX-License-Identifier: GPL-2.0
/* The directory, and keeping its table durable. */
#include "store/kv/fs.h"

#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"

int fs_fail(struct fs *fs, int err)
{
	int none = 0;

	atomic_compare_exchange_strong(&fs->error, &none, err);
	return fs->error;
}

void fs_lose_history(struct fs *fs)
{
	fs->history_lost = true;
	fs_fail(fs, -EIO);
}

static u64 copy_offset(const struct fs *fs, u32 copy)
{
	return fs->super.table_offset + copy * fs->super.table_size;
}

static struct dev *table_dev(const struct fs *fs)
{
	return super_home_dev(&fs->super, fs->dev);
}

static int write_copies(struct fs *fs, const void *image, size_t bytes)
{
	const u32 places =
		atomic_exchange(&fs->written, 0) | 1U << super_home(&fs->super);
	int err = 0;

	if (bytes > fs->super.table_size)
		return -ENOSPC;
	for (enum place place = 0; place < PLACES && !err; place++)
		if (places >> place & 1)
			err = dev_barrier(fs_dev(fs, place)); /* F1 */
	for (u32 i = 0; i < (fs->draft ? 1 : 2) && !err; i++) /* F2 */
		err = dev_write(table_dev(fs), image, ROUND_UP(bytes, BLOCK_BYTES), copy_offset(fs, i ^ fs->first_copy)) ?:
			      dev_barrier(table_dev(fs));
	return err;
}

static void unref_all(struct fs *fs, struct list *files)
{
	struct fs_file *file;

	while ((file = list_pop(files, struct fs_file, link)))
		file_unref(&fs->table, file);
}

/* Called with both locks; drops @fs->lock around the I/O. */
static void publish(struct fs *fs)
{
	const size_t bytes = file_table_bytes(&fs->table);
	struct list unlisted;
	void *image;

	fs->dirty = false;
	fs->table.generation++;
	image = file_table_encode(&fs->table, &fs->super);
	list_take(&unlisted, &fs->removed);
	pthread_mutex_unlock(&fs->lock);

	fs_fail(fs, write_copies(fs, image, bytes));
	free(image);

	pthread_mutex_lock(&fs->lock);
	unref_all(fs, &unlisted); /* F3, or else F5 */
}

int fs_sync(struct fs *fs)
{
	pthread_mutex_lock(&fs->sync_lock);
	pthread_mutex_lock(&fs->lock);
	if (fs->dirty && !fs->error)
		publish(fs);
	pthread_mutex_unlock(&fs->lock);
	pthread_mutex_unlock(&fs->sync_lock);
	return fs->error;
}

static struct fs *fs_new(struct dev *dev, const struct super *super)
{
	struct fs *const fs = xzalloc(sizeof(*fs));

	fs->dev = dev;
	fs->super = *super;
	pthread_mutex_init(&fs->sync_lock, NULL);
	pthread_mutex_init(&fs->lock, NULL);
	file_table_init(&fs->table);
	list_init(&fs->removed);
	return fs;
}

struct fs *fs_draft(const struct fs *fs, const struct super *next)
{
	struct fs *const draft = fs_new(fs->dev, next);

	draft->draft = true;
	draft->dirty = true;
	draft->table.generation = fs->table.generation;
	return draft;
}

void fs_close(struct fs *fs)
{
	unref_all(fs, &fs->removed);
	file_table_destroy(&fs->table);
	pthread_mutex_destroy(&fs->lock);
	pthread_mutex_destroy(&fs->sync_lock);
	free(fs);
}

/* Makes the copies equal and durable before any unit is given out. */
static int start_writing(struct fs *fs, struct error *error)
{
	int err;

	fs->dirty = true;
	err = fs_sync(fs);
	if (err)
		return fail(error, err, "cannot write the file table of %s: %s",
			    table_dev(fs)->name, strerror(-err));
	return 0;
}

int fs_create(struct dev *dev, const struct super *super, u64 offset,
	      u32 chunks, struct fs **out, struct error *error)
{
	struct fs *const fs = fs_new(dev, super);
	int err;

	region_add(&fs->table.region, offset, chunks * CHUNK_UNITS);
	err = start_writing(fs, error);
	if (err)
		fs_close(fs);
	else
		*out = fs;
	return err;
}

static int read_copy_once(struct fs *fs, u32 copy, struct file_table *table)
{
	const u64 offset = copy_offset(fs, copy);
	void *image = xalloc_blocks(1);
	int err = dev_read(table_dev(fs), image, BLOCK_BYTES, offset);
	const size_t bytes = err ? 0 : file_table_peek(image, &fs->super);

	if (bytes > BLOCK_BYTES) {
		const size_t blocks = DIV_ROUND_UP(bytes, BLOCK_BYTES);

		free(image);
		image = xalloc_blocks(blocks);
		err = dev_read(table_dev(fs), image, blocks * BLOCK_BYTES,
			       offset);
	}
	if (!err && (!bytes || file_table_peek(image, &fs->super) != bytes))
		err = -EUCLEAN;
	if (!err)
		err = file_table_decode(table, image, &fs->super);
	free(image);
	return err;
}

static int read_copy(struct fs *fs, u32 copy, struct file_table *table)
{
	int tries = READ_TRIES;
	int err;

	do
		err = read_copy_once(fs, copy, table);
	while (err && --tries);
	return err;
}

static int load_table(struct fs *fs, struct error *error)
{
	struct file_table copies[2];
	int errs[2];
	u32 best;

	for (u32 i = 0; i < 2; i++) {
		file_table_init(&copies[i]);
		errs[i] = read_copy(fs, i, &copies[i]);
	}
	if (errs[0] == -EUCLEAN && errs[1] == -EUCLEAN)
		return fail(error, -EUCLEAN,
			    "both copies of the file table of %s are damaged",
			    table_dev(fs)->name);
	if (errs[0] && errs[1]) {
		const int err = errs[errs[0] == -EUCLEAN];

		return fail(error, err, "cannot read the file table of %s: %s",
			    table_dev(fs)->name, strerror(-err));
	}
	best = errs[0] || copies[1].generation > copies[0].generation;
	fs->first_copy = !best;
	fs->degraded = errs[!best];
	fs->table.generation = copies[best].generation;
	fs->table.region = copies[best].region;
	list_take(&fs->table.files, &copies[best].files);
	file_table_destroy(&copies[!best]);
	return 0;
}

int fs_open(struct dev *dev, const struct super *super, bool read_only,
	    struct fs **out, struct error *error)
{
	struct fs *const fs = fs_new(dev, super);
	int err = load_table(fs, error);

	if (read_only)
		fs_fail(fs, -EROFS);
	else if (!err)
		err = start_writing(fs, error);
	if (err)
		fs_close(fs);
	else
		*out = fs;
	return err;
}

int fs_add_chunks(struct fs *fs, const struct runs *runs)
{
	struct region *const region = &fs->table.region;
	u32 before;
	bool valid;

	pthread_mutex_lock(&fs->lock);
	before = region->count;
	for (size_t i = 0; i < runs->count; i++)
		region_add(region, runs->items[i].addr * BLOCK_BYTES,
			   runs->items[i].count / UNIT_BLOCKS);
	/* The store may have grown since the superblock was copied. */
	valid = region_fits(region, &fs->super, fs->dev->size);
	if (valid)
		fs->dirty = true;
	else
		region_truncate(region, before);
	pthread_mutex_unlock(&fs->lock);
	return valid ? fs_sync(fs) : -EINVAL;
}

void fs_for_each_chunk(struct fs *fs,
		       void (*visit)(void *arg, u64 offset, u64 len), void *arg)
{
	pthread_mutex_lock(&fs->lock);
	for (u32 i = 0; i < fs->table.region.count; i++)
		if (place_at(fs->table.region.chunks[i].offset) == PLACE_MAIN)
			visit(arg, fs->table.region.chunks[i].offset,
			      fs->table.region.chunks[i].units * UNIT_BYTES);
	pthread_mutex_unlock(&fs->lock);
}

bool fs_table_crowded(struct fs *fs)
{
	size_t bytes;

	pthread_mutex_lock(&fs->lock);
	bytes = file_table_bytes(&fs->table);
	pthread_mutex_unlock(&fs->lock);
	return bytes > fs->super.table_size / 3;
}

void fs_list(struct fs *fs,
	     void (*visit)(void *arg, const char *name, u64 size), void *arg)
{
	const struct fs_file *file;

	pthread_mutex_lock(&fs->lock);
	list_for_each_entry(file, &fs->table.files, link)
		visit(arg, file->name, file->size);
	pthread_mutex_unlock(&fs->lock);
}

int fs_size(struct fs *fs, const char *name, u64 *size)
{
	const struct fs_file *file;

	pthread_mutex_lock(&fs->lock);
	file = file_table_find(&fs->table, name);
	if (file)
		*size = file->size;
	pthread_mutex_unlock(&fs->lock);
	return file ? 0 : -ENOENT;
}

static int unlist(struct fs *fs, const char *name)
{
	struct fs_file *const file = file_table_find(&fs->table, name);

	if (!file)
		return -ENOENT;
	list_del(&file->link);
	list_add_tail(&fs->removed, &file->link);
	fs->dirty = true;
	return 0;
}

int fs_remove(struct fs *fs, const char *name)
{
	int err = fs->error;

	if (err)
		return err;
	pthread_mutex_lock(&fs->lock);
	err = unlist(fs, name);
	pthread_mutex_unlock(&fs->lock);
	return err;
}

static int may_name(const struct fs *fs, const char *name)
{
	return name[0] && strlen(name) < FILE_NAME_BYTES ? fs->error : -EINVAL;
}

int fs_rename(struct fs *fs, const char *from, const char *to)
{
	const int err = may_name(fs, to);
	struct fs_file *file;

	if (err)
		return err;
	pthread_mutex_lock(&fs->lock);
	file = file_table_find(&fs->table, from);
	if (file && strcmp(from, to) != 0) {
		unlist(fs, to);
		memset(file->name, 0, sizeof(file->name));
		memcpy(file->name, to, strlen(to));
		fs->dirty = true;
	}
	pthread_mutex_unlock(&fs->lock);
	return file ? 0 : -ENOENT;
}

/* Every opening for writing raises the generation, so the input is unique. */
static u32 new_seed(struct fs *fs)
{
	const __le64 count[] = { cpu_to_le64(fs->table.generation),
				 cpu_to_le64(fs->created++) };

	return crc32c(crc32c(~0U, fs->super.uuid, sizeof(fs->super.uuid)),
		      count, sizeof(count));
}

int fs_file_create(struct fs *fs, const char *name, struct fs_file **out)
{
	const int err = may_name(fs, name);

	if (err)
		return err;
	pthread_mutex_lock(&fs->lock);
	unlist(fs, name);
	*out = file_table_add(&fs->table, name);
	(*out)->seed = new_seed(fs);
	(*out)->refs++;
	fs->dirty = true;
	pthread_mutex_unlock(&fs->lock);
	return 0;
}

int fs_file_open(struct fs *fs, const char *name, struct fs_file **out)
{
	pthread_mutex_lock(&fs->lock);
	*out = file_table_find(&fs->table, name);
	if (*out)
		(*out)->refs++;
	pthread_mutex_unlock(&fs->lock);
	return *out ? 0 : -ENOENT;
}

void fs_file_hold(struct fs *fs, struct fs_file *file)
{
	pthread_mutex_lock(&fs->lock);
	file->refs++;
	pthread_mutex_unlock(&fs->lock);
}

void fs_file_close(struct fs *fs, struct fs_file *file)
{
	pthread_mutex_lock(&fs->lock);
	file_unref(&fs->table, file);
	pthread_mutex_unlock(&fs->lock);
}
