// SPDX-License-Identifier: GPL-2.0
#include "store/engine.h"

#define STEP_PAGES 2048
/* A few times as long as a page takes, which leaves the CPUs to users' I/O. */
#define REST_PER_PAGE (20 * USEC)

static void push(struct reclaim *reclaim, const struct dropped *dropped)
{
	if (reclaim->nr_dropped == reclaim->room) {
		reclaim->room = 2 * reclaim->room + 1;
		reclaim->dropped = xreallocarray(
			reclaim->dropped, reclaim->room, sizeof(*dropped));
	}
	reclaim->dropped[reclaim->nr_dropped++] = *dropped;
}

static void end_merge(struct reclaim *reclaim, int err)
{
	store_merged_fn *const merged = reclaim->merged;

	reclaim->merged = NULL;
	if (merged)
		merged(reclaim->merged_arg, err, merge_target(&reclaim->merge));
}

void reclaim_drop(struct store *store, u64 layer)
{
	struct reclaim *reclaim = &store->reclaim;
	const struct dropped dropped = {
		.layer = layer,
		.walks = { walk_of(layer, PLANE_BLOCKS),
			   walk_of(layer, PLANE_MAP) },
	};

	push(reclaim, &dropped);
	if (layer == reclaim->merge.pair.lower ||
	    layer == reclaim->merge.pair.upper)
		end_merge(reclaim, -ECANCELED);
}

void store_merge(struct store *store, const struct layer_pair *pair,
		 store_merged_fn *merged, void *arg)
{
	struct reclaim *reclaim = &store->reclaim;

	assert(!reclaim->merged);
	merge_start(&reclaim->merge, pair);
	reclaim->merged = merged;
	reclaim->merged_arg = arg;
	reclaim->merges++;
	checkpoint_request(store);
}

void store_cancel_merge(struct store *store)
{
	store->reclaim.merged = NULL;
}

bool reclaim_pending(const struct store *store)
{
	const struct reclaim *reclaim = &store->reclaim;

	return reclaim->nr_dropped || reclaim->step.nr_dropped ||
	       reclaim->merged || store->pledges.uncounted;
}

void reclaim_plan(struct reclaim *reclaim)
{
	while (reclaim->nr_dropped && reclaim->step.nr_dropped < RECLAIM_LAYERS)
		reclaim->step.dropped[reclaim->step.nr_dropped++] =
			reclaim->dropped[--reclaim->nr_dropped];
	if (reclaim->merged) {
		reclaim->step.merge = reclaim->merge;
		reclaim->step.merge_number = reclaim->merges;
	}
}

static int delete_page(void *arg, struct page *page)
{
	edit_release(arg, page, page->mask);
	edit_delete(arg, page);
	return 0;
}

/* Gives 1 if the layer is gone, 0 if the step is full, or an error. */
static int delete_layer(struct edit *edit, struct dropped *dropped, u32 *pages)
{
	for (u32 i = 0; i < ARRAY_SIZE(dropped->walks); i++) {
		struct page_walk *walk = &dropped->walks[i];
		const int count = saved_walk(
			edit->kv, walk, STEP_PAGES - *pages, delete_page, edit);

		if (count < 0)
			return count;
		*pages += count;
		if (!walk_ended(walk))
			return 0;
	}
	state_delete_dropped(edit->batch, dropped->layer);
	return 1;
}

static int delete_layers(struct reclaim *reclaim, struct kv *kv,
			 struct runs *freed)
{
	struct edit *edit = edit_begin(kv, freed);
	int result = 1;

	while (result > 0 && reclaim->step.nr_gone < reclaim->step.nr_dropped) {
		result = delete_layer(
			edit, &reclaim->step.dropped[reclaim->step.nr_gone],
			&reclaim->step.pages);
		reclaim->step.nr_gone += result > 0;
	}
	return edit_end(edit, MIN(result, 0));
}

int reclaim_work(struct reclaim *reclaim, struct kv *kv, struct runs *freed,
		 struct pledge_list *pledges)
{
	int result = 0;

	if (reclaim->step.nr_dropped)
		result = delete_layers(reclaim, kv, freed);
	if (!result && reclaim->step.merge_number)
		result = merge_step(kv, &reclaim->step.merge, freed, pledges);
	reclaim->step.pages += MAX(result, 0);
	return MIN(result, 0);
}

u64 reclaim_finish(struct store *store)
{
	struct reclaim *reclaim = &store->reclaim;
	const u64 rest = reclaim->step.pages * REST_PER_PAGE;
	const bool merging = reclaim->step.merge_number == reclaim->merges;

	while (reclaim->step.nr_dropped > reclaim->step.nr_gone)
		push(reclaim,
		     &reclaim->step.dropped[--reclaim->step.nr_dropped]);
	reclaim->step.nr_dropped = 0;
	reclaim->step.nr_gone = 0;
	reclaim->step.merge_number = 0;
	reclaim->step.pages = 0;
	if (merging)
		reclaim->merge = reclaim->step.merge;
	if (store->failed)
		end_merge(reclaim, -EIO);
	else if (reclaim->merge.pass == MERGE_DONE)
		end_merge(reclaim, 0);
	return rest;
}

void reclaim_destroy(struct reclaim *reclaim)
{
	free(reclaim->dropped);
}
