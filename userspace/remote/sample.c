// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "remote/sample.h"

#define SAMPLE_BLOCKS 16
#define SAMPLE_BYTES (SAMPLE_BLOCKS * BLOCK_BYTES)
#define SAMPLES 64
/* Filesystems and volume managers keep their ids and times near the start. */
#define LEADING_BYTES (2 * MiB)

static u64 next_sample(u64 at, u64 size)
{
	const u64 last = size - MIN(size, SAMPLE_BYTES);

	if (at >= last)
		return size;
	if (at < LEADING_BYTES)
		return MIN(at + SAMPLE_BYTES, last);
	return MIN(at + ROUND_UP(size / SAMPLES, SAMPLE_BYTES), last);
}

int remote_identify(struct remote *remote, u64 stamp, struct error *error)
{
	const u64 size = remote->info.size;
	u8 *const buffer = xalloc_blocks(SAMPLE_BLOCKS);
	struct remote_io io = { .io = { .op = IO_READ, .buf = buffer } };
	u64 sum = 0;
	int err = 0;

	for (; io.at < size && !err; io.at = next_sample(io.at, size)) {
		io.io.length = MIN(size - io.at, SAMPLE_BYTES);
		memset(buffer, 0, SAMPLE_BYTES);
		err = remote->ops->transfer(remote, &io);
		for (u64 i = 0; i < SAMPLE_BYTES; i += BLOCK_BYTES)
			sum = sum * 31 + block_checksum(CSUM_XXH3, buffer + i);
	}
	free(buffer);
	snprintf(remote->info.identity, sizeof(remote->info.identity),
		 "%llx-%llx-%llx", size, stamp, sum);
	return err ? fail(error, err, "cannot read '%s': %s", remote->address,
			  strerror(-err)) :
		     0;
}
