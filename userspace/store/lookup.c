// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/clock.h"
#include "base/counter.h"
#include "store/lookup.h"
#include "store/saved.h"

/* Below this depth, asking every layer is cheaper than asking their maps. */
#define SIFT_DEPTH 3

struct lookup {
	struct job job;
	struct index *index;
	const struct view *view;
	enum plane plane;
	u64 first, end; /* page numbers */
	u64 thaws, version;
	/* A copy for the job, the oldest first, which it may thin out. */
	u64 *layers;
	size_t nr_layers;
	u64 top;
	u32 order;
	int err;
	struct list waiters;
	struct list link;

	u64 found, *result; /* of a seek */
	struct page pages[]; /* of a load */
};

static void start(struct lookup *lookup)
{
	const struct view *view = lookup->view;

	lookup->thaws = lookup->index->thaws;
	lookup->version = view->version;
	lookup->order = view->order;
	lookup->top = view->layers[0];
	lookup->nr_layers = view->nr_layers;
	lookup->layers =
		xreallocarray(lookup->layers, view->nr_layers, sizeof(u64));
	for (size_t i = 0; i < view->nr_layers; i++)
		lookup->layers[i] = view->layers[view->nr_layers - 1 - i];
	sched_job(lookup->index->sched, LANE_LOOKUP, &lookup->job);
}

/* Changes that were saved and forgotten meanwhile are in neither place. */
static bool restart_if_stale(struct lookup *lookup)
{
	if (lookup->err || (lookup->thaws == lookup->index->thaws &&
			    lookup->version == lookup->view->version))
		return false;
	start(lookup);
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
	free(lookup->layers);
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

/* Reads the pages [@first, @end) of every layer, one layer after another. */
static int get_all(struct lookup *lookup, enum plane plane, u64 first, u64 end,
		   kv_found_fn *found, void *arg)
{
	const size_t count = end - first, nr_keys = count * lookup->nr_layers;
	struct page_key *keys = xreallocarray(NULL, nr_keys, sizeof(*keys));
	int err;

	for (size_t i = 0; i < nr_keys; i++)
		keys[i] = page_key(page_owner(lookup->layers[i / count], plane),
				   first + i % count);
	err = saved_get(lookup->index->kv, keys, nr_keys, found, arg);
	free(keys);
	return err;
}

struct sieve {
	u64 *layers;
	size_t kept;
	u64 first, end; /* objects */
	u64 first_page, nr_pages;
};

static int sift_found(void *arg, size_t i, struct slice value)
{
	struct sieve *sieve = arg;
	const u64 layer = sieve->layers[i / sieve->nr_pages];
	const u64 base = (sieve->first_page + i % sieve->nr_pages) * PAGE_SLOTS;
	const u64 first = MAX(sieve->first, base);
	const u64 end = MIN(sieve->end, base + PAGE_SLOTS);
	struct page map;
	const int err = page_decode(&map, value);

	if (!err && (map.mask & bit_range(first - base, end - first)) &&
	    (!sieve->kept || sieve->layers[sieve->kept - 1] != layer))
		sieve->layers[sieve->kept++] = layer;
	return err;
}

/* Keeps only the layers that touched the objects of the pages. */
static int sift_layers(struct lookup *lookup)
{
	const u32 shift = lookup->order - BLOCK_SHIFT;
	struct sieve sieve = {
		.layers = lookup->layers,
		.first = lookup->first * PAGE_SLOTS >> shift,
		.end = ((lookup->end * PAGE_SLOTS - 1) >> shift) + 1,
	};
	const u64 end_page = DIV_ROUND_UP(sieve.end, PAGE_SLOTS);
	int err;

	sieve.first_page = sieve.first / PAGE_SLOTS;
	sieve.nr_pages = end_page - sieve.first_page;
	err = get_all(lookup, PLANE_MAP, sieve.first_page, end_page, sift_found,
		      &sieve);
	lookup->nr_layers = sieve.kept;
	return err;
}

/* The newest layer comes last, so its entries win. */
static int load_found(void *arg, size_t i, struct slice value)
{
	struct lookup *lookup = arg;
	const size_t count = lookup->end - lookup->first;
	struct page *page = &lookup->pages[i % count];
	struct page saved;
	const int err = page_decode(&saved, value);

	if (err)
		return err;
	page_drop(&saved, ADDR_NONE);
	page_overlay(page, &saved);
	if (lookup->layers[i / count] == lookup->top)
		page->mask = saved.mask;
	return 0;
}

static void load_work(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	const u64 started = clock_now();

	memset(lookup->pages, 0,
	       (lookup->end - lookup->first) * sizeof(struct page));
	if (lookup->plane == PLANE_BLOCKS && lookup->nr_layers >= SIFT_DEPTH)
		lookup->err = sift_layers(lookup);
	if (!lookup->err)
		lookup->err = get_all(lookup, lookup->plane, lookup->first,
				      lookup->end, load_found, lookup);
	count_time(TIME_store_lookup, clock_now() - started);
}

static void load_done(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);

	if (restart_if_stale(lookup))
		return;
	for (u64 n = lookup->first; n < lookup->end && !lookup->err; n++) {
		struct page *page = &lookup->pages[n - lookup->first];

		page->number = n;
		index_admit(lookup->index, lookup->view, lookup->plane, page);
	}
	finish(lookup);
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

	if (index->cache.count < index->cache_limit) {
		first = ROUND_DOWN(first, LOOKUP_PAGES);
		end = ROUND_UP(end, LOOKUP_PAGES);
	}
	lookup = new_lookup(index, view, first, end, end - first);
	lookup->plane = plane;
	lookup->job.work = load_work;
	lookup->job.done = load_done;
	list_add_tail(&index->lookups, &lookup->link);
	start(lookup);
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
	for (size_t i = 0; i < lookup->nr_layers && !lookup->err; i++) {
		struct page_walk walk = { page_owner(lookup->layers[i],
						     PLANE_MAP),
					  lookup->first, lookup->found };

		lookup->err =
			saved_walk(lookup->index->kv, &walk, 0, NULL, NULL);
		lookup->found = MIN(lookup->found, walk.next);
	}
}

static void seek_done(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);

	if (restart_if_stale(lookup))
		return;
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
	start(lookup);
}
