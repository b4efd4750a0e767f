// SPDX-License-Identifier: GPL-2.0
#include "store/engine.h"

#define MIN_RESERVE (8 * MiB / BLOCK_BYTES)
#define MAX_RESERVE (1 * GiB / BLOCK_BYTES)

void space_init(struct store *store)
{
	/*
	 * Growing the store never leaves the reserve short: it adds far more.
	 */
	store->space.reserve =
		CLAMP(store->alloc.blocks / 128, MIN_RESERVE, MAX_RESERVE);
	store->space.metadata_full = kv_space(store->kv).full;
	store->space.searched = false;
}

/* Free blocks that background work has for a moment. */
static u64 on_loan(const struct store *store)
{
	return store->discard.held + store->defrag.held;
}

u64 space_unused(const struct store *store)
{
	return store->alloc.free + store->space.borrowed + on_loan(store);
}

/* What a checkpoint will leave free beyond the reserve and @kept. */
static u64 room_beyond(const struct store *store, u64 kept)
{
	const u64 blocks = space_unused(store);

	return blocks - MIN(blocks, store->space.reserve + kept);
}

u64 space_avail(const struct store *store)
{
	return room_beyond(store, pledged_blocks(&store->pledges));
}

bool space_is_ample(const struct store *store, const struct claim *claim)
{
	const struct space *space = &store->space;
	const u64 kept = claim->pledged ? 0 : pledged_blocks(&store->pledges);

	return store->alloc.free >= space->reserve + kept + claim->blocks &&
	       !space->starving && !space->metadata_full;
}

static bool may_grow(struct store *store, u64 blocks)
{
	store->space.metadata_full = kv_space(store->kv).full;
	return !store->space.metadata_full && blocks <= space_avail(store);
}

/* Short chunks leave a part of the file table for a store that grows. */
static bool table_has_room(const struct kv_space *kv, u64 added, u64 blocks)
{
	return kv->chunks + added < (blocks < CHUNK_BLOCKS ?
					     kv->max_chunks / 4 * 3 :
					     kv->max_chunks);
}

/* Offers up to @wanted blocks in runs of at least @least. Gives how many. */
static u64 offer_runs(struct store *store, const struct kv_space *kv, u64 least,
		      u64 wanted)
{
	struct runs *offered = &store->space.offered;
	u64 end = store->alloc.blocks;
	u64 left = wanted;

	while (left && table_has_room(kv, offered->count, least)) {
		struct run run = alloc_find_last(&store->alloc, end,
						 MIN(least, left), left);

		if (!run.count)
			break;
		run.count = ROUND_DOWN(run.count, UNIT_BLOCKS);
		alloc_set_aside(&store->alloc, run);
		runs_add(offered, run.addr, run.count);
		left -= run.count;
		end = run.addr;
	}
	return wanted - left;
}

/* Offers up to @most blocks, the longest runs first. Gives how many. */
static u64 offer(struct store *store, const struct kv_space *kv, u64 most)
{
	const u64 spare = store->alloc.free -
			  MIN(store->alloc.free, store->space.reserve);
	const u64 unowed = room_beyond(store, store->pledges.owed);
	const u64 wanted =
		ROUND_DOWN(MIN(MIN(spare, unowed), most), UNIT_BLOCKS);
	u64 got = 0;

	for (u64 least = CHUNK_BLOCKS; least >= UNIT_BLOCKS; least /= 2)
		got += offer_runs(store, kv, least, wanted - got);
	return got;
}

bool space_offer_all(struct store *store, u64 bytes)
{
	const struct kv_space kv = kv_space(store->kv);
	const u64 blocks = DIV_ROUND_UP(bytes, UNIT_BYTES) * UNIT_BLOCKS;

	if (offer(store, &kv, blocks) < blocks)
		store->space.offered.count = 0;
	return store->space.offered.count;
}

bool space_offer_chunks(struct store *store)
{
	const struct kv_space kv = kv_space(store->kv);
	struct space *space = &store->space;

	space->metadata_full = kv.full; /* the catalog may have filled it */
	if (space->offered.count || space->searched || !kv.wants_chunk)
		return space->offered.count;
	offer(store, &kv, CHUNK_BLOCKS);
	space->searched = !space->offered.count;
	return space->offered.count;
}

int space_decide(struct store *store, struct claim *claim, bool adds,
		 struct waiter *waiter)
{
	const u64 growth = claim->blocks - claim->replaces;
	struct space *space = &store->space;
	const bool allowed = growth || adds ? may_grow(store, growth) :
					      !kv_space(store->kv).overfull;

	if (allowed && claim->blocks <= store->alloc.free)
		return 0;
	if (!claim->starving) {
		claim->starving = true;
		claim->settled = space->unsettled;
		space->starving++;
	}
	if (on_loan(store)) {
		list_add_tail(&store->stalled, &waiter->link);
		return -EAGAIN;
	}
	if (store->checkpoint.seq >= claim->settled &&
	    !reclaim_pending(store) && !(allowed && space->borrowed) &&
	    !(space->metadata_full &&
	      (store->checkpoint.chunks.count || space_offer_chunks(store))))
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
	/*
	 * Checkpoints fall between batches, so its first block stands for it.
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
	store->space.searched = false;
}
