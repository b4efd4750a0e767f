// SPDX-License-Identifier: GPL-2.0
#include <isa-l/crc.h>
#include <limits.h>
#include <string.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "base/checksum.h"

u32 crc32c(u32 seed, const void *data, size_t len)
{
	assert(len <= INT_MAX);
	return crc32_iscsi((unsigned char *)data, (int)len, seed);
}

u64 block_checksum(const void *block)
{
	return XXH3_64bits(block, BLOCK_BYTES);
}

bool block_is_zero(const void *block)
{
	static const u8 zeros[BLOCK_BYTES];

	return !memcmp(block, zeros, BLOCK_BYTES);
}
