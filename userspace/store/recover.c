// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/engine.h"
#include "store/recover.h"
#include "store/replay.h"
#include "store/used.h"

struct layout {
	struct alloc *alloc;
	int err;
};

static void set_aside(void *arg, u64 offset, u64 len)
{
	struct layout *layout = arg;
	const struct run run = { offset / BLOCK_BYTES, len / BLOCK_BYTES };

	if (alloc_set_aside(layout->alloc, run))
		layout->err = -EUCLEAN;
}

int recover_layout(struct alloc *alloc, const struct super *super,
		   struct kv *kv)
{
	struct layout layout = { .alloc = alloc };

	alloc_grow(alloc, super->size / BLOCK_BYTES);
	set_aside(&layout, 0, super->data_offset);
	alloc_set_aside(alloc, space_guard(super->size));
	kv_for_each_range(kv, set_aside, &layout);
	return layout.err;
}

static int claim_word(void *alloc, u64 addr, u64 bits)
{
	return alloc_claim_word(alloc, addr, bits);
}

static int resume_drop(void *arg, u64 layer)
{
	reclaim_drop(arg, layer);
	return 0;
}

int recover_record(struct alloc *alloc, struct index *index,
		   const struct record *record)
{
	const struct run run = { record->addr, record->count };

	if (addr_is_data(record->addr) && alloc_claim(alloc, run))
		return -EUCLEAN;
	index_apply(index, NULL, record);
	return 0;
}

static int apply(void *arg, const struct record *record)
{
	struct store *store = arg;

	return recover_record(&store->alloc, &store->index, record);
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
	err = err ?: recover_layout(&store->alloc, &store->super, store->kv);
	err = err ?: used_scan(store->kv, claim_word, &store->alloc);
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
