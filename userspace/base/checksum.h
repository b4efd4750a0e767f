/* SPDX-License-Identifier: GPL-2.0 */
/* Checksums. Any thread may call. */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include "base/base.h"

/* For metadata. As in Ceph, neither @seed nor the result is inverted. */
u32 crc32c(u32 seed, const void *data, size_t len);

/*
 * For one block of data: XXH3-64. Blocks that end in their own crc32c, as
 * ext4's do, all share one crc32c, which could not tell old from new.
 */
u64 block_checksum(const void *block);

bool block_is_zero(const void *block);

#endif
