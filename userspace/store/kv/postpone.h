/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes the reads of one lookup wait for the device together. RocksDB overlaps
 * only those of one file, and scattered keys seldom share one. So its small
 * reads of data blocks are noted and refused, which fails just the keys that
 * need them. All are then fetched at once, and those keys are asked for again.
 *
 * A struct belongs to the thread that began it.
 */
#ifndef STORE_KV_POSTPONE_H
#define STORE_KV_POSTPONE_H

#include "store/kv/files.h"

#define POSTPONED_MAX 128

struct postponed {
	struct fs *fs;
	struct postponed *outer; /* a simulated wait may run other lookups */
	bool refusing; /* the caller sets it; if not, what is lacking is read */
	size_t count, fetched;
	struct fs_read reads[POSTPONED_MAX];
};

void postponed_begin(struct postponed *postponed, struct fs *fs);
/* Reads what was refused since the last call. Gives whether there was any. */
bool postponed_fetch(struct postponed *postponed);
void postponed_end(struct postponed *postponed);

/* As fs_read_many(), but may give -EAGAIN while this thread is refusing. */
void read_or_postpone(struct fs *fs, struct fs_read *reads, size_t count);

#endif
