/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the cache share. Every event ends with cache_poke(). */
#ifndef CACHE_PRIVATE_H
#define CACHE_PRIVATE_H

#include "base/mempool.h"
#include "cache/cache.h"
#include "cache/overlay.h"

/* With malloc's own. */
#define ENTRY_MEMORY (sizeof(struct journal_entry) + 16)

enum claim_state {
	CLAIM_NONE,
	CLAIM_WANTED, /* the image may be marked, and is not open */
	CLAIM_CALLING, /* it is being opened, claimed or let go */
	CLAIM_HELD,
	CLAIM_LOST, /* it is closed once its requests are back */
	CLAIM_REFUSED,
};

struct cache {
	struct cache_host *host;
	struct sched *sched;
	struct task advance;
	struct journal journal;
	struct overlay overlay;
	bool loaded;
	bool leaving, stopping, dropped;
	bool cut_off; /* it has stopped, or the remote has said -ESHUTDOWN */
	bool failed; /* the journal has */
	struct error trouble;
	struct timer stay; /* ends the leaving */
	struct timer pause; /* nothing is asked of the remote until it fires */

	/* claim.c */
	enum claim_state state;
	struct remote *remote;
	u32 abroad; /* requests that the remote has */
	struct remote_call call;
	struct error error;
	bool marked; /* what the journal is to say */
	bool was_fenced, forced;
	bool settling;
	u64 settle_at;

	/* request.c */
	struct list writes, others; /* that wait */
	struct list logging; /* writes, in the journal's order */
	struct list reading; /* oldest first */
	u64 logging_bytes;
	bool barrier; /* for the next entry */

	/* writeback.c. Each entry is on one of these lists, oldest first. */
	struct list queued, parcels, arrived;
	u32 nr_entries, nr_parcels;
	u64 parcel_bytes;
	u64 dirty_bytes, dirty_requests;
	struct journal_point written; /* all before it has arrived */
	u64 hurry, awaited; /* where a user, and rule 2, want the tail */
	u64 extent; /* in the image: no entry that counts goes beyond it */
	u64 limit, limited_until; /* rule 6: a size, and a position */
	struct timer laziness;
	struct {
		struct journal_io io;
		struct journal_point tail;
		u64 limit;
		bool marked, busy, failed;
	} save;
};

static inline bool cache_is_empty(const struct cache *cache)
{
	return !cache->failed &&
	       cache->journal.tail.position == cache->journal.head.position;
}

/*
 * Half of the memory is for entries. A quarter each is for data on its way into
 * the journal, and out of it.
 */
static inline bool entries_fit(const struct cache *cache)
{
	return cache->nr_entries <
	       cache->host->memory / 2 / (ENTRY_MEMORY + 2 * PIECE_MEMORY);
}

static inline bool data_fits(const struct cache *cache, u64 held, u64 more)
{
	return !held || held + more <= cache->host->memory / 4;
}

/* cache.c */

/* From now on requests get EIO. @action is what failed with the journal. */
void cache_fail(struct cache *cache, int err, const char *action);
/* Shows @text in the status, and logs it if it is news. */
void cache_complain(struct cache *cache, const char *text);

/* claim.c */

void claim_advance(struct cache *cache);
/* The claim must be held. Its done() must call claim_returned(). */
void claim_submit(struct cache *cache, struct remote_io *io);
/* Gives true if @err has ended the claim. */
bool claim_returned(struct cache *cache, int err);

/* request.c */

void requests_advance(struct cache *cache);
void requests_refuse_writes(struct cache *cache, int err);

/* writeback.c */

void writeback_init(struct cache *cache);
/* Takes over an entry that counts. */
void writeback_add(struct cache *cache, struct journal_entry *entry);
/* The image has @size bytes now. */
void writeback_cut(struct cache *cache, u64 size);
void writeback_advance(struct cache *cache);
void writeback_destroy(struct cache *cache);

#endif
