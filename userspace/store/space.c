// SPDX-License-Identifier: GPL-2.0
#include "store/engine.h"

#define MIN_RESERVE (8 * MiB / BLOCK_BYTES)
#define MAX_RESERVE (1 * GiB / BLOCK_BYTES)
#define CHUNK_BLOCKS (CHUNK_BYTES / BLOCK_BYTES)

void space_init(struct store *store)
{
	/* Growing the store never leaves the reserve short: it adds far more.
	 */
	store->space.reserve =
		CLAMP(store->alloc.blocks / 128, MIN_RESERVE, MAX_RESERVE);
	store->space.metadata_full = kv_space(store->kv).full;
}

u64 space_avail(const struct store *store)
{
	const u64 blocks = store->alloc.free + store->space.borrowed;

	return blocks - MIN(blocks, store->space.reserve);
}

bool space_is_ample(const struct store *store, const struct claim *claim)
{
	const struct space *space = &store->space;

	return store->alloc.free >= space->reserve + claim->blocks &&
	       !space->starving && !space->metadata_full;
}

static bool may_grow(struct store *store, u64 blocks)
{
	store->space.metadata_full = kv_space(store->kv).full;
	return !store->space.metadata_full && blocks <= space_avail(store);
}

static u64 find_chunk(const struct store *store)
{
	if (!kv_space(store->kv).wants_chunk ||
	    store->alloc.free < store->space.reserve + CHUNK_BLOCKS)
		return 0;
	return alloc_find_last(&store->alloc, CHUNK_BLOCKS);
}

int space_decide(struct store *store, struct claim *claim, bool adds,
		 struct waiter *waiter)
{
	const u64 growth = claim->blocks - claim->replaces;
	struct space *space = &store->space;
	const bool allowed = !(growth || adds) || may_grow(store, growth);

	if (allowed && claim->blocks <= store->alloc.free)
		return 0;
	if (!claim->starving) {
		claim->starving = true;
		claim->settled = space->unsettled;
		space->starving++;
	}
	if (store->checkpoint.seq >= claim->settled &&
	    !reclaim_pending(store) && !(allowed && space->borrowed) &&
	    !(space->metadata_full &&
	      (store->checkpoint.chunk || find_chunk(store))))
		return -ENOSPC;
	list_add_tail(&store->stalled, &waiter->link);
	checkpoint_request(store);
	return -EAGAIN;
}

void space_withdraw(struct store *store, struct claim *claim)
{
	store->space.starving -= claim->starving;
	claim->starving = false;
}

void space_unsettle(struct store *store)
{
	/* Checkpoints fall between batches, so its first block stands for it.
	 */
	store->space.unsettled = store->log.next + 1;
}

void space_applied(struct store *store, u64 borrowed)
{
	store->space.borrowed_active += borrowed;
}

void space_freeze(struct store *store)
{
	store->space.borrowed_frozen = store->space.borrowed_active;
	store->space.borrowed_active = 0;
}

void space_thaw(struct store *store)
{
	store->space.borrowed -= store->space.borrowed_frozen;
	store->space.metadata_full = kv_space(store->kv).full;
}

u64 space_chunk_for_kv(struct store *store)
{
	const struct run chunk = { find_chunk(store), CHUNK_BLOCKS };

	if (chunk.addr)
		alloc_set_aside(&store->alloc, chunk);
	return chunk.addr;
}
