/* SPDX-License-Identifier: GPL-2.0 */
/* What RocksDB holds and has done, for those who watch a store. */
#ifndef STORE_KV_STATS_H
#define STORE_KV_STATS_H

#include "base/base.h"
#include "store/place.h"

/* Bytes of RocksDB's files on one device. */
struct kv_place {
	u64 total, used;
	u64 spilled; /* those that belong here, and lie on a slower one */
};

struct kv_stats {
	/* Memory, in bytes. The last two are as of the last commit or flush. */
	u64 cache_bytes; /* blocks of data, indexes and filters */
	u64 memtable_bytes;
	u64 reader_bytes; /* of open table files, outside the cache */

	u64 table_bytes; /* on the devices */
	u64 live_bytes; /* RocksDB's estimate of the part that is needed */
	struct kv_place places[PLACES];
	u64 compacting; /* full compactions that run or wait */
	u64 stopped; /* 1 if nothing more can be written */

	/* Since the store was opened. */
	u64 commits;
	u64 committed_bytes;
	u64 lookups; /* keys asked for */
	u64 bytes_read, bytes_written; /* of files, with compactions */
};

#endif
