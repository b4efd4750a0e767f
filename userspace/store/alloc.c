// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mempool.h"
#include "store/alloc.h"
#include "store/page.h"

enum {
	CLASS_EMPTY,
	CLASS_SPARSE, /* nearly empty: as good as fresh for small writes */
	CLASS_PARTIAL, /* the first of eight, by how full they are */
	CLASS_FULL = ALLOC_CLASSES,
};

#define SPARSE_BLOCKS (SEGMENT_BLOCKS / 16)

static u32 class_of(u32 used)
{
	if (used == SEGMENT_BLOCKS)
		return CLASS_FULL;
	if (used <= SPARSE_BLOCKS)
		return used ? CLASS_SPARSE : CLASS_EMPTY;
	return CLASS_PARTIAL + used / (SEGMENT_BLOCKS / 8);
}

static void join_class(struct alloc *alloc, u32 class, u64 segment)
{
	struct alloc_class *to = &alloc->classes[class];

	if (class == CLASS_FULL)
		return;
	to->members[segment / 64] |= 1ULL << segment % 64;
	to->count++;
	to->first_word = MIN(to->first_word, segment / 64);
}

static void leave_class(struct alloc *alloc, u32 class, u64 segment)
{
	struct alloc_class *from = &alloc->classes[class];

	if (class == CLASS_FULL)
		return;
	from->members[segment / 64] &= ~(1ULL << segment % 64);
	from->count--;
}

static u64 first_member(struct alloc_class *class)
{
	while (!class->members[class->first_word])
		class->first_word++;
	return class->first_word * 64 +
	       __builtin_ctzll(class->members[class->first_word]);
}

static void mark_seen(struct alloc *alloc, u64 segment)
{
	for (; alloc->fresh <= segment; alloc->fresh++)
		join_class(alloc, class_of(alloc->used[alloc->fresh]),
			   alloc->fresh);
}

/* Takes or frees the blocks in @bits, which must all change. */
static int flip_word(struct alloc *alloc, u64 word, u64 bits, bool take)
{
	const u64 segment = word * 64 / SEGMENT_BLOCKS;
	const int change = __builtin_popcountll(bits) * (take ? 1 : -1);
	u32 before, after;

	if (word >= alloc->blocks / 64 ||
	    (alloc->bits[word] & bits) != (take ? 0 : bits))
		return -EUCLEAN;
	alloc->bits[word] ^= bits;
	alloc->free -= change;
	before = class_of(alloc->used[segment]);
	alloc->used[segment] += change;
	after = class_of(alloc->used[segment]);
	if (before != after && segment < alloc->fresh) {
		leave_class(alloc, before, segment);
		join_class(alloc, after, segment);
	}
	return 0;
}

static int flip_run(struct alloc *alloc, struct run run, bool take)
{
	int err = 0;

	while (run.count && !err) {
		const u64 count = MIN(run.count, 64 - run.addr % 64);

		err = flip_word(alloc, run.addr / 64,
				bit_range(run.addr % 64, count), take);
		run.addr += count;
		run.count -= count;
	}
	return err;
}

int alloc_set_aside(struct alloc *alloc, struct run run)
{
	return flip_run(alloc, run, true);
}

int alloc_release(struct alloc *alloc, struct run run)
{
	return flip_run(alloc, run, false);
}

int alloc_claim(struct alloc *alloc, struct run run)
{
	const int err = flip_run(alloc, run, true);

	if (!err)
		mark_seen(alloc, (run.addr + run.count - 1) / SEGMENT_BLOCKS);
	return err;
}

int alloc_claim_word(struct alloc *alloc, u64 addr, u64 bits)
{
	const int err = flip_word(alloc, addr / 64, bits, true);

	if (!err)
		mark_seen(alloc, addr / SEGMENT_BLOCKS);
	return err;
}

static u64 pick_segment(struct alloc *alloc, u64 wanted)
{
	struct alloc_class *class = alloc->classes;

	if (class[CLASS_EMPTY].count)
		return first_member(&class[CLASS_EMPTY]);
	if (class[CLASS_SPARSE].count && wanted < LARGE_WRITE)
		return first_member(&class[CLASS_SPARSE]);
	while (alloc->fresh < alloc->blocks / SEGMENT_BLOCKS) {
		const u64 segment = alloc->fresh;

		mark_seen(alloc, segment);
		if (alloc->used[segment] < SEGMENT_BLOCKS)
			return segment;
	}
	while (!class->count)
		class ++;
	return first_member(class);
}

/* The first bit in [@at, @end) that is @set, or is not; else @end. */
static u64 find_bit(const u64 *bits, u64 at, u64 end, bool set)
{
	while (at < end) {
		const u64 found =
			(set ? bits[at / 64] : ~bits[at / 64]) >> at % 64;

		if (found)
			return MIN(at + __builtin_ctzll(found), end);
		at = ROUND_DOWN(at, 64) + 64;
	}
	return end;
}

struct run alloc_take(struct alloc *alloc, u64 most)
{
	struct run run;

	assert(alloc->free && most);
	run.addr = find_bit(alloc->bits, alloc->next, alloc->end, false);
	if (run.addr == alloc->end) {
		const u64 start = pick_segment(alloc, most) * SEGMENT_BLOCKS;

		alloc->end = start + SEGMENT_BLOCKS;
		run.addr = find_bit(alloc->bits, start, alloc->end, false);
	}
	alloc->next = find_bit(alloc->bits, run.addr,
			       MIN(run.addr + most, alloc->end), true);
	run.count = alloc->next - run.addr;
	flip_run(alloc, run, true);
	return run;
}

bool alloc_is_roomy(const struct alloc *alloc)
{
	return alloc->classes[CLASS_EMPTY].count ||
	       alloc->classes[CLASS_SPARSE].count ||
	       alloc->fresh < alloc->blocks / SEGMENT_BLOCKS;
}

/* The block after the last free one in [@start, @end); else @start. */
static u64 find_free_end(const struct alloc *alloc, u64 start, u64 end)
{
	while (end > start) {
		const u64 found = ~alloc->bits[(end - 1) / 64] << -end % 64;

		if (found)
			return MAX(end - __builtin_clzll(found), start);
		end = ROUND_DOWN(end - 1, 64);
	}
	return start;
}

static bool is_free(const struct alloc *alloc, u64 addr)
{
	return !(alloc->bits[addr / 64] >> addr % 64 & 1);
}

struct run alloc_take_near(struct alloc *alloc, u64 addr, u64 reach, u64 most)
{
	const u64 low = addr - MIN(addr, reach);
	const u64 below = find_free_end(alloc, low, addr);
	struct run run =
		alloc_find_next(alloc, addr, MIN(addr + reach, alloc->blocks));

	if (below > low && (!run.count || addr - below < run.addr - addr)) {
		run = (struct run){ below - 1, 1 };
		while (run.count < most && run.addr &&
		       is_free(alloc, run.addr - 1))
			run = (struct run){ run.addr - 1, run.count + 1 };
	}
	run.count = MIN(run.count, most);
	if (run.count)
		alloc_claim(alloc, run);
	return run;
}

static u64 pick_beyond(struct alloc *alloc, struct run spared)
{
	const u64 first = spared.addr / SEGMENT_BLOCKS;
	const u64 end = first + spared.count / SEGMENT_BLOCKS;
	const u64 all = alloc->blocks / SEGMENT_BLOCKS;

	for (u32 i = CLASS_PARTIAL; i < ALLOC_CLASSES && !alloc_is_roomy(alloc);
	     i++) {
		struct alloc_class *class = &alloc->classes[i];
		u64 segment = class->count ? first_member(class) : all;

		if (segment >= first && segment < end)
			segment = find_bit(class->members, end, all, true);
		if (segment < all)
			return segment;
	}
	return pick_segment(alloc, LARGE_WRITE);
}

u64 alloc_take_segment(struct alloc *alloc, struct run spared,
		       struct runs *runs)
{
	const u64 start = pick_beyond(alloc, spared) * SEGMENT_BLOCKS;
	const u64 before = alloc->free;

	for (;;) {
		const struct run run =
			alloc_find_next(alloc, start, start + SEGMENT_BLOCKS);

		if (!run.count)
			return before - alloc->free;
		flip_run(alloc, run, true);
		runs_add(runs, run.addr, run.count);
	}
}

struct run alloc_find_next(const struct alloc *alloc, u64 addr, u64 end)
{
	const u64 start = find_bit(alloc->bits, addr, end, false);

	return (struct run){ start,
			     find_bit(alloc->bits, start, end, true) - start };
}

struct run alloc_find_last(const struct alloc *alloc, u64 end, u64 least,
			   u64 most)
{
	while (end >= least) {
		const u64 segment = (end - 1) / SEGMENT_BLOCKS;
		u64 start = end - least;
		u64 used;

		if (alloc->used[segment] == SEGMENT_BLOCKS) {
			end = segment * SEGMENT_BLOCKS;
			continue;
		}
		used = find_bit(alloc->bits, start, end, true);
		if (used < end) {
			end = used;
			continue;
		}
		while (start && end - start < most && is_free(alloc, start - 1))
			start--;
		return (struct run){ start, end - start };
	}
	return (struct run){ 0 };
}

/* With 0 @blocks, it frees them. */
static void size_tables(struct alloc *alloc, u64 blocks)
{
	const u64 segments = blocks / SEGMENT_BLOCKS;

	alloc->bits = mempool_remap(MEMPOOL_allocator, alloc->bits, blocks / 8);
	alloc->used = mempool_remap(MEMPOOL_allocator, alloc->used,
				    segments * sizeof(u16));
	for (u32 i = 0; i < ALLOC_CLASSES; i++)
		alloc->classes[i].members = mempool_remap(
			MEMPOOL_allocator, alloc->classes[i].members,
			ROUND_UP(segments, 64) / 8);
}

void alloc_grow(struct alloc *alloc, u64 blocks)
{
	size_tables(alloc, blocks);
	alloc->free += blocks - alloc->blocks;
	alloc->blocks = blocks;
}

void alloc_destroy(struct alloc *alloc)
{
	size_tables(alloc, 0);
}
