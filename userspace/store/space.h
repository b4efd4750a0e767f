/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who may have the free blocks. Every write takes new ones, and what it
 * replaced comes back at the next checkpoint. While space is ample a write is
 * charged in full, without a look at the index. When it is short, the index
 * tells growth from overwrites, and only overwrites may borrow from the reserve
 * (rule 8).
 */
#ifndef STORE_SPACE_H
#define STORE_SPACE_H

#include "store/runs.h"
#include "store/super.h"
#include "store/waiter.h"

struct store;

struct space {
	u64 reserve;
	/*
	 * Blocks taken by known overwrites, which checkpoints will give back.
	 */
	u64 borrowed;
	u64 borrowed_active,
		borrowed_frozen; /* its parts that have completed */
	/* Only a checkpoint that reaches this makes the figures exact. */
	u64 unsettled;
	u32 starving; /* writes that wait to learn if they fit */
	bool metadata_full;
	struct runs
		offered; /* set aside for RocksDB, until a checkpoint begins */
	bool searched; /* in vain, and no checkpoint has freed blocks since */
};

/* One write's dealings with the space. It starts zeroed. */
struct claim {
	u32 blocks; /* that it needs */
	u32 replaces; /* how many of those replace one of the layer's own */
	bool pledged; /* its layer is: see store/pledge.h */
	bool starving;
	u64 settled; /* once it starves: the checkpoint that decides */
};

/* The last blocks of a store of @size bytes, which stay unused. */
static inline struct run space_guard(u64 size)
{
	return (struct run){ (size - GUARD_BYTES) / BLOCK_BYTES,
			     GUARD_BYTES / BLOCK_BYTES };
}

/* Sizes the reserve. Call again when the store has grown. */
void space_init(struct store *store);

/* Blocks that are free, or will be without more ado. */
u64 space_unused(const struct store *store);
/* Blocks that remain for growth. */
u64 space_avail(const struct store *store);

/* Whether @claim fits whatever it replaces. */
bool space_is_ample(const struct store *store, const struct claim *claim);

/*
 * Decides on a claim whose @replaces is known: 0, -ENOSPC, or -EAGAIN, and then
 * @waiter is woken to count and ask again. @adds says that the index grows even
 * though no block is needed.
 */
int space_decide(struct store *store, struct claim *claim, bool adds,
		 struct waiter *waiter);

/* The claim's write has ended, or has joined a batch. */
void space_withdraw(struct store *store, struct claim *claim);

/* The open batch may free blocks that nobody has counted. */
void space_unsettle(struct store *store);

/* Borrowed blocks follow their writes from batch to checkpoint. */
void space_applied(struct store *store, u64 borrowed);
void space_freeze(struct store *store);
void space_thaw(struct store *store);

/* Sets chunks aside if RocksDB needs room. Gives whether any are offered. */
bool space_offer_chunks(struct store *store);
/* Offers it at least @bytes, or else nothing. Only just before closing. */
bool space_offer_all(struct store *store, u64 bytes);

#endif
