/* SPDX-License-Identifier: GPL-2.0 */
/* Which chunks of an image are filled, in memory and in its notes. */
#ifndef MIGRATION_CHUNKS_H
#define MIGRATION_CHUNKS_H

#include "image/change.h"

struct chunks {
	u32 shift; /* log2 of a chunk's bytes */
	u64 count;
	u64 missing;
	u8 *bits;
};

/* As the notes of @image have it. Release @chunks->bits with free(). */
void chunks_load(struct chunks *chunks, const struct image *image);
struct chunks chunks_copy(const struct chunks *chunks);

bool chunk_is_filled(const struct chunks *chunks, u64 chunk);
/* The first chunk after @chunk that differs from it, or else @end. */
u64 chunks_run_end(const struct chunks *chunks, u64 chunk, u64 end);
void chunks_mark(struct chunks *chunks, u64 first, u64 end);

/* Adds to @txn the notes in which @chunks differ from those @saved. */
void chunks_put(const struct chunks *chunks, const struct chunks *saved,
		struct change *change, struct txn *txn);

#endif
