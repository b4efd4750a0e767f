// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/counter.h"
#include "store/engine.h"

/* Disks ignore shorter discards, and files splinter under them. */
#define LEAST_BLOCKS (64 * KiB / BLOCK_BYTES)
#define STEP_SEGMENTS 64
#define LEAST_REST MSEC
/* How long to leave the space to writes that are short of it. */
#define GIVE_WAY (100 * MSEC)

static void work(struct job *job)
{
	struct store *store = container_of(job, struct store, discard.job);
	struct discard *discard = &store->discard;

	discard->err = 0;
	for (size_t i = 0; i < discard->runs.count && !discard->err; i++) {
		const struct run run = discard->runs.items[i];
		const u64 bytes = run.count * BLOCK_BYTES;

		discard->err = store->dev->ops->discard(
			store->dev, run.addr * BLOCK_BYTES, bytes);
		count_up(COUNT_device_discard_bytes, discard->err ? 0 : bytes);
	}
}

/* A discard that fails loses nothing, so the store goes on. */
static void note_failure(struct store *store)
{
	struct discard *discard = &store->discard;

	if (!discard->warned)
		report(REPORT_WARNING,
		       "%s: cannot discard freed space: %s; turn off bdev_enable_discard",
		       store->dev->name, strerror(-discard->err));
	discard->warned = true;
	if (discard->err == -EOPNOTSUPP)
		store->dev->discards = false;
}

static void step(struct timer *timer);

static void plan_step(struct store *store, u64 delay)
{
	struct discard *discard = &store->discard;

	if (!discard->nr_queued || discard->held || store->stopping ||
	    !store->dev->discards || timer_is_set(&discard->next))
		return;
	discard->next.fire = step;
	sched_timer(store->sched, &discard->next, delay);
}

/* Resting as long as a step took leaves the device half of its time. */
static void done(struct job *job)
{
	struct store *store = container_of(job, struct store, discard.job);
	struct discard *discard = &store->discard;

	for (size_t i = 0; i < discard->runs.count; i++)
		alloc_release(&store->alloc, discard->runs.items[i]);
	discard->runs.count = 0;
	discard->held = 0;
	if (discard->err)
		note_failure(store);
	plan_step(store,
		  MAX(sched_now(store->sched) - discard->started, LEAST_REST));
	store->space.searched = false;
	wake_all(&store->stalled, 0);
}

static u64 pop_segment(struct discard *discard)
{
	u64 *word, bit;

	while (!discard->queued[discard->cursor])
		discard->cursor = (discard->cursor + 1) % discard->words;
	word = &discard->queued[discard->cursor];
	bit = __builtin_ctzll(*word);
	*word &= *word - 1;
	discard->nr_queued--;
	return discard->cursor * 64 + bit;
}

static void hold_free_runs(struct store *store, u64 segment)
{
	const u64 end = (segment + 1) * SEGMENT_BLOCKS;
	struct run run = { segment * SEGMENT_BLOCKS, 0 };

	do {
		run = alloc_find_next(&store->alloc, run.addr + run.count, end);
		if (run.count < LEAST_BLOCKS)
			continue;
		alloc_set_aside(&store->alloc, run);
		runs_add(&store->discard.runs, run.addr, run.count);
		store->discard.held += run.count;
	} while (run.count);
}

/* It holds about half of the free space at most, so that writes go on. */
static void step(struct timer *timer)
{
	struct store *store = container_of(timer, struct store, discard.next);
	struct discard *discard = &store->discard;

	if (store->failed)
		return;
	if (store->space.starving) {
		plan_step(store, GIVE_WAY);
		return;
	}
	for (u32 i = 0; i < STEP_SEGMENTS && discard->nr_queued &&
			discard->held <= store->alloc.free;
	     i++)
		hold_free_runs(store, pop_segment(discard));
	discard->cursor = (discard->cursor + 1) % discard->words;
	if (!discard->held) {
		plan_step(store, LEAST_REST);
		return;
	}
	discard->started = sched_now(store->sched);
	discard->job.work = work;
	discard->job.done = done;
	sched_job(store->sched, LANE_CONTROL, &discard->job);
}

/* The store may have grown. */
static void cover_device(struct discard *discard, u64 blocks)
{
	const size_t words = DIV_ROUND_UP(blocks / SEGMENT_BLOCKS, 64);

	if (discard->words < words)
		discard->queued =
			xreallocarray(discard->queued, words, sizeof(u64));
	while (discard->words < words)
		discard->queued[discard->words++] = 0;
}

static void queue_run(struct discard *discard, struct run run)
{
	const u64 last = (run.addr + run.count - 1) / SEGMENT_BLOCKS;

	for (u64 segment = run.addr / SEGMENT_BLOCKS; segment <= last;
	     segment++) {
		u64 *word = &discard->queued[segment / 64];
		const u64 bit = 1ULL << segment % 64;

		discard->nr_queued += !(*word & bit);
		*word |= bit;
	}
}

void discard_queue(struct store *store, const struct runs *runs)
{
	if (!store->dev->discards)
		return;
	cover_device(&store->discard, store->alloc.blocks);
	for (size_t i = 0; i < runs->count; i++)
		queue_run(&store->discard, runs->items[i]);
	plan_step(store, LEAST_REST);
}

bool discard_stop(struct store *store)
{
	timer_cancel(&store->discard.next);
	return !store->discard.held;
}

void discard_destroy(struct store *store)
{
	discard_stop(store);
	runs_destroy(&store->discard.runs);
	free(store->discard.queued);
}
