// SPDX-License-Identifier: GPL-2.0
/*
 * The input is XORed over the anchor and the headers of a cache's journal. The
 * cache must start, read its image or give EIO, and write back what it found.
 */
#include <stdlib.h>
#include <string.h>

#include "cache/format.h"
#include "tests/support/cache-rig.h"

#define ENTRIES 3
#define ANCHOR_OFFSET (CACHE_MIN_SIZE - BLOCK_BYTES)

static struct cache_rig rig;
static u8 entries[2 * ENTRIES * BLOCK_BYTES], anchor[BLOCK_BYTES];

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void disturb(u8 *medium, const u8 *data, size_t size)
{
	const size_t each = sizeof(struct journal_header);

	for (size_t i = 0; i < MIN(size, (ENTRIES + 1) * each); i++) {
		const u64 block = i / each < ENTRIES ? 2 * (i / each) :
						       RIG_MEDIUM_BLOCKS - 1;

		medium[block * BLOCK_BYTES + i % each] ^= data[i];
	}
}

/* Making a rig takes far longer than a run, so all runs share one. */
static void prepare(void)
{
	u8 bytes[BLOCK_BYTES] = { 1 };

	cache_rig_start(&rig, 1);
	for (u64 i = 0; i < ENTRIES; i++) {
		cache_rig_io(&rig, IO_WRITE, i * 1000, sizeof(bytes), bytes);
		rig.away = true;
	}
	cache_rig_crash(&rig, SIM_PROCESS_DEATH);
	rig.away = false;
	memcpy(entries, rig.medium, sizeof(entries));
	memcpy(anchor, rig.medium + ANCHOR_OFFSET, sizeof(anchor));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u8 bytes[BLOCK_BYTES];
	int err;

	if (!rig.cache)
		prepare();
	memcpy(rig.medium, entries, sizeof(entries));
	memcpy(rig.medium + ANCHOR_OFFSET, anchor, sizeof(anchor));
	disturb(rig.medium, data, size);
	while (cache_status(rig.cache).condition == CACHE_STARTING)
		sim_step(&rig.sim);
	rig.marked = cache_status(rig.cache).condition != CACHE_UNUSED;
	err = cache_rig_io(&rig, IO_READ, 0, sizeof(bytes), bytes);
	sim_sleep(&rig.sim, 60 * SEC);
	if ((err && err != -EIO) || cache_status(rig.cache).dirty_requests)
		abort();
	cache_rig_crash(&rig, SIM_PROCESS_DEATH);
	return 0;
}
