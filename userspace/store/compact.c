// SPDX-License-Identifier: GPL-2.0
/* Starting a compaction of all the metadata, on request. */
#include "store/engine.h"

struct compaction_start {
	struct job job;
	struct store *store;
	int err;
	store_done_fn *done;
	void *arg;
};

static void work(struct job *job)
{
	struct compaction_start *start =
		container_of(job, struct compaction_start, job);

	start->err = kv_compact(start->store->kv);
}

static void started(struct job *job)
{
	struct compaction_start *start =
		container_of(job, struct compaction_start, job);

	start->store->jobs--;
	if (start->err)
		store_fail(start->store, start->err, "compacting the metadata");
	start->done(start->arg, start->err ? -EIO : 0);
	free(start);
}

void store_compact(struct store *store, store_done_fn *done, void *arg)
{
	struct compaction_start *start = xzalloc(sizeof(*start));

	*start = (struct compaction_start){
		.job = { .work = work, .done = started },
		.store = store,
		.done = done,
		.arg = arg,
	};
	store->jobs++;
	sched_job(store->sched, LANE_CATALOG, &start->job);
}
