/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The chunks that hold RocksDB's files, and which of their units are taken.
 * A region starts zeroed. The caller locks.
 */
#ifndef STORE_KV_REGION_H
#define STORE_KV_REGION_H

#include "store/super.h"

#define CHUNK_UNITS (CHUNK_BYTES / UNIT_BYTES)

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

struct region {
	struct region_chunk *chunks;
	u32 count;
	u64 total, used; /* bytes */
};

void region_destroy(struct region *region);

/* Adds @units from @offset on, as few chunks as hold them. */
void region_add(struct region *region, u64 offset, u64 units);
/* Takes back the chunks after the first @count, which must be unused. */
void region_truncate(struct region *region, u32 count);
/* Whether the chunks lie apart, and within the bytes [@start, @end). */
bool region_fits(const struct region *region, u64 start, u64 end);

/* Takes exactly @run. Fails if any of it is taken or does not exist. */
bool region_claim(struct region *region, struct unit_run run);
/* Takes up to @want units. The count is 0 only if no unit is free. */
struct unit_run region_take(struct region *region, u32 want);
/* Lengthens @run by up to @want units, and says by how many. */
u32 region_extend(struct region *region, struct unit_run *run, u32 want);
void region_release(struct region *region, struct unit_run run);

#endif
