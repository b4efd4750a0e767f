// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/clock.h"
#include "base/counter.h"
#include "store/engine.h"

#define NO_FAILURE UINT64_MAX
/* How long changes may stay unsaved. */
#define LINGER (5 * SEC)
/* Recovery reads each changed page, so this keeps it short. */
#define DUE_PAGES 16384

static bool has_changes(const struct store *store)
{
	const struct changes *active = store->index.active;

	return active->count || active->orphans.count;
}

static int save(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;
	const int err = kv_add_chunks(store->kv, &checkpoint->chunks);

	if (err || (checkpoint->position.seq == checkpoint->seq &&
		    checkpoint->position.epoch == store->log.epoch))
		return err;
	return dev_barrier(store->dev) ?: /* rule 5 */
		       fold_changes(store->kv, store->index.frozen,
				    checkpoint->position, &checkpoint->freed,
				    &store->pledges.step);
}

static void work(struct job *job)
{
	struct store *store = container_of(job, struct store, checkpoint.job);
	struct checkpoint *checkpoint = &store->checkpoint;
	const u64 started = clock_now();

	checkpoint->err =
		save(store) ?:
			      reclaim_work(&store->reclaim, store->kv,
					   &checkpoint->freed, &store->pledges.step);
	if (!checkpoint->err)
		checkpoint->err =
			defrag_work(store, &checkpoint->freed) ?:
				pledges_count(&store->pledges.step, store->kv);
	count_time(TIME_store_checkpoint, clock_now() - started);
}

/* Recovery must be able to save two generations in one batch. */
static void set_limits(struct store *store)
{
	/* The last write to be let in may pass the limit by this much. */
	const u64 excess = index_cost_for(RECORD_MAX_BLOCKS, BLOCK_SHIFT + 8);

	store->checkpoint.cost_limit = fold_cost_limit(store->kv) / 2 - excess;
}

static void freeze(struct store *store, struct log_position position)
{
	struct checkpoint *checkpoint = &store->checkpoint;

	index_freeze(&store->index);
	space_freeze(store);
	pledges_freeze(&store->pledges);
	set_limits(store);
	checkpoint->state = CHECKPOINT_SAVING;
	checkpoint->position = position;
	checkpoint->chunks = store->space.offered;
	store->space.offered = (struct runs){ 0 };
	checkpoint->wanted = false;
	checkpoint->era ^= 1;
	checkpoint->frozen_failure = checkpoint->active_failure;
	checkpoint->active_failure = NO_FAILURE;
	list_take(&checkpoint->covered, &checkpoint->waiting);
	timer_cancel(&checkpoint->due);
}

/* Lookups from now on find the index as it was saved, with any moves. */
static void publish(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;
	const struct runs *orphans = &store->index.frozen->orphans;
	const struct lifetime more = fold_lifetime(store->index.frozen);

	if (checkpoint->err)
		return;
	for (size_t i = 0; i < orphans->count; i++)
		runs_add(&checkpoint->freed, orphans->items[i].addr,
			 orphans->items[i].count);
	for (u32 i = 0; i < LIFETIME_FIGURES; i++)
		checkpoint->lifetime.figures[i] += more.figures[i];
	index_thaw(&store->index);
	checkpoint->moved = defrag_publish(store);
}

static void thaw(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;
	const struct runs *freed = &checkpoint->freed;
	int err = 0;

	for (size_t i = 0; i < freed->count && !err; i++)
		err = alloc_release(&store->alloc, freed->items[i]);
	if (err)
		store_fail(store, err, "freeing blocks");
	else
		discard_queue(store, freed);
	pledges_thaw(&store->pledges);
	space_thaw(store);
	checkpoint->seq = checkpoint->position.seq;
	checkpoint->frozen_failure = NO_FAILURE;
	checkpoint->count++;
	store->flush.durable = MAX(store->flush.durable, checkpoint->seq);
}

/* After a failure the changes stay frozen, where reads still find them. */
static void finish(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;
	u64 rest;

	if (checkpoint->err)
		store_fail(store, checkpoint->err, "saving the index");
	else
		thaw(store);
	checkpoint->freed.count = 0;
	runs_destroy(&checkpoint->chunks);
	rest = reclaim_finish(store);
	defrag_finish(store);
	checkpoint->state = CHECKPOINT_IDLE;

	wake_all(&checkpoint->covered, store->failed ? -EIO : 0);
	wake_all(&store->stalled, 0);
	if (store->failed || store->stopping)
		return;
	if (reclaim_pending(store))
		sched_timer(store->sched, &checkpoint->due, rest);
	else if (kv_space(store->kv).wants_chunk ||
		 defrag_pending(&store->defrag))
		checkpoint->wanted = true;
	checkpoint_consider(store);
}

/*
 * Rule 5. Reads that began after the freeze may have found a block that moved.
 */
static void await_reads(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;

	if (checkpoint->moved && !checkpoint->readers[!checkpoint->era]) {
		checkpoint->moved = false;
		checkpoint->era ^= 1;
	}
	if (checkpoint->readers[!checkpoint->era])
		checkpoint->state = CHECKPOINT_AWAITING_READS;
	else
		finish(store);
}

static void done(struct job *job)
{
	struct store *store = container_of(job, struct store, checkpoint.job);

	publish(store);
	await_reads(store);
}

static void start(struct task *task)
{
	struct store *store =
		container_of(task, struct store, checkpoint.start);
	struct checkpoint *checkpoint = &store->checkpoint;
	bool has_chunks;

	if (store->failed)
		wake_all(&checkpoint->waiting, -EIO);
	if (checkpoint->state != CHECKPOINT_IDLE)
		return;
	if (store->failed) {
		reclaim_finish(store);
		defrag_finish(store);
		return;
	}
	has_chunks = space_offer_chunks(store);
	if (checkpoint->seq == store->log.applied && !reclaim_pending(store) &&
	    !defrag_pending(&store->defrag) && !has_chunks) {
		checkpoint->wanted = false;
		wake_all(&checkpoint->waiting, 0);
		/*
		 * What they waited for has lapsed, and nothing else is coming.
		 */
		if (!store->log.open && !store->log.nr_flying)
			wake_all(&store->stalled, 0);
		return;
	}
	freeze(store,
	       (struct log_position){ store->log.epoch, store->log.applied });
	reclaim_plan(&store->reclaim);
	defrag_plan(store);
	sched_job(store->sched, LANE_CHECKPOINT, &checkpoint->job);
}

void checkpoint_now(struct store *store, struct log_position position)
{
	space_offer_chunks(store);
	freeze(store, position);
	work(&store->checkpoint.job);
	store->log.epoch = position.epoch;
	publish(store);
	finish(store);
}

void checkpoint_request(struct store *store)
{
	store->checkpoint.wanted = true;
	sched_defer(store->sched, &store->checkpoint.start);
}

void checkpoint_wait(struct store *store, struct waiter *waiter)
{
	list_add_tail(&store->checkpoint.waiting, &waiter->link);
	checkpoint_request(store);
}

/*
 * Writes must go on while it runs. They share the log and the free space with
 * it, but get a new generation, and a larger one costs less for each write.
 */
static bool is_due(const struct store *store)
{
	const struct checkpoint *checkpoint = &store->checkpoint;
	const struct changes *active = store->index.active;

	return active->count >= DUE_PAGES ||
	       active->pages >= checkpoint->page_limit / 8 * 7 ||
	       active->cost >= checkpoint->cost_limit / 8 * 7 ||
	       active->written > store->alloc.free / 2 ||
	       store->log.next - checkpoint->seq >=
		       store->super.log_size / BLOCK_BYTES / 2;
}

void checkpoint_consider(struct store *store)
{
	struct checkpoint *checkpoint = &store->checkpoint;

	if (store->stopping || checkpoint->state != CHECKPOINT_IDLE)
		return;
	if (checkpoint->wanted || is_due(store))
		checkpoint_request(store);
	else if (has_changes(store) && !timer_is_set(&checkpoint->due))
		sched_timer(store->sched, &checkpoint->due, LINGER);
}

static void timer_due(struct timer *timer)
{
	checkpoint_request(container_of(timer, struct store, checkpoint.due));
}

bool checkpoint_has_room(const struct store *store, u64 pages, u64 cost)
{
	const struct changes *active = store->index.active;

	return active->pages + pages < store->checkpoint.page_limit &&
	       active->cost + cost < store->checkpoint.cost_limit;
}

void checkpoint_note_failure(struct store *store, u64 seq)
{
	store->checkpoint.active_failure =
		MIN(store->checkpoint.active_failure, seq);
}

u64 checkpoint_first_failure(const struct store *store)
{
	return MIN(store->checkpoint.frozen_failure,
		   store->checkpoint.active_failure);
}

u32 checkpoint_hold(struct store *store)
{
	store->checkpoint.readers[store->checkpoint.era]++;
	return store->checkpoint.era;
}

void checkpoint_release(struct store *store, u32 era)
{
	struct checkpoint *checkpoint = &store->checkpoint;

	if (!--checkpoint->readers[era] && era != checkpoint->era &&
	    checkpoint->state == CHECKPOINT_AWAITING_READS)
		await_reads(store);
}

bool checkpoint_held(const struct store *store)
{
	return store->checkpoint.readers[0] || store->checkpoint.readers[1];
}

void checkpoint_init(struct store *store, u64 page_limit)
{
	struct checkpoint *checkpoint = &store->checkpoint;

	checkpoint->page_limit = page_limit;
	checkpoint->frozen_failure = NO_FAILURE;
	checkpoint->active_failure = NO_FAILURE;
	checkpoint->start.run = start;
	checkpoint->due.fire = timer_due;
	checkpoint->job.work = work;
	checkpoint->job.done = done;
	list_init(&checkpoint->waiting);
	list_init(&checkpoint->covered);
}

bool checkpoint_stop(struct store *store)
{
	timer_cancel(&store->checkpoint.due);
	task_cancel(&store->checkpoint.start);
	return store->checkpoint.state == CHECKPOINT_IDLE;
}

void checkpoint_destroy(struct store *store)
{
	checkpoint_stop(store);
	runs_destroy(&store->checkpoint.freed);
	runs_destroy(&store->space.offered);
}
