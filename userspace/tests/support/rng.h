/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded random numbers: the same on every machine, and good from any seed. */
#ifndef TESTS_SUPPORT_RNG_H
#define TESTS_SUPPORT_RNG_H

#include "base/base.h"

/* Start with { seed }. */
struct rng {
	u64 state;
};

u64 rng_next(struct rng *rng);
/* From 0 to @bound - 1. */
u64 rng_below(struct rng *rng, u64 bound);
/* From @min to @max, both included. */
u64 rng_range(struct rng *rng, u64 min, u64 max);
/* From 1 to @max, with each power of two about as likely as any other. */
u64 rng_scale(struct rng *rng, u64 max);
/* True once in @n times; never if @n is 0. */
bool rng_one_in(struct rng *rng, u64 n);
void rng_fill(struct rng *rng, void *buf, size_t len);

#endif
