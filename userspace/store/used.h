/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The saved free list: a bit for each block that the saved index references.
 *
 * A key is a span's number, as a __be64. A value of USED_BYTES is the span's
 * bitmap; a shorter one lists __le16 positions. Each flips the bits it names,
 * so a checkpoint records its changes without reading. Any thread may call.
 */
#ifndef STORE_USED_H
#define STORE_USED_H

#include "store/kv/kv.h"
#include "store/runs.h"

#define USED_SPAN 4096ULL
#define USED_BYTES (USED_SPAN / 8)

int used_merge(u8 *value, const struct slice *operands, size_t count);

/* Flips the bits of @runs, which it sorts. */
void used_flip(struct kv_batch *batch, struct runs *runs);

/* Visits each word with a bit set, for the 64 blocks from @addr. Blocks. */
int used_scan(struct kv *kv, int (*visit)(void *arg, u64 addr, u64 bits),
	      void *arg);

#endif
