// SPDX-License-Identifier: GPL-2.0
/* The catalog's records, which go to RocksDB directly and not through the log.
 */
#include "store/engine.h"

struct txn {
	struct job job;
	struct store *store;
	struct kv_batch *batch;
	u64 *dropped;
	size_t nr_dropped;
	bool grows;
	int refusal;
	int err;
	store_done_fn *done;
	void *arg;
};

int store_read_catalog(struct store *store,
		       int (*visit)(void *arg, struct slice key,
				    struct slice value),
		       void *arg)
{
	const struct slice none = { 0 };

	return kv_scan(store->kv, KV_CATALOG, none, none, visit, arg);
}

struct txn *txn_begin(struct store *store)
{
	struct txn *txn = xzalloc(sizeof(*txn));

	txn->store = store;
	txn->batch = kv_batch_new(store->kv);
	return txn;
}

void txn_put(struct txn *txn, struct slice key, struct slice value)
{
	kv_put(txn->batch, KV_CATALOG, key, value);
}

void txn_delete(struct txn *txn, struct slice key)
{
	kv_delete(txn->batch, KV_CATALOG, key);
}

void txn_drop_layer(struct txn *txn, u64 layer)
{
	state_put_dropped(txn->batch, layer);
	txn->dropped = xreallocarray(txn->dropped, txn->nr_dropped + 1,
				     sizeof(*txn->dropped));
	txn->dropped[txn->nr_dropped++] = layer;
}

void txn_grows(struct txn *txn)
{
	txn->grows = true;
}

static void commit(struct job *job)
{
	struct txn *txn = container_of(job, struct txn, job);

	if (txn->refusal)
		kv_batch_free(txn->batch);
	else
		txn->err = kv_commit(txn->batch);
	if (txn->err == -ENOSPC && kv_space(txn->store->kv).full) {
		txn->refusal = -ENOSPC;
		txn->err = 0;
	}
}

static void committed(struct job *job)
{
	struct txn *txn = container_of(job, struct txn, job);
	struct store *store = txn->store;
	const int err = txn->err ? -EIO : txn->refusal;

	store->jobs--;
	if (txn->err)
		store_fail(store, txn->err, "saving the catalog");
	for (size_t i = 0; i < txn->nr_dropped && !err; i++)
		reclaim_drop(store, txn->dropped[i]);
	if (txn->nr_dropped || kv_space(store->kv).wants_chunk)
		checkpoint_request(store);
	txn->done(txn->arg, err);
	free(txn->dropped);
	free(txn);
}

void txn_commit(struct txn *txn, store_done_fn *done, void *arg)
{
	struct store *store = txn->store;

	if (store->failed)
		txn->refusal = -EIO;
	else if (txn->grows && kv_space(store->kv).full)
		txn->refusal = -ENOSPC;
	txn->done = done;
	txn->arg = arg;
	txn->job.work = commit;
	txn->job.done = committed;
	store->jobs++;
	sched_job(store->sched, LANE_CATALOG, &txn->job);
}
