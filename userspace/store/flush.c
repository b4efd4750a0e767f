// SPDX-License-Identifier: GPL-2.0
#include "store/engine.h"

/* Recovery reads all data past the watermark, so this bounds its time. */
#define MAX_UNFLUSHED (256 * MiB / BLOCK_BYTES)
/* After this many flushes in a row that followed one batch, expect another. */
#define HABIT 4
#define QUICK_BARRIER (2 * MSEC)
/* How long a watermark waits for a write to carry it. */
#define WATERMARK_DELAY (10 * MSEC)

/*
 * Whether one client is committing on a fast device, and nobody else is busy.
 */
static bool may_block(const struct store *store)
{
	return store->flush.habit == HABIT &&
	       store->flush.took < QUICK_BARRIER && !store->log.nr_flying &&
	       !store->log.open && !checkpoint_held(store);
}

static void start_barrier(struct task *task)
{
	struct store *store = container_of(task, struct store, flush.start);
	struct dev *log_dev = super_home_dev(&store->super, store->dev);
	struct flush *flush = &store->flush;

	if (flush->running)
		return;
	flush->running = 1;
	flush->err = 0;
	flush->covers = store->log.applied; /* rule 3 */
	flush->unflushed = 0;
	list_take(&flush->covered, &flush->waiting);
	flush->started = sched_now(store->sched);
	flush->barrier.may_block = may_block(store);
	dev_submit(store->dev, &flush->barrier);
	if (log_dev == store->dev)
		return;
	flush->running++;
	flush->log_barrier.may_block = flush->barrier.may_block;
	dev_submit(log_dev, &flush->log_barrier);
}

static void barrier_done(struct store *store, int err)
{
	struct flush *flush = &store->flush;

	flush->err = err = flush->err ?: err;
	if (--flush->running)
		return;
	flush->took = sched_now(store->sched) - flush->started;
	if (err)
		store_fail(store, err, "flushing the device");
	else
		flush->durable = MAX(flush->durable, flush->covers);
	wake_all(&flush->covered, err ? -EIO : 0);
	if (!list_empty(&flush->waiting))
		sched_defer(store->sched, &flush->start);
	if (!timer_is_set(&flush->watermark) && !store->stopping)
		sched_timer(store->sched, &flush->watermark, WATERMARK_DELAY);
}

static void data_barrier_done(struct dev_io *io, int err)
{
	barrier_done(container_of(io, struct store, flush.barrier), err);
}

static void log_barrier_done(struct dev_io *io, int err)
{
	barrier_done(container_of(io, struct store, flush.log_barrier), err);
}

static void watermark_due(struct timer *timer)
{
	log_write_watermark(container_of(timer, struct store, flush.watermark));
}

/*
 * A database's commits are each a write and then a flush. Starting the barrier
 * with the write's reply hides the time that the flush takes to arrive.
 */
static bool flush_is_expected(struct store *store)
{
	struct flush *flush = &store->flush;

	if (++flush->batches > 1)
		flush->habit = 0;
	return flush->habit == HABIT && !store->log.nr_flying &&
	       !store->log.open;
}

void flush_note_write(struct store *store, u64 blocks)
{
	struct flush *flush = &store->flush;

	flush->dirty = store->log.applied;
	flush->unflushed += blocks;
	if (flush_is_expected(store) || flush->unflushed >= MAX_UNFLUSHED)
		sched_defer(store->sched, &flush->start);
}

bool flush_wait(struct store *store, struct waiter *waiter)
{
	struct flush *flush = &store->flush;

	if (flush->batches == 1 && flush->habit < HABIT)
		flush->habit++;
	flush->batches = 0;
	if (flush->dirty <= flush->durable)
		return true;
	if (flush->running && flush->dirty <= flush->covers) {
		list_add_tail(&flush->covered, &waiter->link);
	} else {
		list_add_tail(&flush->waiting, &waiter->link);
		sched_defer(store->sched, &flush->start);
	}
	return false;
}

void flush_init(struct store *store)
{
	struct flush *flush = &store->flush;

	flush->barrier.op = DEV_BARRIER;
	flush->barrier.done = data_barrier_done;
	flush->log_barrier.op = DEV_BARRIER;
	flush->log_barrier.done = log_barrier_done;
	flush->start.run = start_barrier;
	flush->watermark.fire = watermark_due;
	list_init(&flush->covered);
	list_init(&flush->waiting);
}

bool flush_stop(struct store *store)
{
	timer_cancel(&store->flush.watermark);
	task_cancel(&store->flush.start);
	return !store->flush.running;
}
