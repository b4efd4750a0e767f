// SPDX-License-Identifier: GPL-2.0
/*
 * The input is XORed over the anchor and the headers of a cache's journal. The
 * cache must start, and read its image or give EIO.
 */
#include <stdlib.h>

#include "cache/format.h"
#include "tests/support/cache-rig.h"

#define ENTRIES 3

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

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cache_rig *rig = xzalloc(sizeof(*rig));
	u8 bytes[BLOCK_BYTES] = { 1 };
	int err;

	cache_rig_start(rig, 1);
	for (u64 i = 0; i < ENTRIES; i++) {
		cache_rig_io(rig, IO_WRITE, i * 1000, sizeof(bytes), bytes);
		rig->away = true;
	}
	cache_rig_crash(rig, SIM_PROCESS_DEATH);
	disturb(rig->medium, data, size);
	rig->away = false;
	rig->marked = false;
	err = cache_rig_io(rig, IO_READ, 0, sizeof(bytes), bytes);
	if (err && err != -EIO)
		abort();
	cache_rig_stop(rig);
	free(rig);
	return 0;
}
