/* SPDX-License-Identifier: GPL-2.0 */
/* The simulated device's contents: what is durable, and a cache over it. */
#ifndef TESTS_SIM_MEDIUM_H
#define TESTS_SIM_MEDIUM_H

#include "base/list.h"
#include "tests/support/rng.h"

#define SECTOR_BYTES 512

struct medium {
	struct slot **leaves;
	size_t nr_leaves;
	struct list cache; /* oldest first */
	u64 clock;
};

void medium_init(struct medium *medium);
void medium_free(struct medium *medium);

/* Offsets and lengths are multiples of SECTOR_BYTES. */
void medium_read(struct medium *medium, void *buf, size_t len, u64 offset);
/* With an @owner, no flush covers the write until that is acknowledged. */
void medium_write(struct medium *medium, const void *buf, size_t len,
		  u64 offset, const void *owner);
/* Writes zeros over the whole blocks in the range that hold anything else. */
void medium_discard(struct medium *medium, u64 offset, u64 len);
void medium_acknowledge(struct medium *medium, const void *owner);

/* Makes durable what had been acknowledged when the clock showed @clock. */
void medium_flush(struct medium *medium, u64 clock);
/* Keeps, tears or drops each write in the cache. */
void medium_cut_power(struct medium *medium, struct rng *rng);

void medium_flip(struct medium *medium, u64 offset, u32 bit);
bool medium_find(const struct medium *medium, const void *block, u64 *offset);

#endif
