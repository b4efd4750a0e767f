/* SPDX-License-Identifier: GPL-2.0 */
/* Which entry of a journal has the newest bytes of each part of the image. */
#ifndef CACHE_OVERLAY_H
#define CACHE_OVERLAY_H

#include "cache/journal.h"

/* With its node of the tree. An entry adds at most two pieces. */
#define PIECE_MEMORY 80

/* Starts zeroed. */
struct overlay {
	void *root;
};

/* Sets entry->after to the end of the newest entry that it overlaps, or 0. */
void overlay_add(struct overlay *overlay, struct journal_entry *entry);
/* Takes out what still shows of @entry. */
void overlay_remove(struct overlay *overlay, struct journal_entry *entry);

/*
 * The entry that has the byte at @at, or NULL. Cuts *@length to what is alike.
 */
const struct journal_entry *overlay_find(const struct overlay *overlay, u64 at,
					 u64 *length);

#endif
