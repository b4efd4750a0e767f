/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A persistent write-back cache of one remote image. A write completes once it
 * is in a local journal, and a flush once that is durable. The rules, cited by
 * number:
 *
 * 1. An entry is sent only when all entries from before the last flush that
 *    preceded it have arrived. So the remote holds, at every instant, what a
 *    disk could hold after a power cut.
 * 2. An entry is sent only when those that it overlaps are durably out of the
 *    journal. So a replay never puts older bytes over newer ones, which would
 *    break rule 1 for a while.
 * 3. The journal takes a write only while the image is locked and marked. The
 *    mark stays until the journal is durably empty.
 * 4. The journal says that there may be a mark from before it is set until
 *    after it is removed.
 * 5. If another may have written while the journal had entries, nothing is
 *    read or sent until the user has chosen whose data counts.
 * 6. After a shrink, entries count only below the limit, which is the least
 *    size since then. Writes beyond it wait until the entries from before the
 *    shrink are durably out of the journal, which lifts it.
 *
 * Only the I/O thread may call, and callbacks never run from within the call
 * that was given them.
 */
#ifndef CACHE_CACHE_H
#define CACHE_CACHE_H

#include "cache/journal.h"
#include "remote/remote.h"

#define CACHE_MIN_SIZE (4 * MiB)
#define CACHE_MAX_SIZE (128 * GiB)
/* So that the longest write fits in a quarter. */
#define CACHE_MIN_MEMORY (4 * IO_MAX_BYTES)
#define CACHE_MAX_MEMORY (64 * MiB)

struct cache;

/* Its owner fills it, and keeps it until gone(). */
struct cache_host {
	struct medium medium;
	const char *key; /* names the cache in the image's mark */
	const char *address;
	const struct cache_ops *ops;
	/*
	 * It may change at any time. Writes wait while the cache is above it.
	 */
	u64 memory;
};

struct cache_ops {
	/* A new remote for the image, not yet open. */
	struct remote *(*reach)(struct cache_host *host);
	/* Answers remote->settle(). */
	void (*settled)(struct remote *remote);
	void (*resized)(struct cache_host *host, u64 size);
	/*
	 * Whether clients have the image open. Poke the cache when that ends.
	 */
	bool (*in_use)(struct cache_host *host);
	/* Runs a request as if there were no cache. */
	void (*pass)(struct cache_host *host, struct io *io, u64 at);
	/* Closes that other way; gives false while it has requests. */
	bool (*close_pass)(struct cache_host *host);
	/* After cache_drop(). The medium is no longer used. */
	void (*gone)(struct cache_host *host);
};

/* Requests wait until it is started, which reads the journal. */
struct cache *cache_new(struct sched *sched, struct cache_host *host);
void cache_start(struct cache *cache);
void cache_poke(struct cache *cache);

/*
 * For a daemon that stops, with no request in flight: run the thread's events
 * until this gives true. It writes back until the remote says -ESHUTDOWN.
 */
bool cache_stop(struct cache *cache);
/* It has stopped or was never started, or no callback will ever come. */
void cache_free(struct cache *cache);
/* Forgets what it holds, tries once to remove its mark, and frees itself. */
void cache_drop(struct cache *cache);

/* For the bytes from @at on; otherwise as array_submit(). */
void cache_submit(struct cache *cache, struct io *io, u64 at);

enum cache_condition {
	CACHE_STARTING,
	CACHE_UNUSED, /* it is empty, and the image neither locked nor marked */
	CACHE_CONNECTING,
	CACHE_ACTIVE,
	/* From here on, requests get EIO. */
	CACHE_CONFLICT, /* rule 5; or the image is gone */
	CACHE_FAILED, /* the journal cannot be read or written */
};

struct cache_status {
	enum cache_condition condition;
	bool empty;
	u64 dirty_bytes, dirty_requests; /* that the remote lacks */
	u64 used_bytes; /* of the journal */
	/* Positions. What is before @tail has arrived, and is forgotten. */
	u64 head, tail;
	const char *trouble; /* or ""; it lasts until the thread's next event */
};

struct cache_status cache_status(const struct cache *cache);

/* Has the tail follow without delay, up to @position. */
void cache_hurry(struct cache *cache, u64 position);
/* Looks again at a conflict. With @force the cache's data counts. */
void cache_retry(struct cache *cache, bool force);
/*
 * For the next second writes wait until it is unused, and then pass it. So one
 * who gives up on removing it has nothing to undo.
 */
void cache_leave(struct cache *cache);

#endif
