// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/text.h"
#include "image/head.h"

/* Each object of the last set may end within a block. */
static u64 blocks_for(const struct image_info *info, u64 size)
{
	const u64 ends = info->storage.stripe_unit % BLOCK_BYTES ?
				 info->storage.stripe_count - 1 :
				 0;

	return size ? DIV_ROUND_UP(size, BLOCK_BYTES) + ends : 0;
}

static void tell(struct image *image, u64 blocks)
{
	struct thick *thick = &image->thick;

	thick->blocks = blocks;
	thick->afresh = false;
	array_pledge(image->catalog->array, thick->placement, &thick->layout,
		     thick->layer, blocks);
}

void thick_follow(struct image *image)
{
	const struct image_info *info = &image->head.info;
	const u64 layer =
		info->thick && !image->hidden ? image->head.layer->id : 0;
	const u64 blocks = blocks_for(info, MAX(info->size, image->untrimmed));
	struct thick *thick = &image->thick;

	if (thick->layer == layer &&
	    (!layer || (thick->blocks == blocks && !thick->afresh)))
		return;
	if (thick->layer && thick->layer != layer)
		tell(image, 0);
	thick->placement = info->placement;
	thick->layout = info->storage;
	thick->layer = layer;
	if (layer)
		tell(image, blocks);
}

static void settled(void *arg, int err)
{
	struct change *change = arg;

	change->image->thick.then(change, 0);
}

void thick_await_room(struct change *change, u64 size, thick_fn *then)
{
	struct array *array = change->catalog->array;
	struct store_stats stats = { 0 };

	if (change->image->head.info.thick)
		array_stats(array, &stats);
	if (!stats.reclaiming || stats.avail / 2 >= size) {
		then(change, 0);
		return;
	}
	change->image->thick.then = then;
	array_settle(array, true, settled, change);
}

static void answered(void *arg, int err)
{
	struct change *change = arg;
	const struct image *image = change->image;

	if (err == -ENOSPC && image->thick.afresh)
		fail(change->error, err,
		     "image '%s' is thick, so a snapshot, export or import needs room to write all its data again: see 'urbd df', or make it thin with 'urbd sparsify'",
		     image->spec);
	else if (err == -ENOSPC)
		fail(change->error, err,
		     "there is no room to reserve %s for the thick image '%s': see 'urbd df'",
		     size_text(image->thick.size).text, image->spec);
	else if (err)
		fail(change->error, err,
		     "cannot reserve room: %s; see 'urbd health'",
		     strerror(-err));
	image->thick.then(change, err);
}

void thick_ask(struct change *change, u64 size, bool afresh, thick_fn *then)
{
	struct image *image = change->image;
	const struct image_info *info = &image->head.info;

	if (!info->thick) {
		then(change, 0);
		return;
	}
	image->thick = (struct thick){
		.placement = info->placement,
		.layer = image->head.layer->id,
		.blocks = blocks_for(info, MAX(size, info->size)),
		.layout = info->storage,
		.then = then,
		.size = size,
		.afresh = afresh,
	};
	array_ask_pledge(image->catalog->array, info->placement, &info->storage,
			 image->thick.layer, image->thick.blocks, afresh,
			 answered, change);
}

static void plan_thinning(struct head_change *hc, struct txn *txn)
{
	hc->record.options.thick = false;
}

static void apply_thinning(struct head_change *hc, int err)
{
	if (!err)
		hc->change.image->head.info.thick = false;
}

/* As a head change, so that the layer has borrowed nothing when it ends. */
static void start_thinning(struct change *change)
{
	struct head_change *hc =
		container_of(change, struct head_change, change);
	const int err = change_check_image(change);

	if (err || !change->image->head.info.thick) {
		change_finish(change, err);
		return;
	}
	hc->like = &change->image->head.info;
	hc->plan = plan_thinning;
	hc->apply = apply_thinning;
	head_change_run(hc);
}

void image_make_thin(struct catalog *catalog, const char *spec,
		     struct error *error, store_done_fn *done, void *arg)
{
	change_submit(catalog, spec,
		      change_new(sizeof(struct head_change), start_thinning,
				 error, done, arg));
}
