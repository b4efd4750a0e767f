// SPDX-License-Identifier: GPL-2.0
/* The catalog's records go to RocksDB directly, and not through the log. */
#include "base/clock.h"
#include "base/counter.h"
#include "store/engine.h"

struct commit {
	struct job job;
	struct store *store;
	struct txn *txn;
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

static struct kv_batch *batch_of(struct kv *kv, const struct txn *txn)
{
	struct kv_batch *batch = kv_batch_new(kv);
	const struct txn_step *step;

	list_for_each_entry(step, &txn->steps, link) {
		if (step->kind == TXN_PUT)
			kv_put(batch, KV_CATALOG, step->key, step->value);
		else if (step->kind == TXN_DELETE)
			kv_delete(batch, KV_CATALOG, step->key);
		else
			state_put_dropped(batch, step->layer);
	}
	return batch;
}

static void work(struct job *job)
{
	struct commit *commit = container_of(job, struct commit, job);
	struct kv *kv = commit->store->kv;
	const u64 started = clock_now();

	if (!commit->refusal)
		commit->err = kv_commit(batch_of(kv, commit->txn));
	if (commit->err == -ENOSPC && kv_space(kv).full) {
		commit->refusal = -ENOSPC;
		commit->err = 0;
	}
	count_time(TIME_store_catalog_commit, clock_now() - started);
}

static void committed(struct job *job)
{
	struct commit *commit = container_of(job, struct commit, job);
	struct store *store = commit->store;
	const int err = commit->err ? -EIO : commit->refusal;
	const struct txn_step *step;
	bool drops = false;

	store->jobs--;
	if (commit->err)
		store_fail(store, commit->err, "saving the catalog");
	list_for_each_entry(step, &commit->txn->steps, link) {
		drops |= step->kind == TXN_DROP;
		if (step->kind == TXN_DROP && !err)
			reclaim_drop(store, step->layer);
	}
	if (drops || kv_space(store->kv).wants_chunk)
		checkpoint_request(store);
	commit->done(commit->arg, err);
	txn_free(commit->txn);
	free(commit);
}

static void start_commit(struct store *store, struct txn *txn, int refusal,
			 store_done_fn *done, void *arg)
{
	struct commit *commit = xzalloc(sizeof(*commit));

	*commit = (struct commit){
		.job = { .work = work, .done = committed },
		.store = store,
		.txn = txn,
		.refusal = refusal,
		.done = done,
		.arg = arg,
	};
	store->jobs++;
	sched_job(store->sched, LANE_CATALOG, &commit->job);
}

void store_commit(struct store *store, struct txn *txn, store_done_fn *done,
		  void *arg)
{
	const int full = txn->grows && kv_space(store->kv).full ? -ENOSPC : 0;

	start_commit(store, txn, store->failed ? -EIO : full, done, arg);
}
