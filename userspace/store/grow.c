// SPDX-License-Identifier: GPL-2.0
/* Growing a store while it serves. */
#include <string.h>

#include "store/engine.h"

/* RocksDB gets this part of the new space, before data can scatter over it. */
#define METADATA_SHARE 80

struct growth {
	struct job job;
	struct store *store;
	struct super super; /* the new one, once @saved */
	bool saved;
	u64 size;
	struct run chunks; /* what RocksDB was given */
	struct error *error;
	int err;
	int write_err;
	store_done_fn *done;
	void *arg;
};

static int check_size(const struct growth *growth, u64 size)
{
	if (size > STORE_MAX_SIZE)
		return fail(growth->error, -EFBIG,
			    "a store holds at most %llu TiB",
			    STORE_MAX_SIZE >> 40);
	if (size < growth->super.size)
		return fail(growth->error, -EINVAL,
			    "the store has %llu MiB, and cannot shrink",
			    growth->super.size / MiB);
	return 0;
}

static int add_chunks(struct growth *growth, u64 old_size)
{
	const struct kv_space kv = kv_space(growth->store->kv);
	const u64 goal = growth->super.size / METADATA_SHARE;
	const u64 end = growth->super.size - GUARD_BYTES;
	const u64 lacking = (goal - MIN(goal, kv.total)) / CHUNK_BYTES;
	const u64 fitting =
		(end - MIN(end, old_size + CHUNK_BYTES)) / CHUNK_BYTES;
	const u64 listable = kv.max_chunks - MIN(kv.chunks, kv.max_chunks);
	const u64 count = MIN(lacking, fitting);
	const u64 blocks = MIN(count, listable) * CHUNK_BLOCKS;
	const struct runs runs = { .items = &growth->chunks,
				   .count = blocks > 0 };

	growth->chunks = (struct run){ end / BLOCK_BYTES - blocks, blocks };
	return kv_add_chunks(growth->store->kv, &runs);
}

static int enlarge_device(struct growth *growth)
{
	struct dev *dev = growth->store->dev;
	const int err =
		(growth->size ? check_size(growth, growth->size) : 0) ?:
			dev->ops->grow(dev, growth->size, growth->error);

	if (err)
		return err;
	growth->size = ROUND_DOWN(growth->size ?: dev->size, MiB);
	return check_size(growth, growth->size);
}

static void work(struct job *job)
{
	struct growth *growth = container_of(job, struct growth, job);
	const u64 old_size = growth->super.size;

	growth->err = growth->err ?: enlarge_device(growth);
	if (growth->err || growth->size == old_size)
		return;
	growth->super.size = growth->size;
	growth->write_err = super_write(growth->store->dev, &growth->super) ?:
				    add_chunks(growth, old_size);
	growth->saved = !growth->write_err;
}

static void use_new_space(struct store *store, const struct growth *growth)
{
	alloc_release(&store->alloc, space_guard(store->super.size));
	store->super.size = growth->super.size;
	store->super.generation = growth->super.generation;
	alloc_grow(&store->alloc, store->super.size / BLOCK_BYTES);
	alloc_set_aside(&store->alloc, space_guard(store->super.size));
	alloc_set_aside(&store->alloc, growth->chunks);
	space_init(store);
	wake_all(&store->stalled, 0);
	if (kv_space(store->kv).wants_chunk && !store->stopping)
		checkpoint_request(store);
}

static void done(struct job *job)
{
	struct growth *growth = container_of(job, struct growth, job);
	struct store *store = growth->store;

	store->jobs--;
	if (store->growth == growth)
		store->growth = NULL;
	if (growth->write_err) {
		store_fail(store, growth->write_err, "growing the store");
		growth->err =
			fail(growth->error, -EIO, "%s", store->failure.text);
	}
	if (growth->saved)
		use_new_space(store, growth);
	growth->done(growth->arg, growth->err);
	free(growth);
}

void store_grow(struct store *store, u64 size, struct error *error,
		store_done_fn *on_done, void *arg)
{
	struct growth *growth = xzalloc(sizeof(*growth));

	*growth = (struct growth){
		.job = { .work = work, .done = done },
		.store = store,
		.super = store->super,
		.size = size,
		.error = error,
		.done = on_done,
		.arg = arg,
	};
	if (store->failed)
		growth->err = fail(error, -EIO, "%s", store->failure.text);
	else if (store->growth)
		growth->err = fail(
			error, -EBUSY,
			"the store is already growing; try again when that has ended");
	else
		store->growth = growth;
	store->jobs++;
	sched_job(store->sched, LANE_CONTROL, &growth->job);
}
