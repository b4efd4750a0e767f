// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "store/engine.h"

#define STEP_PAGES 16384

/* The index of the first pledge whose pages' owner is not below @owner. */
static size_t position(const struct pledge_list *list, u64 owner)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		const size_t mid = low + (high - low) / 2;

		if (list->items[mid].walk.owner < owner)
			low = mid + 1;
		else
			high = mid;
	}
	return low;
}

static struct pledge *find(const struct pledge_list *list, u64 owner)
{
	const size_t at = position(list, owner);

	return at < list->count && list->items[at].walk.owner == owner ?
		       &list->items[at] :
		       NULL;
}

bool is_pledged(const struct pledges *pledges, u64 layer)
{
	return find(&pledges->all, page_owner(layer, PLANE_BLOCKS));
}

static u64 owed(const struct pledge *pledge)
{
	return pledge->blocks -
	       (pledge->afresh ? 0 : MIN(pledge->held, pledge->blocks));
}

static bool uncounted(const struct pledge *pledge)
{
	return pledge->blocks && !walk_ended(&pledge->walk);
}

static void replace(struct pledges *pledges, struct pledge *pledge,
		    struct pledge with)
{
	pledges->owed += owed(&with) - owed(pledge);
	pledges->uncounted += uncounted(&with) - uncounted(pledge);
	*pledge = with;
}

static struct pledge *find_or_add(struct pledge_list *list, u64 layer)
{
	const struct page_walk walk = walk_of(layer, PLANE_BLOCKS);
	const size_t at = position(list, walk.owner);

	if (!find(list, walk.owner)) {
		list->items = xreallocarray(list->items, list->count + 1,
					    sizeof(*list->items));
		memmove(list->items + at + 1, list->items + at,
			(list->count++ - at) * sizeof(*list->items));
		list->items[at] = (struct pledge){ .walk = walk };
	}
	return &list->items[at];
}

static void set(struct store *store, u64 layer, u64 blocks, bool afresh)
{
	struct pledge_list *all = &store->pledges.all;
	struct pledge *pledge = find_or_add(all, layer);

	replace(&store->pledges, pledge,
		(struct pledge){ pledge->walk, pledge->held, blocks, afresh });
	if (!blocks)
		memmove(pledge, pledge + 1,
			(all->items + --all->count - pledge) * sizeof(*pledge));
	if (store->pledges.uncounted)
		checkpoint_request(store);
}

void store_pledge(struct store *store, u64 layer, u64 blocks)
{
	set(store, layer, blocks, false);
}

struct asking {
	struct store *store;
	u64 layer, blocks;
	bool afresh;
	store_done_fn *done;
	void *arg;
};

static bool fits(const struct asking *asking)
{
	const struct pledges *now = &asking->store->pledges;
	const struct pledge *found =
		find(&now->all, page_owner(asking->layer, PLANE_BLOCKS));
	struct pledge pledge = found ? *found : (struct pledge){ 0 };
	struct pledges then = *now;

	replace(&then, &pledge,
		(struct pledge){ pledge.walk, pledge.held, asking->blocks,
				 asking->afresh });
	return pledged_blocks(&then) <=
	       pledged_blocks(now) + space_avail(asking->store);
}

static void decide(void *arg, int err)
{
	struct asking *asking = arg;

	if (!err && !fits(asking))
		err = -ENOSPC;
	if (!err)
		set(asking->store, asking->layer, asking->blocks,
		    asking->afresh);
	asking->done(asking->arg, err);
	free(asking);
}

void store_ask_pledge(struct store *store, u64 layer, u64 blocks, bool afresh,
		      store_done_fn *done, void *arg)
{
	struct asking *asking = xzalloc(sizeof(*asking));

	*asking = (struct asking){ store, layer, blocks, afresh, done, arg };
	store_settle(store, false, decide, asking);
}

void pledges_freeze(struct pledges *pledges)
{
	struct pledge_list *step = &pledges->step;

	step->count = pledges->all.count;
	if (!step->count)
		return;
	step->items =
		xreallocarray(step->items, step->count, sizeof(*step->items));
	memcpy(step->items, pledges->all.items,
	       step->count * sizeof(*step->items));
}

void pledges_thaw(struct pledges *pledges)
{
	for (size_t i = 0; i < pledges->step.count; i++) {
		const struct pledge *counted = &pledges->step.items[i];
		struct pledge *pledge =
			find(&pledges->all, counted->walk.owner);

		if (pledge)
			replace(pledges, pledge,
				(struct pledge){ counted->walk, counted->held,
						 pledge->blocks,
						 pledge->afresh });
	}
}

static u64 data_blocks(const struct page *page)
{
	u64 count = 0;

	for_each_bit(slot, page->mask)
		count += addr_is_data(page->entries[slot].addr);
	return count;
}

/* The pledge whose count has @page in it, or NULL. */
static struct pledge *counter_of(const struct pledge_list *step,
				 const struct page *page)
{
	struct pledge *pledge = find(step, page->owner);

	return pledge && page->number < pledge->walk.next ? pledge : NULL;
}

void pledges_gain(struct pledge_list *step, const struct page *page)
{
	struct pledge *pledge = counter_of(step, page);

	if (pledge)
		pledge->held += data_blocks(page);
}

void pledges_lose(struct pledge_list *step, const struct page *page)
{
	struct pledge *pledge = counter_of(step, page);

	if (pledge)
		pledge->held -= data_blocks(page);
}

static int count_page(void *pledge, struct page *page)
{
	((struct pledge *)pledge)->held += data_blocks(page);
	return 0;
}

int pledges_count(struct pledge_list *step, struct kv *kv)
{
	int left = STEP_PAGES;

	for (size_t i = 0; i < step->count && left > 0; i++) {
		struct pledge *pledge = &step->items[i];
		const int pages = uncounted(pledge) ?
					  saved_walk(kv, &pledge->walk, left,
						     count_page, pledge) :
					  0;

		if (pages < 0)
			return pages;
		left -= pages;
	}
	return 0;
}

void pledges_destroy(struct pledges *pledges)
{
	free(pledges->all.items);
	free(pledges->step.items);
}
