/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An object has 16 parts, or one for each block if it has fewer. A map entry of
 * ADDR_EXISTS may name the parts in which its layer has no entries, a bit for
 * each in place of a checksum. Naming none is always right.
 */
#ifndef STORE_PARTS_H
#define STORE_PARTS_H

#include "store/page.h"

#define PARTS_SHIFT 4

/* The parts that hold the blocks [@first, @end), all of one object. */
static inline u16 parts_of(u32 order, u64 first, u64 end)
{
	const u32 shift = order - BLOCK_SHIFT;
	const u32 part_shift = shift - MIN(shift, PARTS_SHIFT);
	const u64 low = first % (1ULL << shift) >> part_shift;
	const u64 high = (end - 1) % (1ULL << shift) >> part_shift;

	return bit_range(low, high - low + 1);
}

static inline u16 untouched_parts(const struct entry *state)
{
	return state->addr == ADDR_EXISTS ? state->checksum : 0;
}

/* Widens @state to all that @other, of the same object, may have touched. */
static inline void parts_join(struct entry *state, const struct entry *other)
{
	if (state->addr == ADDR_EXISTS && other->addr != ADDR_NONE)
		state->checksum &= untouched_parts(other);
}

/* Whether @state, in the map, admits that @block has the address @addr. */
static inline bool state_admits(const struct entry *state, u32 order, u64 block,
				u64 addr)
{
	return addr == ADDR_NONE ||
	       (state->addr >= MIN(addr, ADDR_EXISTS) &&
		!(untouched_parts(state) & parts_of(order, block, block + 1)));
}

#endif
