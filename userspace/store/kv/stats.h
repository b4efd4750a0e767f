/* SPDX-License-Identifier: GPL-2.0 */
/* What RocksDB holds and has done, for those who watch a store. */
#ifndef STORE_KV_STATS_H
#define STORE_KV_STATS_H

#include "base/base.h"

struct kv_stats {
	/* Memory, in bytes. The last two are as of the last commit or flush. */
	u64 cache_bytes; /* blocks of data, indexes and filters */
	u64 memtable_bytes;
	u64 reader_bytes; /* of open table files, outside the cache */

	u64 table_bytes; /* on the devices */
	u64 live_bytes; /* RocksDB's estimate of the part that is needed */

	/* Since the store was opened. */
	u64 commits;
	u64 committed_bytes;
	u64 lookups; /* keys asked for */
	u64 bytes_read, bytes_written; /* of files, with compactions */
};

#endif
