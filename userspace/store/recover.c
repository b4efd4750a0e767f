// SPDX-License-Identifier: GPL-2.0
/* From the device to a running store. It reads the free list and the log. */
#include <string.h>

#include "store/engine.h"
#include "store/replay.h"
#include "store/used.h"

struct loader {
	struct store *store;
	int err;
};

static void set_aside(void *arg, u64 offset, u64 len)
{
	struct loader *loader = arg;
	const struct run run = { offset / BLOCK_BYTES, len / BLOCK_BYTES };

	loader->err =
		loader->err ?: alloc_set_aside(&loader->store->alloc, run);
}

static int claim_word(void *arg, u64 addr, u64 bits)
{
	struct store *store = arg;

	return alloc_claim_word(&store->alloc, addr, bits);
}

static int load_free_list(struct store *store)
{
	struct loader loader = { .store = store };

	alloc_grow(&store->alloc, store->super.size / BLOCK_BYTES);
	set_aside(&loader, 0, store->super.data_offset);
	set_aside(&loader, store->super.size - GUARD_BYTES, GUARD_BYTES);
	kv_for_each_range(store->kv, set_aside, &loader);
	return loader.err ?: used_scan(store->kv, claim_word, store);
}

static int resume_drop(void *arg, u64 layer)
{
	reclaim_drop(arg, layer);
	return 0;
}

static int apply(void *arg, const struct record *record)
{
	struct store *store = arg;
	const struct run run = { record->addr, record->count };

	if (addr_is_data(record->addr) && alloc_claim(&store->alloc, run))
		return -EUCLEAN;
	index_apply(&store->index, NULL, record);
	return 0;
}

int store_recover(struct store *store, struct error *error)
{
	struct replay replay = {
		.dev = store->dev,
		.super = &store->super,
		.apply = apply,
		.arg = store,
	};
	int err = state_read_position(store->kv, &replay.position);

	err = err   ?:
		      state_read_lifetime(store->kv,
					  &store->checkpoint.lifetime);
	err = err ?: state_scan_dropped(store->kv, resume_drop, store);
	err = err ?: load_free_list(store);
	if (err)
		return fail(
			error, err,
			"%s: cannot read the store's metadata: %s; run `urbd store check`",
			store->dev->name, strerror(-err));
	err = log_replay(&replay, error);
	if (err)
		return err;

	store->log.next = replay.position.seq;
	store->log.applied = replay.position.seq;
	space_init(store);
	/* Rule 6. If this fails, the store still serves what it can read. */
	replay.position.epoch++;
	checkpoint_now(store, replay.position);
	store->last_layer = store->log.epoch << 32;
	return 0;
}
