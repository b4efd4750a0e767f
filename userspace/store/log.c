// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/engine.h"

#define MAX_FLYING 64
/*
 * With this many batches in flight the device has work, and the open one does
 * better to grow: every batch costs a log write.
 */
#define ENOUGH_FLYING 3
/* A batch this large waits for nothing. */
#define AMPLE_SLOTS 128

static u64 watermark(const struct store *store)
{
	return MIN(store->flush.durable, checkpoint_first_failure(store));
}

static void seal(struct store *store)
{
	struct log *log = &store->log;
	struct batch *batch = log->open;

	log->open = NULL;
	log->watermark = watermark(store);
	list_add_tail(&log->flying, &batch->link);
	log->nr_flying++;
	batch_submit(
		batch, store->dev, &store->super, log->seed,
		(struct log_stamp){ log->epoch, log->next, log->watermark });
	log->next = batch->end_seq;
}

static void apply(struct store *store, const struct batch *batch)
{
	for (u32 i = 0; i < batch->nr_records; i++)
		index_prefetch(&store->index, batch->views[i],
			       &batch->records[i]);
	for (u32 i = 0; i < batch->nr_records; i++)
		index_apply(&store->index, batch->views[i], &batch->records[i]);
}

/*
 * Replay might still find a failed write whole, or trust it. A checkpoint puts
 * it out of reach, so its failure is reported only after one (rule 4).
 */
static void abandon(struct store *store, struct batch *batch)
{
	struct waiter *waiter;

	report(REPORT_ERROR, "%s: a write failed: %s", store->dev->name,
	       strerror(-batch->data_err));
	for (u32 i = 0; i < batch->nr_records; i++) {
		const struct record *record = &batch->records[i];

		if (addr_is_data(record->addr))
			runs_add(&store->index.active->orphans, record->addr,
				 record->count);
	}
	checkpoint_note_failure(store, batch->seq);
	while ((waiter = list_pop(&batch->waiters, struct waiter, link))) {
		waiter->err = batch->data_err == -ENOSPC ? -ENOSPC : -EIO;
		checkpoint_wait(store, waiter);
	}
}

static void retire(struct store *store, struct batch *batch)
{
	store->log.pages -= batch->pages;
	store->log.cost -= batch->cost;
	wake_all(&batch->waiters, store->failed ? -EIO : 0);
	list_add_tail(&store->log.spare, &batch->link);
}

static void complete(struct store *store, struct batch *batch)
{
	if (batch->log_err)
		store_fail(store, batch->log_err, "writing the log");
	if (!store->failed) {
		store->log.applied = batch->end_seq;
		space_applied(store, batch->borrowed);
		if (batch->nr_records)
			flush_note_write(store, batch->nr_checksums);
		if (batch->data_err)
			abandon(store, batch);
		else
			apply(store, batch);
	}
	retire(store, batch);
}

/* Rule 2. */
static void batch_done(struct batch *ended)
{
	struct store *store = ended->store;
	struct log *log = &store->log;
	struct batch *batch;

	if (log->flying.next != &ended->link)
		return;
	while ((batch = list_first(&log->flying, struct batch, link)) &&
	       !batch->in_flight) {
		list_shift(&log->flying);
		log->nr_flying--;
		complete(store, batch);
	}
	if (log->open)
		sched_defer(store->sched, &log->seal);
	checkpoint_consider(store);
	wake_all(&store->stalled, 0);
}

static void seal_task(struct task *task)
{
	struct store *store = container_of(task, struct store, log.seal);
	struct log *log = &store->log;
	struct batch *batch = log->open;

	if (!batch)
		return;
	if (store->failed) {
		log->open = NULL;
		retire(store, batch);
	} else if (log->nr_flying < ENOUGH_FLYING ||
		   batch->slots >= AMPLE_SLOTS) {
		seal(store);
	}
}

/* The ring may be written up to where replay would start (rule 1). */
static bool open_batch(struct store *store)
{
	struct log *log = &store->log;
	const u64 ring_end =
		store->checkpoint.seq + store->super.log_size / BLOCK_BYTES;

	if (log->open)
		return true;
	if (log->nr_flying >= MAX_FLYING ||
	    log->next + BATCH_LOG_BLOCKS > ring_end)
		return false;
	/* The one used last is still in the CPU's cache. */
	if (list_empty(&log->spare)) {
		log->open = batch_new(store, batch_done);
	} else {
		log->open = container_of(log->spare.prev, struct batch, link);
		list_del(&log->open->link);
	}
	batch_reset(log->open);
	return true;
}

struct batch *log_join(struct store *store, const struct view *view, u32 slots,
		       u64 blocks, struct waiter *waiter)
{
	const u64 pages = index_pages_for(blocks);
	const u64 cost = index_cost_for(blocks, view->order);
	struct log *log = &store->log;
	struct batch *batch;

	assert(!store->failed && slots <= BATCH_SLOTS);
	if (log->open && (log->open->slots >= AMPLE_SLOTS ||
			  log->open->slots + slots > BATCH_SLOTS))
		seal(store);
	if (!checkpoint_has_room(store, log->pages, log->cost) ||
	    !open_batch(store)) {
		list_add_tail(&store->stalled, &waiter->link);
		return NULL;
	}
	batch = log->open;
	batch->slots += slots;
	batch->pages += pages;
	batch->cost += cost;
	log->pages += pages;
	log->cost += cost;
	list_add_tail(&batch->waiters, &waiter->link);
	sched_defer(store->sched, &log->seal);
	return batch;
}

void log_write_watermark(struct store *store)
{
	if (!store->failed &&
	    watermark(store) >
		    MAX(store->log.watermark, store->checkpoint.seq) &&
	    open_batch(store))
		sched_defer(store->sched, &store->log.seal);
}

/* A barrier after the first write to a fallocated extent is a slow one. */
int log_prewrite(struct dev *dev, const struct super *super)
{
	u8 *zeros = memset(xalloc_blocks(MiB / BLOCK_BYTES), 0, MiB);
	int err = 0;

	for (u64 done = 0; done < super->log_size && !err; done += MiB)
		err = dev_write(dev, zeros, MIN(MiB, super->log_size - done),
				super->log_offset + done);
	free(zeros);
	return err;
}

void log_init(struct store *store)
{
	struct log *log = &store->log;

	log->seed = log_seed(&store->super);
	log->seal.run = seal_task;
	list_init(&log->flying);
	list_init(&log->spare);
}

void log_destroy(struct store *store)
{
	struct batch *batch;

	task_cancel(&store->log.seal);
	while ((batch = list_pop(&store->log.spare, struct batch, link)))
		batch_free(batch);
}
