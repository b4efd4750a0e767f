/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The file system behind files.h. All that it assumes of the device is that a
 * write leaves each 512-byte sector old or new.
 *
 * F1 A table is written only after barriers that follow all the data it lists,
 *    on each device that holds any.
 * F2 A sync puts the same table in both copies, with a barrier after each. So a
 *    power cut tears at most one, and damage to one loses nothing.
 * F3 Units are reused only when neither copy lists them and no reader has them.
 * F4 A block that holds synced bytes is rewritten only with those same bytes.
 *    Their checksum is in the table until the block is full, so a torn rewrite
 *    harms neither.
 * F5 After a failed write or barrier nothing more is written.
 */
#ifndef STORE_KV_FS_H
#define STORE_KV_FS_H

#include <pthread.h>

#include "store/kv/files.h"
#include "store/kv/stats.h"
#include "store/kv/table.h"
#include "store/runs.h"

struct fs {
	struct dev *dev; /* the main one */
	struct super super;
	bool draft; /* see fs_draft() */
	_Atomic u32 written; /* a bit for each place that needs a barrier */
	bool degraded; /* one copy of the table was invalid at open */
	_Atomic int error; /* why nothing more is written */
	_Atomic bool history_lost; /* see fs_lose_history() */
	_Atomic u64 bytes_read, bytes_written; /* of files */

	pthread_mutex_t sync_lock; /* taken before @lock */
	u32 first_copy; /* the one that may be written while the other stands */

	pthread_mutex_t lock; /* never held across I/O */
	struct file_table table;
	struct list removed; /* files that a copy may still list */
	u32 created;
	bool dirty;
};

/* Of the places that may hold any file. */
struct fs_usage {
	u64 total;
	u64 used;
	u32 chunks;
};

/* Starts an empty table with @chunks adjacent chunks from @offset. */
int fs_create(struct dev *dev, const struct super *super, u64 offset,
	      u32 chunks, struct fs **out, struct error *error);
int fs_open(struct dev *dev, const struct super *super, bool read_only,
	    struct fs **out, struct error *error);
/*
 * An empty successor to @fs, for a superblock that is not yet in force. Its
 * syncs write only the table's first copy, which leaves the other to @fs.
 */
struct fs *fs_draft(const struct fs *fs, const struct super *next);
/* No file may be open. */
void fs_close(struct fs *fs);

int fs_add_chunks(struct fs *fs, const struct runs *runs);
/* Those on the main device. @visit must not call back into @fs. */
void fs_for_each_chunk(struct fs *fs,
		       void (*visit)(void *arg, u64 offset, u64 len),
		       void *arg);

static inline struct dev *fs_dev(const struct fs *fs, enum place place)
{
	return place == PLACE_MAIN ? fs->dev : fs->super.sides[place].dev;
}

enum place fs_best_place(const struct fs *fs, const struct fs_file *file);
/* As region_take(), at the best place or a slower one. Needs @fs->lock. */
struct unit_run fs_take_units(struct fs *fs, const struct fs_file *file,
			      u32 want, bool may_spill);

/* These do not wait for I/O. */
struct fs_usage fs_usage(struct fs *fs);
void fs_places(struct fs *fs, struct kv_place *places);
/* Whether the table needs the rest of its room for compactions. */
bool fs_table_crowded(struct fs *fs);

/* Keeps F5 if @err is an error. Returns the first error, or 0. */
int fs_fail(struct fs *fs, int err);
/* Makes an empty file and opens it. */
int fs_file_create(struct fs *fs, const char *name, struct fs_file **out);

#endif
