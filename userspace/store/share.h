/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sharing a store's memory between the index's cache and RocksDB's. A hit in
 * the first is far quicker, but a page takes its full size there however few
 * entries it has. So RocksDB gets what the index's cache and changes do not
 * use, and most of that cache while sparse pages are being read from the
 * device.
 */
#ifndef STORE_SHARE_H
#define STORE_SHARE_H

#include "store/page.h"

struct index;

struct share {
	u64 kv_bytes; /* RocksDB's own part */
	u64 changed_pages; /* in each of the two generations */
	u64 cached_pages; /* at most */
	u64 kept_pages; /* of all these, what RocksDB does not get */

	/* Since the last decision. */
	u64 pages, entries; /* that the cache took in */
	u64 bytes_read; /* RocksDB's count at that time */
};

struct share share_plan(u64 memory);
/* Starts again from a plan. A smaller one empties the caches. */
void share_set(struct index *index, struct share plan);
/* The index has taken memory for another page. */
void share_grown(struct index *index);
/* Call before the cache takes in any pages of a lookup, for each of them. */
void share_note(struct index *index, const struct page *page);

#endif
