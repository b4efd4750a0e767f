// SPDX-License-Identifier: GPL-2.0
#include "front/nbd/dirty.h"
#include "front/nbd/extents.h"
#include "image/chore.h"

/*
 * QEMU asks for one extent at a time, of ranges of 2 GiB. So a search looks
 * this far for each extent that it has room for, and then ever further.
 */
#define FIRST_WINDOW (4 * MiB)
#define WINDOW_GROWTH 16

static struct dirty_search *running(struct dirty_queue *queue)
{
	return list_first(&queue->searches, struct dirty_search, link);
}

static bool extend_to(struct dirty_search *search, u64 end, u32 state)
{
	if (!search->full && end > search->offset)
		search->full = !extents_append(search->extents, &search->count,
					       search->capacity,
					       end - search->offset, state);
	search->offset = end;
	return !search->full;
}

static bool found(struct diff *diff, const struct diff_extent *extent)
{
	struct dirty_search *search =
		running(container_of(diff, struct dirty_queue, diff));

	return extend_to(search, extent->offset, 0) &&
	       extend_to(search, extent->offset + extent->length,
			 NBD_STATE_DIRTY);
}

static void window_done(struct diff *diff, int err);

static void search_window(struct dirty_search *search, bool settled)
{
	struct dirty_origins *origins = search->origins;

	origins->queue->diff = (struct diff){
		.to = search->opener,
		.from = image_info(&origins->openers[search->bitmap]),
		.settled = settled || origins->settled,
		.offset = search->offset,
		.end = MIN(search->end, search->offset + search->window),
		.visit = found,
		.done = window_done,
		.error = &origins->queue->error,
	};
	diff_start(&origins->queue->diff);
}

static void window_done(struct diff *diff, int err)
{
	struct dirty_queue *queue =
		container_of(diff, struct dirty_queue, diff);
	struct dirty_search *search = running(queue);

	if (!err && image_info(search->opener)->snap_id)
		search->origins->settled = true;
	if (!err && extend_to(search, diff->end, 0) &&
	    diff->end < search->end) {
		search->window *= WINDOW_GROWTH;
		search_window(search, true);
		return;
	}
	list_del(&search->link);
	if (running(queue))
		search_window(running(queue), false);
	search->done(search, err);
}

void dirty_start(struct dirty_search *search)
{
	struct dirty_queue *queue = search->origins->queue;

	search->window = FIRST_WINDOW * search->capacity;
	list_add_tail(&queue->searches, &search->link);
	if (running(queue) == search)
		search_window(search, false);
}

static const struct image_info *next_origin(const struct image_info *export,
					    const struct image_info *origin)
{
	origin = image_next_snapshot(origin ?: image_head(export), false);
	return origin && (!export->snap_id ||
			  origin->snap_id < export->snap_id) ?
		       origin :
		       NULL;
}

static void add_newest(const struct image_info *export,
		       struct nbd_bitmaps *bitmaps)
{
	const struct image_info *origin = NULL;
	size_t left = 0;

	while ((origin = next_origin(export, origin)))
		left++;
	while ((origin = next_origin(export, origin))) {
		if (left-- <= NBD_MAX_BITMAPS)
			nbd_bitmaps_add(bitmaps, origin->snap);
	}
}

void dirty_find(struct catalog *catalog, const char *export, const char *snap,
		struct nbd_bitmaps *bitmaps)
{
	const struct image_info *info, *origin;
	struct error error;

	if (catalog_find(catalog, export, &info, &error))
		return;
	if (!snap)
		add_newest(info, bitmaps);
	else if (!diff_origin(info, snap, &origin, &error))
		nbd_bitmaps_add(bitmaps, origin->snap);
}

int dirty_open(struct dirty_origins *origins, const struct opener *opener,
	       const struct nbd_bitmaps *bitmaps)
{
	for (u32 i = 0; i < bitmaps->count; i++) {
		const struct image_info *origin;
		struct error error;
		const int err = diff_origin(image_info(opener),
					    bitmaps->names[i], &origin, &error);

		if (err)
			return err;
		image_hold(origin, &origins->openers[i]);
	}
	return 0;
}

void dirty_close(struct dirty_origins *origins)
{
	for (u32 i = 0; i < NBD_MAX_BITMAPS && origins->openers[i].image; i++)
		image_close(&origins->openers[i]);
}
