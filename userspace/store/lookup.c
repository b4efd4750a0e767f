// SPDX-License-Identifier: GPL-2.0
/*
 * Loads go to a helper thread in trips: waking a thread, and waiting for the
 * device, cost more than finding a page.
 */
#include <string.h>

#include "base/clock.h"
#include "base/counter.h"
#include "store/engine.h"
#include "store/lookup.h"
#include "store/saved.h"

/* Below this depth, asking every layer is cheaper than asking their maps. */
#define SIFT_DEPTH 3
#define MAX_TRIPS 4
/* Several short trips overlap better than a long one. */
#define USUAL_LOADS 8
#define MAX_LOADS 16
/* While one trip is under way, another leaves only with so many. */
#define ENOUGH_LOADS 4

struct lookup {
	struct job job; /* of a seek */
	struct index *index;
	const struct view *view;
	enum plane plane;
	u64 first, end; /* page numbers */
	struct stack stack;
	bool holding; /* back the checkpoints of @era */
	u32 era;
	int err;
	struct list waiters;
	struct list link;
	struct list boarding;

	u64 found, *result; /* of a seek */
	struct page pages[]; /* of a load */
};

/* Where the value of a key goes. */
struct target {
	struct page *page;
	bool top;
};

struct query {
	struct page_key *keys;
	struct target *targets;
	size_t count, room;
};

struct trip {
	struct job job;
	struct index *index;
	u32 count;
	struct lookup *loads[MAX_LOADS];
};

static void copy_stack(struct lookup *lookup)
{
	const struct view *view = lookup->view;

	lookup->stack = (struct stack){
		.id = view->id,
		.version = view->version,
		.thaws = lookup->index->thaws,
		.order = view->order,
		.count = view->nr_layers,
		.layers = xreallocarray(lookup->stack.layers, view->nr_layers,
					sizeof(u64)),
	};
	for (size_t i = 0; i < view->nr_layers; i++)
		lookup->stack.layers[i] = view->layers[view->nr_layers - 1 - i];
}

static struct store *store_of(const struct lookup *lookup)
{
	return container_of(lookup->index, struct store, index);
}

/*
 * Changes that were saved and forgotten meanwhile are in neither place. Later
 * checkpoints then wait for the lookup, which they might outrun for ever.
 */
static bool must_repeat(struct lookup *lookup)
{
	if (lookup->err || (lookup->stack.thaws == lookup->index->thaws &&
			    lookup->stack.version == lookup->view->version))
		return false;
	if (!lookup->holding)
		lookup->era = checkpoint_hold(store_of(lookup));
	lookup->holding = true;
	return true;
}

static void finish(struct lookup *lookup)
{
	if (lookup->err)
		report(REPORT_ERROR, "cannot read the index: %s",
		       strerror(-lookup->err));
	if (list_linked(&lookup->link))
		list_del(&lookup->link);
	wake_all(&lookup->waiters, lookup->err ? -EIO : 0);
	if (lookup->holding)
		checkpoint_release(store_of(lookup), lookup->era);
	free(lookup->stack.layers);
	free(lookup);
}

static struct lookup *new_lookup(struct index *index, const struct view *view,
				 u64 first, u64 end, u64 nr_pages)
{
	struct lookup *lookup =
		xzalloc(sizeof(*lookup) + nr_pages * sizeof(struct page));

	lookup->index = index;
	lookup->view = view;
	lookup->first = first;
	lookup->end = end;
	list_init(&lookup->waiters);
	return lookup;
}

static void ask_page(struct query *query, struct lookup *lookup, size_t layer,
		     u64 page)
{
	const struct stack *stack = &lookup->stack;

	if (query->count == query->room) {
		query->room = 2 * query->room + MAX_LOADS;
		query->keys = xreallocarray(query->keys, query->room,
					    sizeof(*query->keys));
		query->targets = xreallocarray(query->targets, query->room,
					       sizeof(*query->targets));
	}
	query->keys[query->count] =
		page_key(page_owner(stack->layers[layer], lookup->plane),
			 lookup->first + page);
	query->targets[query->count++] =
		(struct target){ &lookup->pages[page],
				 layer + 1 == stack->count };
}

/* The newest layer comes last, so its entries win. */
static int ask(struct query *query, struct lookup *lookup)
{
	const u64 count = lookup->end - lookup->first;
	struct index *index = lookup->index;
	u32 *wanted = NULL;
	int err = 0;

	memset(lookup->pages, 0, count * sizeof(struct page));
	if (lookup->plane == PLANE_BLOCKS &&
	    lookup->stack.count >= SIFT_DEPTH) {
		wanted = xzalloc(lookup->stack.count * sizeof(*wanted));
		err = sieve_sift(&index->sieve, index->kv, &lookup->stack,
				 lookup->first, lookup->end, wanted);
	}
	for (size_t layer = 0; layer < lookup->stack.count && !err; layer++)
		for_each_bit(page, wanted ? wanted[layer] : bit_range(0, count))
			ask_page(query, lookup, layer, page);
	free(wanted);
	return err;
}

static int found_page(void *arg, size_t i, struct slice value)
{
	const struct target *target = &((struct query *)arg)->targets[i];
	struct page saved;
	const int err = page_decode(&saved, value);

	if (err)
		return err;
	page_drop(&saved, ADDR_NONE);
	page_overlay(target->page, &saved);
	if (target->top)
		target->page->mask = saved.mask;
	return 0;
}

static int read_pages(struct kv *kv, struct lookup *const *loads, u32 count)
{
	struct query query = { 0 };
	int err = 0;

	for (u32 i = 0; i < count && !err; i++)
		err = ask(&query, loads[i]);
	err = err ?: saved_get(kv, query.keys, query.count, found_page, &query);
	free(query.targets);
	free(query.keys);
	return err;
}

static void trip_work(struct job *job)
{
	struct trip *trip = container_of(job, struct trip, job);
	struct kv *kv = trip->index->kv;
	const u64 started = clock_now();
	const int err = read_pages(kv, trip->loads, trip->count);
	const u64 took = clock_now() - started;

	for (u32 i = 0; i < trip->count; i++) {
		/* Damage fails only the loads that need what it hit. */
		trip->loads[i]->err =
			err && trip->count > 1 ?
				read_pages(kv, &trip->loads[i], 1) :
				err;
		count_time(TIME_store_lookup, took);
	}
}

static void board(struct lookup *lookup)
{
	struct index *index = lookup->index;

	list_add_tail(&index->boarding, &lookup->boarding);
	index->nr_boarding++;
	sched_defer(index->sched, &index->depart);
}

static void admit(struct lookup *lookup)
{
	const u64 count = lookup->end - lookup->first;

	for (u64 i = 0; i < count; i++)
		share_note(lookup->index, &lookup->pages[i]);
	index_admit(lookup->index, lookup->view, lookup->plane, lookup->first,
		    lookup->pages, count);
}

static void trip_done(struct job *job)
{
	struct trip *trip = container_of(job, struct trip, job);
	struct index *index = trip->index;

	index->trips--;
	if (index->nr_boarding)
		sched_defer(index->sched, &index->depart);
	for (u32 i = 0; i < trip->count; i++) {
		struct lookup *lookup = trip->loads[i];

		if (must_repeat(lookup)) {
			board(lookup);
			continue;
		}
		if (!lookup->err)
			admit(lookup);
		finish(lookup);
	}
	free(trip);
}

static void start_trip(struct index *index)
{
	const u32 seats = CLAMP(index->nr_boarding / (MAX_TRIPS - index->trips),
				USUAL_LOADS, MAX_LOADS);
	struct trip *trip = xzalloc(sizeof(*trip));

	trip->index = index;
	trip->job.work = trip_work;
	trip->job.done = trip_done;
	for (; index->nr_boarding && trip->count < seats;
	     index->nr_boarding--) {
		struct lookup *lookup = container_of(
			list_shift(&index->boarding), struct lookup, boarding);

		copy_stack(lookup);
		trip->loads[trip->count++] = lookup;
	}
	index->trips++;
	sched_job(index->sched, LANE_LOOKUP, &trip->job);
}

static void depart(struct task *task)
{
	struct index *index = container_of(task, struct index, depart);

	while (index->trips < MAX_TRIPS &&
	       index->nr_boarding >= (index->trips ? ENOUGH_LOADS : 1))
		start_trip(index);
}

/* Each page of a map is a key in every layer, which no sieve can spare. */
static bool wants_neighbours(const struct index *index, const struct view *view,
			     enum plane plane)
{
	return index->cache.count < index->cache_limit &&
	       index->cache_limit == index->share.cached_pages &&
	       (plane == PLANE_BLOCKS || view->nr_layers < SIFT_DEPTH);
}

/*
 * Loads all the pages, cached or not, so that none can be evicted while the
 * others are read. While the cache has room, neighbours come along.
 */
static struct lookup *load(struct index *index, const struct view *view,
			   enum plane plane, u64 first, u64 end)
{
	struct lookup *lookup;

	list_for_each_entry(lookup, &index->lookups, link)
		if (lookup->view == view && lookup->plane == plane &&
		    lookup->first <= first && end <= lookup->end)
			return lookup;

	if (wants_neighbours(index, view, plane)) {
		first = ROUND_DOWN(first, LOOKUP_PAGES);
		end = ROUND_UP(end, LOOKUP_PAGES);
	}
	lookup = new_lookup(index, view, first, end, end - first);
	lookup->plane = plane;
	list_add_tail(&index->lookups, &lookup->link);
	index->depart.run = depart;
	board(lookup);
	return lookup;
}

bool lookup_pages(struct index *index, const struct view *view,
		  enum plane plane, u64 first, u64 end, struct page **pages,
		  struct waiter *waiter)
{
	first /= PAGE_SLOTS;
	end = DIV_ROUND_UP(end, PAGE_SLOTS);
	assert(end - first <= LOOKUP_PAGES);
	for (u64 n = first; n < end; n++) {
		pages[n - first] = index_cached(index, view, plane, n);
		if (!pages[n - first]) {
			struct lookup *lookup =
				load(index, view, plane, first, end);

			list_add_tail(&lookup->waiters, &waiter->link);
			return false;
		}
	}
	return true;
}

static void seek_work(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);

	lookup->found = lookup->end;
	for (size_t i = 0; i < lookup->stack.count && !lookup->err; i++) {
		struct page_walk walk = { page_owner(lookup->stack.layers[i],
						     PLANE_MAP),
					  lookup->first, lookup->found };

		lookup->err =
			saved_walk(lookup->index->kv, &walk, 0, NULL, NULL);
		lookup->found = MIN(lookup->found, walk.next);
	}
}

static void start_seek(struct lookup *lookup)
{
	copy_stack(lookup);
	sched_job(lookup->index->sched, LANE_LOOKUP, &lookup->job);
}

static void seek_done(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);

	if (must_repeat(lookup)) {
		start_seek(lookup);
		return;
	}
	*lookup->result = index_next_changed_map(lookup->index, lookup->view,
						 lookup->first, lookup->found);
	finish(lookup);
}

void lookup_next_map(struct index *index, const struct view *view, u64 number,
		     u64 limit, u64 *found, struct waiter *waiter)
{
	struct lookup *lookup = new_lookup(index, view, number, limit, 0);

	lookup->result = found;
	lookup->job.work = seek_work;
	lookup->job.done = seek_done;
	list_add_tail(&lookup->waiters, &waiter->link);
	start_seek(lookup);
}
