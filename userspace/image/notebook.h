/* SPDX-License-Identifier: GPL-2.0 */
/* All of a catalog's notes in memory, and their stored form. */
#ifndef IMAGE_NOTEBOOK_H
#define IMAGE_NOTEBOOK_H

#include "image/note.h"

/* The first byte of a note's key in the store. */
#define RECORD_NOTE 'N'

struct kept_note {
	struct note note; /* with no value, it asks for a removal */
	struct list link; /* until its change is committed */
	struct slice stored_key;
	char bytes[];
};

/* Starts zeroed. */
struct notebook {
	struct kept_note **items; /* in the order of their stored keys */
	size_t count;
	u64 bytes; /* of memory */
};

/* One allocation, to free() or to give to notebook_apply(). */
struct kept_note *note_new(struct shelf shelf, const char *key,
			   const char *value);
u64 note_bytes(const struct kept_note *kept);

/* Adds, replaces or removes a note, and takes @kept. */
void notebook_apply(struct notebook *book, struct kept_note *kept);
/* Adds a record of the store. */
int notebook_load(struct notebook *book, struct slice key, struct slice value,
		  struct error *error);
void notebook_free(struct notebook *book);

#endif
