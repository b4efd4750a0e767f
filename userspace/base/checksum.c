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
#include "base/counter.h"

u32 crc32c(u32 seed, const void *data, size_t len)
{
	assert(len <= INT_MAX);
	return crc32_iscsi((unsigned char *)data, (int)len, seed);
}

const char *const csum_type_names[CSUM_TYPES + 1] = {
	[CSUM_XXH3] = "xxh3",		[CSUM_CRC32C] = "crc32c",
	[CSUM_CRC32C_16] = "crc32c_16", [CSUM_CRC32C_8] = "crc32c_8",
	[CSUM_XXHASH32] = "xxhash32",	[CSUM_XXHASH64] = "xxhash64",
};

u32 csum_bytes(enum csum_type type)
{
	static const u8 bytes[CSUM_TYPES] = {
		[CSUM_XXH3] = 8,     [CSUM_CRC32C] = 4,	  [CSUM_CRC32C_16] = 2,
		[CSUM_CRC32C_8] = 1, [CSUM_XXHASH32] = 4, [CSUM_XXHASH64] = 8,
	};

	return bytes[type];
}

/* Ceph's types have Ceph's seed, which is all ones. */
u64 block_checksum(enum csum_type type, const void *block)
{
	switch (type) {
	case CSUM_XXH3:
		count_up(COUNT_store_xxh3_blocks, 1);
		return XXH3_64bits(block, BLOCK_BYTES);
	case CSUM_XXHASH32:
		count_up(COUNT_store_xxhash32_blocks, 1);
		return XXH32(block, BLOCK_BYTES, ~0U);
	case CSUM_XXHASH64:
		count_up(COUNT_store_xxhash64_blocks, 1);
		return XXH64(block, BLOCK_BYTES, ~0ULL);
	default:
		count_up(COUNT_store_crc32c_blocks, 1);
		return crc32c(~0U, block, BLOCK_BYTES) &
		       ((1ULL << CHAR_BIT * csum_bytes(type)) - 1);
	}
}

bool block_is_zero(const void *block)
{
	static const u8 zeros[BLOCK_BYTES];

	return !memcmp(block, zeros, BLOCK_BYTES);
}
