/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The index as the I/O thread sees it. The truth is what RocksDB has saved,
 * then the frozen changes that a checkpoint is saving, then the active ones.
 * The cache holds that truth for a volume, resolved through all its layers.
 * A write changes the index without reading it.
 */
#ifndef STORE_INDEX_H
#define STORE_INDEX_H

#include "base/sched.h"
#include "store/changes.h"
#include "store/page_table.h"
#include "store/record.h"
#include "store/share.h"
#include "store/sieve.h"

/* The layers that a volume reads, the written one first. */
struct view {
	u64 id; /* names its pages in the cache */
	u64 version; /* of its stack */
	u32 order;
	size_t nr_layers;
	u64 *layers;
};

struct index {
	struct sched *sched;
	struct kv *kv;
	struct changes generations[2];
	struct changes *active;
	struct changes *frozen; /* empty between checkpoints */
	u64 thaws; /* a lookup that spans one may have missed changes */

	struct page_table cache;
	struct list lru; /* the least recently used first */
	u64 cache_limit;
	struct list spare; /* pages */
	u64 nr_pages; /* in both of these, and the changes' memory */

	struct share share;

	/* For lookup.c. */
	struct list lookups;
	struct list boarding; /* those that wait for a trip */
	u32 nr_boarding, trips;
	struct task depart;
	struct sieve sieve;
};

/* @changes_limit and @cache_limit are in pages. */
void index_init(struct index *index, struct sched *sched, struct kv *kv,
		u64 changes_limit, u64 cache_limit);
void index_destroy(struct index *index);
/* Also frees the pages that are spare. */
void index_resize(struct index *index, u64 cache_limit);

/* Enters a completed write. @view is NULL while nothing can be cached. */
void index_apply(struct index *index, const struct view *view,
		 const struct record *record);

/* Before several of those, lets their waits for memory overlap. */
void index_prefetch(const struct index *index, const struct view *view,
		    const struct record *record);

/* About the most pages of memory, and the most cost, that @count blocks add. */
u64 index_pages_for(u64 count);
u64 index_cost_for(u64 count, u32 order);

/* Starts a new generation. The frozen one may then be read by any thread. */
void index_freeze(struct index *index);
/* Forgets the frozen generation, which RocksDB now has. */
void index_thaw(struct index *index);

/* A cached page or NULL. It is valid until the cache next takes a page in. */
struct page *index_cached(struct index *index, const struct view *view,
			  enum plane plane, u64 number);

/*
 * Lays the unsaved changes over the @count pages of @saved, which begin with
 * page @first, and caches a copy of each that is not cached.
 */
void index_admit(struct index *index, const struct view *view, enum plane plane,
		 u64 first, struct page *saved, u32 count);
/* Empties the cache, after the saved index was changed behind its back. */
void index_forget(struct index *index);

/* The first map page from @number on with unsaved changes, or @limit. */
u64 index_next_changed_map(const struct index *index, const struct view *view,
			   u64 number, u64 limit);

#endif
