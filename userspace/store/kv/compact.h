/* SPDX-License-Identifier: GPL-2.0 */
/* Compacting a whole column family, in steps of bounded size. */
#ifndef STORE_KV_COMPACT_H
#define STORE_KV_COMPACT_H

#include <rocksdb/c.h>

#include "base/base.h"

/* Lets compact_step() choose where files end. */
void compact_set_options(rocksdb_options_t *options);

/* How far the compaction of a column family has come. It starts zeroed. */
struct compaction {
	u32 level; /* 0 at first; those above hold only later writes */
	u64 last_sequence, last_file; /* when it began */
};

/*
 * Takes one step in rewriting all of a column family's files into its last
 * level: a range of keys that holds about @bytes. Gives whether more are to
 * come. It runs on the calling thread, and other compactions may run between
 * steps but not during one. Errors are as in the C interface.
 */
bool compact_step(rocksdb_t *db, rocksdb_column_family_handle_t *family,
		  struct compaction *state, u64 bytes, char **problem);

#endif
