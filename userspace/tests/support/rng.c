// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "tests/support/rng.h"

/* The SplitMix64 generator. */
u64 rng_next(struct rng *rng)
{
	u64 z = rng->state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

u64 rng_below(struct rng *rng, u64 bound)
{
	assert(bound);
	return rng_next(rng) % bound;
}

u64 rng_range(struct rng *rng, u64 min, u64 max)
{
	return min + rng_below(rng, max - min + 1);
}

u64 rng_scale(struct rng *rng, u64 max)
{
	const u64 low = 1ULL << rng_below(rng, 64 - __builtin_clzll(max));

	return rng_range(rng, low, MIN(2 * low - 1, max));
}

bool rng_one_in(struct rng *rng, u64 n)
{
	return n && !rng_below(rng, n);
}

void rng_fill(struct rng *rng, void *buf, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(u64)) {
		const u64 word = rng_next(rng);

		memcpy((u8 *)buf + at, &word, MIN(sizeof(word), len - at));
	}
}
