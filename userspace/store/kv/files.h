/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Append-only files in one flat directory, as RocksDB needs them. Calls block
 * and may come from any thread. They return 0 or a negative errno.
 *
 * A change of names becomes durable with the next sync of any kind, together
 * with all before it. A read returns synced bytes that match their checksum, or
 * fails: with -EUCLEAN if they are damaged.
 */
#ifndef STORE_KV_FILES_H
#define STORE_KV_FILES_H

#include "base/base.h"

struct fs;
struct fs_file;
struct fs_writer;

/* @visit must not call back into @fs. */
void fs_list(struct fs *fs,
	     void (*visit)(void *arg, const char *name, u64 size), void *arg);
int fs_size(struct fs *fs, const char *name, u64 *size);
int fs_remove(struct fs *fs, const char *name);
int fs_rename(struct fs *fs, const char *from, const char *to);
int fs_sync(struct fs *fs);

/* A file that is open can be read even after it is removed. */
int fs_file_open(struct fs *fs, const char *name, struct fs_file **out);
/* Opens it once more. */
void fs_file_hold(struct fs *fs, struct fs_file *file);
void fs_file_close(struct fs *fs, struct fs_file *file);
/* Lowers @len if the file ends sooner. */
int fs_file_read(struct fs *fs, struct fs_file *file, u64 offset, void *buf,
		 size_t *len);

struct fs_read {
	struct fs_file *file;
	u64 offset;
	void *buf;
	size_t len;
	int err;
};

/* The same for each of @reads, which wait for the device together. */
void fs_read_many(struct fs *fs, struct fs_read *reads, size_t count);

/* A WAL or the MANIFEST cannot be read: stops all writing. */
void fs_lose_history(struct fs *fs);

/* Makes an empty file, in place of any of that name. One thread at a time. */
int fs_writer_open(struct fs *fs, const char *name, struct fs_writer **out);
int fs_writer_append(struct fs_writer *writer, const void *data, size_t len);
int fs_writer_sync(struct fs_writer *writer);
/* Drops what was not synced. */
void fs_writer_close(struct fs_writer *writer);

#endif
