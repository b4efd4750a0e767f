/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One generation of changes to the index: all that a stretch of the log did.
 * A page takes room only for the entries that changed, so that scattered writes
 * make large checkpoints, which cost far less for each write than small ones.
 *
 * One thread may change it. While none does, any may read.
 */
#ifndef STORE_CHANGES_H
#define STORE_CHANGES_H

#include "store/page.h"
#include "store/runs.h"

/* The most that an entry, and a page without them, add to a RocksDB batch. */
#define ENTRY_COST (PAGE_ENTRY_BYTES + 2 * sizeof(__le16))
#define PAGE_COST 40

#define CHANGES_LAYER_BITS 4096

/* Of one page. */
struct change {
	u64 owner, number;
	u64 mask;
	struct entry *entries; /* those in @mask, with no gaps */
	struct change *chain; /* in its bucket */
	struct change *next; /* of its plane */
};

struct changes {
	struct change *first[PLANES];
	u64 count;
	u64 pages; /* its memory, in units of a struct page */
	u64 cost;
	u64 written; /* data blocks */
	/* Blocks that no index will ever reference, but the log still does. */
	struct runs orphans;

	/* Private. */
	struct change **buckets;
	u32 shift;
	struct slab *slabs;
	u64 layers[CHANGES_LAYER_BITS / 64];
};

/* It holds any amount, and is quick up to about so many @pages of memory. */
void changes_init(struct changes *changes, u64 pages);
void changes_clear(struct changes *changes);
void changes_destroy(struct changes *changes);

/*
 * Gives @count entries from @slot on, for the caller to set before the next
 * call. Those that had not changed before are zero.
 */
struct entry *changes_open(struct changes *changes, u64 owner, u64 number,
			   u32 slot, u32 count);

/* NULL if the page has not changed. */
struct change *changes_find(const struct changes *changes, u64 owner,
			    u64 number);

/* Has the CPU start to fetch what that would probably give. */
void changes_prefetch(const struct changes *changes, u64 owner, u64 number);

/* False only if no page of @layer has changed. */
static inline bool changes_may_touch(const struct changes *changes, u64 layer)
{
	return changes->layers[layer % CHANGES_LAYER_BITS / 64] >> layer % 64 &
	       1;
}

/* NULL if the entry has not changed, or if @change is NULL. */
struct entry *change_entry(const struct change *change, u32 slot);

/* Copies the changed entries over @page, and leaves its mask. */
void change_overlay(struct page *page, const struct change *change);

#endif
