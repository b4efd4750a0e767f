// SPDX-License-Identifier: GPL-2.0
#include "store/kv/region.h"

#include <stdlib.h>
#include <string.h>

void region_destroy(struct region *region)
{
	free(region->chunks);
}

static struct region_usage *usage_of(struct region *region, u32 chunk)
{
	return &region->at[place_at(region->chunks[chunk].offset)];
}

void region_add(struct region *region, u64 offset, u64 units)
{
	for (u64 done = 0; done < units; done += CHUNK_UNITS) {
		const u32 count = MIN(units - done, CHUNK_UNITS);

		/* The array doubles whenever the count is a power of two. */
		if (!(region->count & (region->count - 1)))
			region->chunks = xreallocarray(region->chunks,
						       2 * region->count + 1,
						       sizeof(*region->chunks));
		region->chunks[region->count++] = (struct region_chunk){
			.offset = offset + done * UNIT_BYTES,
			.units = count,
			.free = count,
		};
	}
	region->at[place_at(offset)].total += units * UNIT_BYTES;
}

void region_truncate(struct region *region, u32 count)
{
	for (u32 i = count; i < region->count; i++)
		usage_of(region, i)->total -=
			region->chunks[i].units * UNIT_BYTES;
	region->count = count;
}

static int by_offset(const void *a, const void *b)
{
	const struct region_chunk *const x = a, *const y = b;

	return (x->offset > y->offset) - (x->offset < y->offset);
}

static bool on_its_device(const struct region_chunk *chunk,
			  const struct super *super, u64 size)
{
	const enum place place = place_at(chunk->offset);
	const u64 start = chunk->offset - offset_at(place, 0);

	return start >= super->data_offset &&
	       start + chunk->units * UNIT_BYTES <=
		       (place == PLACE_MAIN ? size : super->sides[place].size);
}

bool region_fits(const struct region *region, const struct super *super,
		 u64 size)
{
	const size_t each = sizeof(*region->chunks);
	struct region_chunk *const sorted =
		xreallocarray(NULL, region->count, each);
	u64 start = 0;
	u32 i;

	memcpy(sorted, region->chunks, region->count * each);
	qsort(sorted, region->count, each, by_offset);
	for (i = 0; i < region->count && sorted[i].offset >= start &&
		    on_its_device(&sorted[i], super, size);
	     i++)
		start = sorted[i].offset + sorted[i].units * UNIT_BYTES;
	free(sorted);
	return i == region->count;
}

/* How many units are free from @first on, counting no further than @most. */
static u32 free_from(const struct region_chunk *chunk, u32 first, u32 most)
{
	u32 count = 0;

	while (count < most && first + count < chunk->units &&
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
	if (run.count)
		usage_of(region, run.chunk)->used += run.count * UNIT_BYTES;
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
struct unit_run region_take(struct region *region, enum place place, u32 want)
{
	struct unit_run best = { 0 };

	want = MIN(want, CHUNK_UNITS);
	for (u32 i = 0; i < region->count && best.count < want; i++) {
		const struct region_chunk *const chunk = &region->chunks[i];

		if (chunk->free <= best.count ||
		    place_at(chunk->offset) != place)
			continue;
		for (u32 at = 0; at < chunk->units && best.count < want; at++) {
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
	usage_of(region, run.chunk)->used -= run.count * UNIT_BYTES;
}
