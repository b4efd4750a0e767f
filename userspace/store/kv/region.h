/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The chunks that hold RocksDB's files, and which of their units are taken.
 * A region starts zeroed. The caller locks.
 */
#ifndef STORE_KV_REGION_H
#define STORE_KV_REGION_H

#include "store/super.h"

#define CHUNK_UNITS (CHUNK_BYTES / UNIT_BYTES)

/* A chunk's offset also says which device it is on. */
static inline u64 offset_at(enum place place, u64 offset)
{
	return place * STORE_MAX_SIZE + offset;
}

static inline enum place place_at(u64 offset)
{
	return offset / STORE_MAX_SIZE;
}

/* Adjacent units of one chunk. */
struct unit_run {
	u32 chunk; /* an index into the region's chunks */
	u16 first;
	u16 count;
};

struct region_chunk {
	u64 offset;
	u32 units;
	u32 free;
	u8 taken[CHUNK_UNITS / NBBY];
};

struct region_usage {
	u64 total, used; /* bytes */
};

struct region {
	struct region_chunk *chunks;
	u32 count;
	struct region_usage at[PLACES];
};

void region_destroy(struct region *region);

/* Adds @units from @offset on, as few chunks as hold them. */
void region_add(struct region *region, u64 offset, u64 units);
/* Takes back the chunks after the first @count, which must be unused. */
void region_truncate(struct region *region, u32 count);
/* Whether the chunks lie apart and on their devices, the main one of @size. */
bool region_fits(const struct region *region, const struct super *super,
		 u64 size);

/* Takes exactly @run. Fails if any of it is taken or does not exist. */
bool region_claim(struct region *region, struct unit_run run);
/* Takes up to @want units. The count is 0 only if @place has none free. */
struct unit_run region_take(struct region *region, enum place place, u32 want);
/* Lengthens @run by up to @want units, and says by how many. */
u32 region_extend(struct region *region, struct unit_run *run, u32 want);
void region_release(struct region *region, struct unit_run run);

#endif
