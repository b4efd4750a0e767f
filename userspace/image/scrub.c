// SPDX-License-Identifier: GPL-2.0
/*
 * A head is read whole, and a snapshot as far as it differs from the one
 * before, so the work is at most twice the data. A head is open only while a
 * step's request is in flight, and may shrink or vanish between steps. A
 * snapshot stays open, for its cache and its place, until it is removed.
 */
#include <stdlib.h>
#include <string.h>

#include "array/stores.h"
#include "base/text.h"
#include "image/chore.h"
#include "image/geometry.h"
#include "image/private.h"
#include "image/scrub.h"

/* How far the pace may make up for slow steps. */
#define MAX_CREDIT (10 * MSEC)
#define STEP_BLOCKS (IO_MAX_BYTES / BLOCK_BYTES)

static void rewind_to(struct scrub *scrub, u64 snap_id)
{
	scrub->snap_id = snap_id;
	scrub->block = 0;
	scrub->suspect_end = 0;
	scrub->scan->next = 0;
}

static void set_bookmark(struct scrub *scrub, const struct face *face)
{
	if (face && (!face->snap || face->info.removed))
		face = NULL;
	if (scrub->bookmark.face == face)
		return;
	if (scrub->bookmark.face)
		image_close(&scrub->bookmark);
	if (face)
		image_hold(&face->info, &scrub->bookmark);
}

static void turn_to(struct scrub *scrub, const struct image *image)
{
	free(scrub->spec);
	scrub->spec = image ? xstrdup(image->spec) : NULL;
	if (image)
		memcpy(scrub->uuid, image->head.info.uuid, sizeof(scrub->uuid));
	rewind_to(scrub, 0);
}

static const struct image *image_after(struct scrub *scrub, const char *spec)
{
	const struct roster *roster = &scrub->catalog->by_spec;
	const size_t next = roster_after(roster, spec);

	return scrub->all && next < roster->count ? roster->items[next] : NULL;
}

/* Each step starts from a timer, so that other work gets its turn. */
static void rest(struct scrub *scrub, u64 bytes)
{
	struct catalog *catalog = scrub->catalog;
	const u64 now = sched_now(catalog->sched);
	const u64 due = MAX(catalog->scrub_due, now - MIN(now, MAX_CREDIT)) +
			bytes * SEC / scrub->rate;

	catalog->scrub_due = due;
	sched_timer(catalog->sched, &scrub->timer, due > now ? due - now : 1);
}

/* Names @length bytes from the block at hand, in as many pieces as they are. */
static void report_range(struct scrub *scrub, u64 length)
{
	const struct image_info *info = image_info(&scrub->opener);
	const struct urbd_layout *layout = &info->storage;
	const u32 unit = urbd_stripe_unit(layout);
	char *spec = format_text("%s%s%s", scrub->spec, *info->snap ? "@" : "",
				 info->snap);
	struct scrub_fault fault = { .spec = spec };
	u64 at = scrub->block * BLOCK_BYTES;

	fault.lacks_store =
		!length && array_lacks(scrub->catalog->array, info->placement,
				       &fault.store_path);
	do {
		const u64 piece = MIN(length, unit - at % unit);

		fault.offset = urbd_stripe_offset(layout, at >> layout->order,
						  at % object_size(layout));
		fault.length = MIN(piece, info->size - fault.offset);
		if (fault.offset < info->size || !length)
			scrub->fault(scrub, &fault);
		at += piece;
		length -= piece;
	} while (length);
	free(spec);
}

static void read_done(struct image_io *request, int err)
{
	struct scrub *scrub = container_of(request, struct scrub, io);
	const u64 length = request->io.length;

	if (err && length > BLOCK_BYTES) {
		scrub->suspect_end = scrub->block + length / BLOCK_BYTES;
	} else {
		if (err)
			report_range(scrub, length);
		scrub->block += length / BLOCK_BYTES;
		scrub->bytes += length;
	}
	image_close(&scrub->opener);
	rest(scrub, length);
}

static void read_run(struct scrub *scrub, const struct face *face)
{
	const u32 order = face->info.storage.order;
	bool present;
	u64 blocks = scan_run(scrub->scan, true, scrub->block,
			      scrub->block + STEP_BLOCKS, &present);
	const u64 start = scrub->block * BLOCK_BYTES;

	if (!present) {
		scrub->block += scan_run(scrub->scan, true, scrub->block,
					 UINT64_MAX, &present);
		rest(scrub, 0);
		return;
	}
	blocks = MIN(blocks,
		     scrub->block < scrub->suspect_end ? 1 : STEP_BLOCKS);
	scrub->io.io = (struct io){
		.op = IO_READ,
		.object = start >> order,
		.offset = start % (1ULL << order),
		.length = blocks * BLOCK_BYTES,
		.buf = scrub->buffer,
	};
	image_open_info(&face->info, &scrub->opener);
	image_read_stored(&scrub->opener, &scrub->io);
}

static void scanned(void *arg, int err)
{
	struct scrub *scrub = arg;

	free(scrub->layers);
	if (err) {
		report_range(scrub, 0);
		scrub->block = UINT64_MAX;
	}
	image_close(&scrub->opener);
	rest(scrub, 0);
}

static void scan_stretch(struct scrub *scrub, const struct face *face)
{
	const struct image_stack stack = image_stack(&face->info);
	struct layer_scan *scan = scrub->scan;

	scrub->layers = stack.layers;
	scan->layers = stack.layers;
	scan->count = stack.count;
	if (face->snap)
		scan->depth = scrub->only ? stack.count : stack.recent;
	else
		scan->depth = scrub->all ? stack.own : stack.count;
	scan->next = scrub->block;
	scan->end = stored_blocks(face);
	image_open_info(&face->info, &scrub->opener);
	array_scan(scrub->catalog->array, face->info.placement, scan, scanned,
		   scrub);
}

/* The head or snapshot at hand, or the next that still exists. */
static const struct face *find_face(struct scrub *scrub,
				    const struct image *image)
{
	const struct image_info *info = scrub->bookmark.image == image ?
						image_info(&scrub->bookmark) :
						&image->head.info;

	while (info && info->snap_id < scrub->snap_id)
		info = image_next_snapshot(info, true);
	if (info && info->snap_id != scrub->snap_id) {
		if (scrub->only)
			return NULL;
		rewind_to(scrub, info->snap_id);
	}
	return info ? face_of(info) : NULL;
}

static void estimate(struct scrub *scrub, const struct face *face)
{
	const struct roster *roster = &scrub->catalog->by_spec;
	double done = (double)scrub->block / (double)stored_blocks(face);

	if (!scrub->only)
		done = (done + (double)scrub->snap_id) /
		       (double)(face->image->last_snap + 1);
	if (scrub->all)
		done = (done +
			(double)(roster_after(roster, face->image->spec) - 1)) /
		       (double)roster->count;
	scrub->percent = (u32)(100 * done);
}

static void advance(struct scrub *scrub)
{
	const struct image *image =
		roster_find(&scrub->catalog->by_uuid, scrub->uuid);
	const bool exists = image && !image->hidden && !image->is_stage;
	const struct face *face = exists ? find_face(scrub, image) : NULL;

	set_bookmark(scrub, face);
	if (face && scrub->block < stored_blocks(face)) {
		estimate(scrub, face);
		(scrub->block < scrub->scan->next ? read_run :
						    scan_stretch)(scrub, face);
		return;
	}
	if (face && !scrub->only) {
		rewind_to(scrub, scrub->snap_id + 1);
	} else {
		scrub->images += exists;
		turn_to(scrub, image_after(scrub, scrub->spec));
	}
	rest(scrub, 0);
}

static void step(struct timer *timer)
{
	struct scrub *scrub = container_of(timer, struct scrub, timer);
	const int err = scrub->spec ? -ECANCELED : 0;

	if (scrub->spec && scrub->proceed(scrub)) {
		advance(scrub);
		return;
	}
	set_bookmark(scrub, NULL);
	free(scrub->spec);
	free(scrub->scan);
	free(scrub->buffer);
	scrub->done(scrub, err);
}

/* Scans see only what is saved. A failed store is still worth a scrub. */
static void settled(void *scrub, int err)
{
	rest(scrub, 0);
}

int scrub_start(struct scrub *scrub, struct catalog *catalog, const char *spec,
		struct error *error)
{
	struct face *face = NULL;
	const int err = spec ? catalog_lookup(catalog, spec, &face, error) : 0;

	if (err)
		return err;
	scrub->catalog = catalog;
	scrub->all = !spec;
	scrub->only = face && face->snap;
	scrub->timer.fire = step;
	scrub->opener.kind = OPENER_DAEMON;
	scrub->opener.read_only = true;
	scrub->io.done = read_done;
	scrub->scan = xzalloc(sizeof(*scrub->scan));
	scrub->buffer = xalloc_blocks(STEP_BLOCKS);
	turn_to(scrub, face ? face->image : image_after(scrub, ""));
	scrub->snap_id = face ? face->info.snap_id : 0;
	array_settle(catalog->array, false, settled, scrub);
	return 0;
}
