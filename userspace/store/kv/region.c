// SPDX-License-Identifier: GPL-2.0
#include "store/kv/region.h"

#include <stdlib.h>

void region_destroy(struct region *region)
{
	free(region->chunks);
}

void region_add(struct region *region, u64 offset)
{
	region->chunks = xreallocarray(region->chunks, region->count + 1,
				       sizeof(*region->chunks));
	region->chunks[region->count++] = (struct region_chunk){
		.offset = offset,
		.free = CHUNK_UNITS,
	};
}

bool region_has(const struct region *region, u64 offset)
{
	for (u32 i = 0; i < region->count; i++)
		if (region->chunks[i].offset == offset)
			return true;
	return false;
}

/* How many units are free from @first on, counting no further than @most. */
static u32 free_from(const struct region_chunk *chunk, u32 first, u32 most)
{
	u32 count = 0;

	while (count < most && first + count < CHUNK_UNITS &&
	       isclr(chunk->taken, first + count))
		count++;
	return count;
}

static void mark_taken(struct region *region, struct unit_run run)
{
	for (u32 i = 0; i < run.count; i++) {
		setbit(region->chunks[run.chunk].taken, run.first + i);
		region->chunks[run.chunk].free--;
	}
	region->used += run.count * UNIT_BYTES;
}

bool region_claim(struct region *region, struct unit_run run)
{
	if (run.chunk >= region->count || !run.count)
		return false;
	if (free_from(&region->chunks[run.chunk], run.first, run.count) !=
	    run.count)
		return false;
	mark_taken(region, run);
	return true;
}

/* The first run that is long enough, or else the longest. */
struct unit_run region_take(struct region *region, u32 want)
{
	struct unit_run best = { 0 };

	want = MIN(want, CHUNK_UNITS);
	for (u32 i = 0; i < region->count && best.count < want; i++) {
		const struct region_chunk *const chunk = &region->chunks[i];

		if (chunk->free <= best.count)
			continue;
		for (u32 at = 0; at < CHUNK_UNITS && best.count < want; at++) {
			const u32 count = free_from(chunk, at, want);

			if (count > best.count)
				best = (struct unit_run){ i, at, count };
			at += count;
		}
	}
	mark_taken(region, best);
	return best;
}

u32 region_extend(struct region *region, struct unit_run *run, u32 want)
{
	struct unit_run more = { run->chunk, run->first + run->count, 0 };

	more.count = free_from(&region->chunks[run->chunk], more.first, want);
	mark_taken(region, more);
	run->count += more.count;
	return more.count;
}

void region_release(struct region *region, struct unit_run run)
{
	struct region_chunk *const chunk = &region->chunks[run.chunk];

	for (u32 i = 0; i < run.count; i++)
		clrbit(chunk->taken, run.first + i);
	chunk->free += run.count;
	region->used -= run.count * UNIT_BYTES;
}
