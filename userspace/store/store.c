// SPDX-License-Identifier: GPL-2.0
/* A store's life: making, opening and closing it, and its figures. */
#include <string.h>

#include "store/recover.h"
#include "store/request.h"
#include "store/side.h"

#define FORMAT_MEMORY (8 * MiB)

static int fill_database(struct kv *kv, const struct catalog_record *records,
			 size_t count)
{
	struct kv_batch *batch = kv_batch_new(kv);

	state_put_position(batch, (struct log_position){ .epoch = 1 });
	for (size_t i = 0; i < count; i++)
		kv_put(batch, KV_CATALOG, records[i].key, records[i].value);
	return kv_commit(batch);
}

int store_format(struct dev *dev, u64 size,
		 const struct catalog_record *records, size_t count,
		 struct error *error)
{
	const struct kv_config config = state_kv_config(FORMAT_MEMORY, true);
	struct super super;
	struct kv *kv;
	int err = super_plan(&super, size, error) ?:
			  kv_create(dev, &super, &config, &kv, error);

	if (err)
		return err;
	super.compat = dev->sparse ? COMPAT_SPARSE : 0;
	err = fill_database(kv, records, count);
	kv_close(kv);
	/* The superblock goes last: until then, this is not a store. */
	err = err ?: log_prewrite(dev, &super);
	err = err ?: dev_barrier(dev);
	err = err ?: super_write(dev, &super);
	if (err)
		return fail(error, err, "cannot write to %s: %s", dev->name,
			    strerror(-err));
	return 0;
}

static void hint_lifetimes(struct store *store)
{
	static const enum dev_lifetime lifetimes[PLACES] = {
		[PLACE_MAIN] = DEV_LIFE_LONG,
		[PLACE_DB] = DEV_LIFE_MEDIUM,
		[PLACE_WAL] = DEV_LIFE_SHORT,
	};

	for (enum place place = 0; place < PLACES; place++) {
		struct dev *dev = place == PLACE_MAIN ?
					  store->dev :
					  store->super.sides[place].dev;

		if (dev && dev->ops->expect)
			dev->ops->expect(dev, lifetimes[place]);
	}
}

static int open_database(struct store *store, const struct store_config *config,
			 struct error *error)
{
	struct kv_config kv_config = state_kv_config(
		share_plan(config->memory).kv_bytes, config->single_threaded);
	struct dev *dev = store->dev;
	bool degraded;
	int err = sides_open(dev, &store->super, &degraded, error);

	if (err)
		return err;
	dev->sparse = store->super.compat & COMPAT_SPARSE;
	hint_lifetimes(store);
	if (degraded)
		report(REPORT_WARNING,
		       "%s: rewriting a damaged or outdated copy of the superblock",
		       dev->name);
	/* What a killed daemon left in the devices' caches must not vanish. */
	err = sides_stamp(dev, &store->super, degraded);
	if (err)
		return fail(error, err, "cannot write to %s%s: %s", dev->name,
			    super_home(&store->super) == PLACE_MAIN ?
				    "" :
				    " or its other devices",
			    strerror(-err));
	kv_config.annex = config->rocksdb_annex;
	return kv_open(dev, &store->super, &kv_config, &store->kv, error);
}

static void destroy(struct store *store)
{
	requests_destroy(store);
	spans_destroy(&store->spans);
	checkpoint_destroy(store);
	discard_destroy(store);
	pledges_destroy(&store->pledges);
	reclaim_destroy(&store->reclaim);
	log_destroy(store);
	index_destroy(&store->index);
	alloc_destroy(&store->alloc);
	kv_close(store->kv);
	/* If this fails, the old stamp is as good. */
	if (!store->failed && super_home(&store->super) != PLACE_MAIN)
		sides_stamp(store->dev, &store->super, false);
	sides_close(&store->super);
	free(store);
}

static void init_parts(struct store *store, u64 memory)
{
	const struct share share = share_plan(memory);

	list_init(&store->stalled);
	list_init(&store->volumes);
	defrag_init(&store->defrag);
	list_init(&store->spare_requests);
	index_init(&store->index, store->sched, store->kv, share.changed_pages,
		   share.cached_pages);
	share_set(&store->index, share);
	spans_init(&store->spans, store->dev);
	log_init(store);
	flush_init(store);
	checkpoint_init(store, share.changed_pages);
}

void store_set_memory(struct store *store, u64 memory)
{
	const struct share share = share_plan(MAX(memory, STORE_MIN_MEMORY));

	store->checkpoint.page_limit = share.changed_pages;
	share_set(&store->index, share);
	checkpoint_consider(store);
}

int store_open(struct dev *dev, struct sched *sched,
	       const struct store_config *config, struct store **out,
	       struct error *error)
{
	struct store *store = xzalloc(sizeof(*store));
	int err;

	assert(config->memory >= STORE_MIN_MEMORY);
	store->dev = dev;
	store->sched = sched;
	err = open_database(store, config, error);
	if (err) {
		sides_close(&store->super);
		free(store);
		return err;
	}
	init_parts(store, config->memory);
	err = store_recover(store, error);
	if (err) {
		destroy(store);
		return err;
	}
	*out = store;
	return 0;
}

bool store_stop(struct store *store)
{
	const bool flushed = flush_stop(store);
	const bool saved = checkpoint_stop(store);
	const bool discarded = discard_stop(store);

	store->stopping = true;
	return flushed && saved && discarded && !store->jobs &&
	       !store->log.open && !store->log.nr_flying;
}

int store_close(struct store *store)
{
	const struct log_position end = { store->log.epoch,
					  store->log.applied };
	const bool stopped = store_stop(store);
	int err;

	assert(stopped);
	if (!store->failed)
		checkpoint_now(store, end);
	err = store->failed ? -EIO : 0;
	destroy(store);
	return err;
}

void store_fail(struct store *store, int err, const char *what)
{
	if (store->failed)
		return;
	store->failed = true;
	fail(&store->failure, err,
	     "%s takes no more writes, because %s failed: %s. Mend the device, run `urbd store check` and restart urbdd",
	     store->dev->name, what,
	     err == -EUCLEAN ? "its metadata is damaged" : strerror(-err));
	report(REPORT_ERROR, "%s", store->failure.text);
	/* Each of these turns away whoever waits for it. */
	sched_defer(store->sched, &store->log.seal);
	sched_defer(store->sched, &store->checkpoint.start);
	wake_all(&store->stalled, -EIO);
}

u64 store_new_layer(struct store *store)
{
	return ++store->last_layer;
}

void store_stats(struct store *store, struct store_stats *stats)
{
	const struct kv_stats kv = kv_stats(store->kv);
	const u64 unused = space_unused(store) * BLOCK_BYTES;
	const u64 reserve = MIN(unused, store->space.reserve * BLOCK_BYTES);
	const u64 avail = space_avail(store) * BLOCK_BYTES;
	const u64 metadata = MIN(store->super.data_offset + GUARD_BYTES +
					 kv.places[PLACE_MAIN].total,
				 store->super.size - unused);

	*stats = (struct store_stats){
		.total = store->super.size,
		.data = store->super.size - metadata - unused,
		.metadata = metadata,
		.reserve = reserve,
		.pledged = unused - reserve - avail,
		.avail = avail,
		.metadata_used =
			store->super.data_offset + kv.places[PLACE_MAIN].used,
		.metadata_full = kv_space(store->kv).full,
		.reclaiming = reclaim_pending(store),
		.read_retries = store->read_retries,
		.bad_reads = store->bad_reads,
		.checkpoints = store->checkpoint.count,
		.index_bytes = store->index.nr_pages * sizeof(struct page),
		.kv = kv,
		.lifetime = store->checkpoint.lifetime,
		.failure = store->failed ? store->failure.text : NULL,
	};
	for_each_side(place)
		if (store->super.sides[place].dev)
			stats->side_paths[place] =
				store->super.sides[place].dev->name;
	memcpy(stats->uuid, store->super.uuid, sizeof(stats->uuid));
}

struct settling {
	struct waiter waiter;
	struct store *store;
	bool reclaim;
	store_done_fn *done;
	void *arg;
};

static void settled(struct waiter *waiter)
{
	struct settling *settling =
		container_of(waiter, struct settling, waiter);

	if (!waiter->err && settling->reclaim &&
	    reclaim_pending(settling->store)) {
		checkpoint_wait(settling->store, waiter);
		return;
	}
	settling->done(settling->arg, waiter->err);
	free(settling);
}

void store_settle(struct store *store, bool reclaim, store_done_fn *done,
		  void *arg)
{
	struct settling *settling = xzalloc(sizeof(*settling));

	*settling = (struct settling){
		.waiter.wake = settled,
		.store = store,
		.reclaim = reclaim,
		.done = done,
		.arg = arg,
	};
	checkpoint_wait(store, &settling->waiter);
}
