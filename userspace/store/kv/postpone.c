// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "store/kv/postpone.h"

/* Longer reads serve so many keys that asking again costs more than a wait. */
#define SMALL_BYTES (6 * BLOCK_BYTES)

static __thread struct postponed *current;

void postponed_begin(struct postponed *postponed, struct fs *fs)
{
	postponed->outer = current;
	postponed->fs = fs;
	postponed->refusing = false;
	postponed->count = postponed->fetched = 0;
	current = postponed;
}

bool postponed_fetch(struct postponed *postponed)
{
	const size_t first = postponed->fetched;

	fs_read_many(postponed->fs, postponed->reads + first,
		     postponed->count - first);
	postponed->fetched = postponed->count;
	return postponed->count > first;
}

void postponed_end(struct postponed *postponed)
{
	for (size_t i = 0; i < postponed->count; i++) {
		fs_file_close(postponed->fs, postponed->reads[i].file);
		free(postponed->reads[i].buf);
	}
	current = postponed->outer;
}

/* The one of the first @count that has all of @read. */
static const struct fs_read *find(const struct fs_read *read, size_t count)
{
	for (const struct fs_read *kept = current->reads;
	     kept < current->reads + count; kept++)
		if (kept->file == read->file && kept->offset <= read->offset &&
		    read->offset + read->len <= kept->offset + kept->len)
			return kept;
	return NULL;
}

/* A read that failed has had its tries, and fails again at once. */
static bool recall(struct fs_read *read)
{
	const struct fs_read *kept = find(read, current->fetched);

	read->err = kept ? kept->err : -EAGAIN;
	if (!read->err)
		memcpy(read->buf,
		       (const u8 *)kept->buf + (read->offset - kept->offset),
		       read->len);
	return kept;
}

/* Holds the file, which a compaction may remove before the next try. */
static void note(const struct fs_read *read)
{
	if (find(read, current->count))
		return;
	fs_file_hold(current->fs, read->file);
	current->reads[current->count++] =
		(struct fs_read){ .file = read->file,
				  .offset = read->offset,
				  .buf = xreallocarray(NULL, 1, read->len),
				  .len = read->len };
}

void read_or_postpone(struct fs *fs, struct fs_read *reads, size_t count)
{
	size_t lacking = 0, bytes = 0;

	if (!current) {
		fs_read_many(fs, reads, count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (!recall(&reads[i])) {
			lacking++;
			bytes += reads[i].len;
		}
	}
	if (!lacking)
		return;
	if (!current->refusing || bytes > SMALL_BYTES ||
	    current->count + lacking > POSTPONED_MAX) {
		fs_read_many(fs, reads, count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		note(&reads[i]);
}
