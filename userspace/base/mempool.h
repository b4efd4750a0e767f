/* SPDX-License-Identifier: GPL-2.0 */
/* Who holds the daemon's memory, for `urbd mempools`. Any thread may call. */
#ifndef BASE_MEMPOOL_H
#define BASE_MEMPOOL_H

#include "base/base.h"

/* clang-format off */
#define MEMPOOLS(X)                                                          \
	X(index)             /* pages of the cache and of unsaved changes */ \
	X(index_tables)                                                      \
	X(rocksdb_cache)                                                     \
	X(rocksdb_memtables)                                                 \
	X(rocksdb_readers)                                                   \
	X(allocator)                                                         \
	X(read_spans)                                                        \
	X(catalog)                                                           \
	X(nbd_buffers)                                                       \
	X(device_buffers)    /* shared with the module */                    \
	X(persistent_cache)                                                  \
	X(librbd)            /* its heap */                                  \
	X(program)           /* code and static data, with the libraries' */ \
	X(stacks)            /* of all threads */                            \
	X(heap_free)         /* freed, and kept by malloc for reuse */
/* clang-format on */

#define MEMPOOL_CONSTANT(name) MEMPOOL_##name,

enum mempool {
	MEMPOOLS(MEMPOOL_CONSTANT) NR_MEMPOOLS
};

extern const char *const mempool_names[NR_MEMPOOLS];

/* For small things. @items is negative when they are freed. */
void mempool_add(enum mempool pool, s64 items, size_t item_bytes);

/* For a large area, of which only the pages that were touched count. */
void mempool_watch(enum mempool pool, const void *start, size_t bytes);
/* Call it before the area is freed. */
void mempool_unwatch(const void *start);
/* The same two, with xzalloc() and free(). */
void *mempool_area(enum mempool pool, size_t bytes);
void mempool_free(void *area);
/*
 * A watched area of zeros that grows without being copied, so what is never
 * written stays unbacked. @old starts as NULL, and 0 @bytes frees it.
 */
void *mempool_remap(enum mempool pool, void *old, size_t bytes);
/* What the areas outside the caches take once all their pages are touched. */
u64 mempool_committed(void);

struct memory_use {
	struct {
		u64 bytes, items;
	} pools[NR_MEMPOOLS];
	u64 resident; /* of the whole process */
};

/* Leaves to the caller those pools that nobody adds to or watches. Blocks. */
void mempools_read(struct memory_use *use);

#endif
