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
	u64 chunks, chunks_end; /* the bytes that RocksDB was given */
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
	struct kv *kv = growth->store->kv;
	const u64 goal = growth->super.size / METADATA_SHARE;
	int err = 0;

	growth->chunks_end =
		ROUND_DOWN(growth->super.size - GUARD_BYTES, CHUNK_BYTES);
	growth->chunks = growth->chunks_end;
	while (!err && growth->chunks >= old_size + 2 * CHUNK_BYTES &&
	       kv_space(kv).total + CHUNK_BYTES <= goal) {
		growth->chunks -= CHUNK_BYTES;
		err = kv_add_chunk(kv, growth->chunks);
	}
	return err;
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
	alloc_set_aside(&store->alloc,
			(struct run){ growth->chunks / BLOCK_BYTES,
				      (growth->chunks_end - growth->chunks) /
					      BLOCK_BYTES });
	space_init(store);
	wake_all(&store->stalled, 0);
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
