/* SPDX-License-Identifier: GPL-2.0 */
/* Checksums. Any thread may call. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include "base/base.h"

/* For metadata. As in Ceph, neither @seed nor the result is inverted. */
u32 crc32c(u32 seed, const void *data, size_t len);

/* For data. The numbers are in the store's format. */
enum csum_type {
	/*
	 * The default. Blocks that end in their own crc32c, as ext4's do, all
	 * share one crc32c, which cannot tell old from new.
	 */
	CSUM_XXH3,
	CSUM_CRC32C,
	CSUM_CRC32C_16,
	CSUM_CRC32C_8,
	CSUM_XXHASH32,
	CSUM_XXHASH64,
	CSUM_TYPES,
};

extern const char *const csum_type_names[CSUM_TYPES + 1]; /* then NULL */

/* How many of a checksum's low bytes may be other than 0. */
u32 csum_bytes(enum csum_type type);

u64 block_checksum(enum csum_type type, const void *block);

/* A block's checksum, with the function that gave it. */
struct block_sum {
	u64 value;
	enum csum_type type;
};

static inline bool block_matches(const void *block, struct block_sum sum)
{
	return block_checksum(sum.type, block) == sum.value;
}

bool block_is_zero(const void *block);

#endif
