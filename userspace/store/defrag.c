// SPDX-License-Identifier: GPL-2.0
#include "store/request.h"

#define MIN_BUDGET STRETCH_BLOCKS
#define MAX_BUDGET (32 * MiB / BLOCK_BYTES)
#define STEP_TIME (100 * MSEC)
/*
 * With no more than gaps to fill, a short step sooner frees something better.
 */
#define GAPS_BUDGET (4 * MiB / BLOCK_BYTES)

void defrag_init(struct defrag *defrag)
{
	list_init(&defrag->steps);
	defrag->budget = GAPS_BUDGET;
}

void store_defrag(struct store *store, struct layer_defrag *step,
		  store_done_fn *done, void *arg)
{
	step->done = done;
	step->arg = arg;
	store->jobs++;
	list_add_tail(&store->defrag.steps, &step->link);
	checkpoint_request(store);
}

/* It leaves half of the free space to writes, and all to those that lack it. */
static void borrow(struct store *store)
{
	struct defrag *defrag = &store->defrag;
	const u64 spare = MIN(space_avail(store), store->alloc.free) / 2;

	while (!store->space.starving && defrag->held < defrag->budget &&
	       defrag->held + SEGMENT_BLOCKS <= spare &&
	       (defrag->held < GAPS_BUDGET || alloc_is_roomy(&store->alloc)))
		defrag->held += alloc_take_segment(&store->alloc,
						   defrag->arrangement.zone,
						   &defrag->arrangement.room);
}

static struct run zone_of(const struct store *store,
			  const struct layer_defrag *step)
{
	const u64 all = store->alloc.blocks / SEGMENT_BLOCKS;
	const u64 blocks = DIV_ROUND_UP(all, step->zones) * SEGMENT_BLOCKS;

	return (struct run){ step->zone * blocks, blocks };
}

void defrag_plan(struct store *store)
{
	struct defrag *defrag = &store->defrag;

	defrag->arrangement.step =
		list_first(&defrag->steps, struct layer_defrag, link);
	if (!defrag->arrangement.step)
		return;
	if (defrag->arrangement.step->zones)
		defrag->arrangement.zone =
			zone_of(store, defrag->arrangement.step);
	defrag->started = sched_now(store->sched);
	if (space_avail(store) < DEFRAG_LEAST_SPACE / BLOCK_BYTES ||
	    kv_space(store->kv).full)
		defrag->arrangement.err = -ENOSPC;
	else
		borrow(store);
}

int defrag_work(struct store *store, struct runs *freed)
{
	struct arrangement *arrangement = &store->defrag.arrangement;

	if (!arrangement->step || arrangement->err)
		return 0;
	return arrange(arrangement, store->dev, store->kv, freed);
}

static int by_layer(const void *layer, const void *move)
{
	const u64 a = *(const u64 *)layer;
	const u64 b = ((const struct block_move *)move)->layer;

	return (a > b) - (a < b);
}

static bool sees_a_move(const struct volume *volume,
			const struct arrangement *arrangement)
{
	const struct view *view = &volume->view;

	/* A merge may have taken a cached block to a layer below the view. */
	if (volume->stack)
		return true;
	for (size_t i = 0; i < view->nr_layers; i++)
		if (bsearch(&view->layers[i], arrangement->moves,
			    arrangement->nr_moves, sizeof(struct block_move),
			    by_layer))
			return true;
	return false;
}

static void follow(struct index *index, const struct view *view,
		   const struct arrangement *arrangement)
{
	const struct block_move *moves = arrangement->moves;
	struct page *page = NULL;

	for (size_t i = 0; i < arrangement->nr_moves; i++) {
		const u64 number = moves[i].block / PAGE_SLOTS;
		const u64 slot = moves[i].block % PAGE_SLOTS;

		if (!i || number != moves[i - 1].block / PAGE_SLOTS)
			page = index_cached(index, view, PLANE_BLOCKS, number);
		if (page && page->entries[slot].addr == moves[i].from)
			page->entries[slot].addr = moves[i].to;
	}
}

bool defrag_publish(struct store *store)
{
	const struct arrangement *arrangement = &store->defrag.arrangement;
	const struct volume *volume;

	if (!arrangement->nr_moves)
		return false;
	list_for_each_entry(volume, &store->volumes, link)
		if (sees_a_move(volume, arrangement))
			follow(&store->index, &volume->view, arrangement);
	return true;
}

static void give_back(struct store *store)
{
	struct defrag *defrag = &store->defrag;
	struct runs *room = &defrag->arrangement.room;
	const u64 took = sched_now(store->sched) - defrag->started;
	u64 unused = 0;

	for (size_t i = 0; i < room->count; i++) {
		alloc_release(&store->alloc, room->items[i]);
		unused += room->items[i].count;
	}
	if (took > STEP_TIME)
		defrag->budget = MAX(defrag->budget / 2, MIN_BUDGET);
	else if (took < STEP_TIME / 2 && unused < defrag->held / 2)
		defrag->budget = MIN(defrag->budget * 2, MAX_BUDGET);
	runs_destroy(room);
	free(defrag->arrangement.moves);
	defrag->arrangement = (struct arrangement){ 0 };
	defrag->held = 0;
}

static void end_step(struct store *store, int err)
{
	struct layer_defrag *step =
		list_pop(&store->defrag.steps, struct layer_defrag, link);

	store->jobs--;
	step->done(step->arg, err);
}

void defrag_finish(struct store *store)
{
	struct defrag *defrag = &store->defrag;
	const int err = defrag->arrangement.err;

	if (defrag->arrangement.step) {
		give_back(store);
		if (!store->failed)
			end_step(store, err && err != -ENOSPC ? -EIO : err);
	}
	while (store->failed && defrag_pending(defrag))
		end_step(store, -EIO);
}
