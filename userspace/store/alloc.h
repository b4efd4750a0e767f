/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which of the device's blocks are free: one bit each, in memory.
 *
 * Blocks are handed out in order from one segment at a time, so a batch's
 * blocks are adjacent. Empty segments that were used before come first, since
 * the first write to a fallocated extent makes the next barrier dearer. Then
 * come fresh ones, and only then the gaps in partly filled ones.
 */
#ifndef STORE_ALLOC_H
#define STORE_ALLOC_H

#include "store/runs.h"

#define SEGMENT_BLOCKS 256ULL
#define ALLOC_CLASSES 10
/* Writes of this many blocks are worth the emptiest segment that there is. */
#define LARGE_WRITE 32

/* The segments before alloc->fresh that are about equally full. */
struct alloc_class {
	u64 *members; /* one bit for each segment */
	u64 count;
	u64 first_word; /* no member lies in an earlier word */
};

struct alloc {
	u64 blocks;
	u64 free;
	u64 *bits;
	u16 *used; /* for each segment */
	struct alloc_class classes[ALLOC_CLASSES];
	u64 fresh; /* no segment from here on has held data */
	u64 next, end; /* what is left of the segment in use */
};

/*
 * Adds free blocks up to @blocks, a multiple of SEGMENT_BLOCKS. Start zeroed.
 */
void alloc_grow(struct alloc *alloc, u64 blocks);
void alloc_destroy(struct alloc *alloc);

/* Takes from 1 to @most adjacent blocks. At least one must be free. */
struct run alloc_take(struct alloc *alloc, u64 most);

/* Whether a segment is left that is empty, or nearly so. */
bool alloc_is_roomy(const struct alloc *alloc);

/* As alloc_take(), within @reach of @addr. The count is 0 if none is free. */
struct run alloc_take_near(struct alloc *alloc, u64 addr, u64 reach, u64 most);

/*
 * Adds to @runs all that is free in the emptiest segment, and gives how many.
 * It fills gaps in the whole segments of @spared only if there are no others.
 */
u64 alloc_take_segment(struct alloc *alloc, struct run spared,
		       struct runs *runs);

/* The first free run in [@addr, @end). The count is 0 if there is none. */
struct run alloc_find_next(const struct alloc *alloc, u64 addr, u64 end);

/*
 * Finds the last free run before @end that has at least @least blocks, and
 * gives its last @most. The count is 0 if there is none.
 */
struct run alloc_find_last(const struct alloc *alloc, u64 end, u64 least,
			   u64 most);

/*
 * These change all of @run or, with -EUCLEAN, stop at the first block that is
 * outside the device or already in the state asked for. Claim blocks that hold
 * data, and set aside those that the store uses for itself.
 */
int alloc_claim(struct alloc *alloc, struct run run);
int alloc_set_aside(struct alloc *alloc, struct run run);
int alloc_release(struct alloc *alloc, struct run run);

/* Claims the blocks set in @bits, of the 64 from @addr, a multiple of 64. */
int alloc_claim_word(struct alloc *alloc, u64 addr, u64 bits);

#endif
