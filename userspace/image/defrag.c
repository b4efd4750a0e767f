// SPDX-License-Identifier: GPL-2.0
/*
 * In a full store the first blocks to move find only gaps, but leave whole
 * segments behind. So it makes further rounds, for as long as they pay.
 *
 * If everything is scattered, each gap is filled again before a segment
 * empties. A round is then a sweep: a pass for each zone of the device, which
 * empties that zone and so makes room for the next.
 */
#include <stdlib.h>
#include <string.h>

#include "base/grow.h"
#include "base/text.h"
#include "image/chore.h"
#include "image/defrag.h"
#include "image/private.h"

#define MAX_ROUNDS 8
#define MAX_ZONES 128
/* A round pays if it does away with one piece in so many. */
#define PAYS_ONE_IN 16
/* After a step that had to leave the free space to writes. */
#define GIVE_WAY (100 * MSEC)

/* Its layers may be merged or dropped meanwhile, and are then just empty. */
struct chain {
	u64 placement;
	u64 blocks;
	u64 *layers;
	size_t count;
};

/* Gives the layer below the chain. */
static const struct layer *add_chain(struct defragment *job,
				     const struct layer *top)
{
	struct chain chain = { .placement = top->image->head.info.placement };
	const struct layer *end = top->parent;
	size_t room = 1;

	for (; end && layer_successor(end); end = end->parent)
		room++;
	chain.layers = xreallocarray(NULL, room, sizeof(u64));
	for (const struct layer *layer = top; layer != end;
	     layer = layer->parent)
		chain.layers[chain.count++] = layer->id;
	chain.blocks = top->face ? stored_blocks(top->face) : UINT64_MAX;
	job->chains = room_for_one(job->chains, job->nr_chains, sizeof(chain));
	job->chains[job->nr_chains++] = chain;
	return end;
}

static void add_own_chains(struct defragment *job, const struct image *image)
{
	const struct layer *layer;

	list_for_each_entry(layer, &image->layers, member)
		if (!layer_successor(layer))
			add_chain(job, layer);
}

static void list_chains(struct defragment *job, const struct face *face)
{
	const struct roster *images = &job->catalog->by_uuid;
	const struct layer *below = NULL;

	if (!face) {
		for (size_t i = 0; i < images->count; i++)
			add_own_chains(job, images->items[i]);
	} else if (face->snap) {
		below = face->layer;
	} else {
		add_own_chains(job, face->image);
		below = oldest_layer(face->image)->parent;
	}
	while (below)
		below = add_chain(job, below);
}

static void aim(struct defragment *job, size_t at, u32 shard)
{
	job->at = at;
	job->shard = shard;
	job->step.next = job->first;
}

/* How many zones to sweep, or 0. Others' data would keep them from emptying. */
static u32 zones_to_sweep(const struct defragment *job)
{
	const u64 bytes = job->tally.blocks * BLOCK_BYTES;
	struct store_stats stats;

	array_stats(job->catalog->array, &stats);
	if (!job->thorough || job->tally.scattered * MiB < bytes / 4 ||
	    bytes < stats.data / 4 * 3 || stats.avail > stats.total / 3)
		return 0;
	return MIN(2 * stats.total / MAX(stats.avail, 1), MAX_ZONES);
}

/* Counts the pass that has ended, and gives whether another is worth it. */
static bool end_pass(struct defragment *job)
{
	struct layer_defrag *step = &job->step;
	const struct defrag_tally earlier = job->tally;
	const bool swept = step->zones;
	u64 before;

	job->tally = step->tally;
	job->tally.moved += earlier.moved;
	/* A pass reads only what it moves, and two may meet the same damage. */
	job->tally.damaged = MAX(job->tally.damaged, earlier.damaged);
	if (job->round)
		job->tally.pieces_before = earlier.pieces_before;
	step->tally = (struct defrag_tally){ 0 };
	aim(job, 0, 0);
	if (++step->zone < step->zones)
		return true;

	before = job->round ? job->pieces : job->tally.pieces_before;
	job->pieces = job->tally.pieces_after;
	step->zone = 0;
	step->zones = zones_to_sweep(job);
	return ++job->round < MAX_ROUNDS && job->tally.scattered &&
	       (job->pieces + before / PAYS_ONE_IN < before ||
		(step->zones && !swept));
}

static void finish(struct defragment *job, int err)
{
	for (size_t i = 0; i < job->nr_chains; i++)
		free(job->chains[i].layers);
	free(job->chains);
	job->done(job, err);
}

static int explain(struct error *error, int err)
{
	if (err == -ENOSPC)
		return fail(
			error, err,
			"defragmentation needs %s of free space, and room for metadata; remove something, or use 'urbd store grow'",
			size_text(DEFRAG_LEAST_SPACE).text);
	return fail(error, err, "cannot defragment: %s; see 'urbd health'",
		    err == -ENODEV ? "a store is missing" : strerror(-err));
}

/* While clients are at work, it rests for as long as each step took. */
static void stepped(void *arg, int err)
{
	struct defragment *job = arg;
	struct catalog *catalog = job->catalog;
	u64 rest = 1;

	if (err) {
		finish(job, explain(job->error, err));
		return;
	}
	if (job->step.next == job->position)
		rest = GIVE_WAY;
	else if (catalog->watch.requests != job->requests)
		rest += sched_now(catalog->sched) - job->started;
	sched_timer(catalog->sched, &job->timer, rest);
}

/*
 * Nobody knows how many rounds there will be: each gets half of what is left.
 */
static void estimate(struct defragment *job, u32 shards)
{
	double done = (double)(job->step.next - job->first) /
		      (double)(job->step.end - job->first);

	done = (done + job->shard) / shards;
	done = (done + (double)job->at) / (double)job->nr_chains;
	done = (done + job->step.zone) / MAX(job->step.zones, 1);
	job->percent = (u32)(100 - (100 - 50 * done) / (1 << job->round));
}

/* Gives false if the pass has no more steps. */
static bool take_step(struct defragment *job)
{
	struct catalog *catalog = job->catalog;
	struct layer_defrag *step = &job->step;

	while (job->at < job->nr_chains) {
		const struct chain *chain = &job->chains[job->at];
		const u32 shards =
			array_shards(catalog->array, chain->placement);

		step->end = MIN(chain->blocks, job->end ?: UINT64_MAX);
		if (job->shard >= shards) {
			aim(job, job->at + 1, 0);
		} else if (step->next >= step->end) {
			aim(job, job->at, job->shard + 1);
		} else {
			estimate(job, shards);
			step->layers = chain->layers;
			step->count = chain->count;
			job->started = sched_now(catalog->sched);
			job->requests = catalog->watch.requests;
			job->position = step->next;
			array_defrag(catalog->array, chain->placement,
				     job->shard, step, stepped, job);
			return true;
		}
	}
	return false;
}

static void advance(struct timer *timer)
{
	struct defragment *job = container_of(timer, struct defragment, timer);

	if (!job->proceed(job))
		finish(job, interrupted(job->error));
	else if (!take_step(job) && !(end_pass(job) && take_step(job)))
		finish(job, 0);
}

/* What a failed store has to say, the first step will bring. */
static void settled(void *arg, int err)
{
	advance(&((struct defragment *)arg)->timer);
}

void defragment_start(struct defragment *job, struct catalog *catalog,
		      const struct image_info *info)
{
	job->catalog = catalog;
	job->step.thorough = job->thorough;
	job->timer.fire = advance;
	list_chains(job, info ? face_of(info) : NULL);
	aim(job, 0, 0);
	array_settle(catalog->array, false, settled, job);
}
