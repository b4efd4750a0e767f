// SPDX-License-Identifier: GPL-2.0
/*
 * In a full store the first blocks to move find only gaps, but leave whole
 * segments behind. So it makes further passes, for as long as they pay.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/comparison.h"
#include "image/defrag.h"
#include "image/private.h"

#define MAX_PASSES 8
/* A pass pays if it does away with one piece in so many. */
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

/* Whether @layer is in the chain of its only child. */
static bool continues(const struct layer *layer)
{
	const struct layer *child =
		list_first(&layer->children, struct layer, sibling);

	return child && child->sibling.next == &layer->children &&
	       child->image == layer->image;
}

/* Gives the layer below the chain. */
static const struct layer *add_chain(struct defragment *job,
				     const struct layer *top)
{
	struct chain chain = { .placement = top->image->head.info.placement };
	const struct layer *end = top->parent;
	size_t room = 1;

	for (; end && continues(end); end = end->parent)
		room++;
	chain.layers = xreallocarray(NULL, room, sizeof(u64));
	for (const struct layer *layer = top; layer != end;
	     layer = layer->parent)
		chain.layers[chain.count++] = layer->id;
	chain.blocks = top->face ? stored_blocks(top->face) : UINT64_MAX;
	if (powerof2(job->nr_chains))
		job->chains = xreallocarray(job->chains, 2 * job->nr_chains,
					    sizeof(chain));
	job->chains[job->nr_chains++] = chain;
	return end;
}

static void add_own_chains(struct defragment *job, const struct image *image)
{
	const struct layer *layer;

	list_for_each_entry(layer, &image->layers, member)
		if (!continues(layer))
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

/* Counts the pass that has ended, and gives whether another is worth it. */
static bool end_pass(struct defragment *job)
{
	const struct defrag_tally pass = job->step.tally;
	const u64 before =
		job->pass ? job->tally.pieces_before : pass.pieces_before;
	const u64 moved = job->tally.moved + pass.moved;

	job->tally = pass;
	job->tally.pieces_before = before;
	job->tally.moved = moved;
	job->step.tally = (struct defrag_tally){ 0 };
	aim(job, 0, 0);
	return ++job->pass < MAX_PASSES && pass.scattered &&
	       pass.pieces_after + pass.pieces_before / PAYS_ONE_IN <
		       pass.pieces_before;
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

/* Nobody knows how many passes there will be: each gets most of what is left.
 */
static void estimate(struct defragment *job, u32 shards)
{
	double done = (double)(job->step.next - job->first) /
		      (double)(job->step.end - job->first);
	double left = 1;

	done = (done + job->shard) / shards;
	done = (done + (double)job->at) / (double)job->nr_chains;
	for (u32 i = 0; i < job->pass; i++)
		left *= 0.2;
	job->percent = (u32)(100 * (1 - left * (1 - 0.8 * done)));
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
