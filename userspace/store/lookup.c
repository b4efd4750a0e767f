// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/kv/kv.h"
#include "store/lookup.h"

struct lookup {
	struct job job;
	struct index *index;
	const struct view *view;
	enum plane plane;
	u64 first, end; /* page numbers */
	u64 thaws;
	int err;
	struct list waiters;
	struct list link;

	u64 found, *result; /* of a seek */
	struct page pages[]; /* of a load */
};

static void start(struct lookup *lookup)
{
	lookup->thaws = lookup->index->thaws;
	sched_job(lookup->index->sched, LANE_LOOKUP, &lookup->job);
}

/* Changes that were saved and forgotten meanwhile are in neither place. */
static bool restart_if_stale(struct lookup *lookup)
{
	if (lookup->err || lookup->thaws == lookup->index->thaws)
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

/* Keys go from the oldest layer to the newest, whose entries therefore win. */
static int load_found(void *arg, size_t i, struct slice value)
{
	struct lookup *lookup = arg;
	const size_t count = lookup->end - lookup->first;
	struct page *page = &lookup->pages[i % count];
	struct page saved;
	const int err = page_decode(&saved, value);

	if (err)
		return err;
	page_overlay(page, &saved);
	if (i / count == lookup->view->nr_layers - 1)
		page->mask = saved.mask;
	return 0;
}

static void load_work(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	const struct view *view = lookup->view;
	const size_t count = lookup->end - lookup->first;
	const size_t nr_keys = count * view->nr_layers;
	struct page_key *keys = xreallocarray(NULL, nr_keys, sizeof(*keys));
	struct slice *slices = xreallocarray(NULL, nr_keys, sizeof(*slices));

	memset(lookup->pages, 0, count * sizeof(struct page));
	for (size_t i = 0; i < nr_keys; i++) {
		const u64 layer = view->layers[view->nr_layers - 1 - i / count];

		keys[i] = page_key(page_owner(layer, lookup->plane),
				   lookup->first + i % count);
		slices[i] = page_key_slice(&keys[i]);
	}
	lookup->err = kv_get(lookup->index->kv, KV_INDEX, slices, nr_keys,
			     load_found, lookup);
	free(slices);
	free(keys);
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

static int seek_found(void *arg, struct slice key, struct slice value)
{
	struct lookup *lookup = arg;
	struct page page;
	const int err = page_decode_key(&page, key);

	if (err)
		return err;
	lookup->found = page.number;
	return 1;
}

static void seek_work(struct job *job)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	const struct view *view = lookup->view;

	lookup->found = lookup->end;
	for (size_t i = 0; i < view->nr_layers && !lookup->err; i++) {
		const u64 owner = page_owner(view->layers[i], PLANE_MAP);
		const struct page_key from = page_key(owner, lookup->first);
		const struct page_key to = page_key(owner, lookup->found);
		const int result = kv_scan(
			lookup->index->kv, KV_INDEX, page_key_slice(&from),
			page_key_slice(&to), seek_found, lookup);

		lookup->err = MIN(result, 0);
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
