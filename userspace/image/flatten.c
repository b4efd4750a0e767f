// SPDX-License-Identifier: GPL-2.0
/*
 * Flattening fills a new layer with what the parent holds and the image's
 * oldest layer does not hide, then puts it in the parent's place. Nothing reads
 * that layer until then, so it needs no lock, and whatever it holds after a
 * crash is right and need not be copied again.
 */
#include <stdlib.h>
#include <string.h>

#include "image/change.h"

#define STEP_BLOCKS (IO_MAX_BYTES / BLOCK_BYTES)

struct flatten {
	struct image *image;
	struct array_volume *volume;
	struct opener source;
	struct opener guard; /* on the image, while a step is in flight */
	struct timer timer;
	bool parked; /* for a removal, which may yet be refused */
	bool cancelled;
	struct image_io io;
	struct io write;
	void *buffer;
	struct block_sum sums[STEP_BLOCKS];
	u64 block, data_end, end;
	u64 covering[2];
	struct layer_scan scan;
};

struct ending {
	struct change change;
	int err;
};

void flatten_free(struct image *image)
{
	struct flatten *flatten = image->flatten;

	if (!flatten)
		return;
	timer_cancel(&flatten->timer);
	array_volume_close(flatten->volume);
	image_close(&flatten->source);
	free(flatten->buffer);
	free(flatten);
	image->flatten = NULL;
}

static void detach(struct image *image)
{
	struct layer *oldest = oldest_layer(image), *parent = oldest->parent;
	struct layer *filled = layer_new(image->filling);

	layer_adopt(filled, image);
	layer_set_parent(oldest, filled);
	layer_restack(oldest);
	image->parent = NULL;
	image_reshaped(image);
	layer_review(parent);
	layer_review(filled);
}

static void ended(struct change *change, int err)
{
	struct image *image = change->image;

	image->flatten_ending = false;
	image->flatten_err =
		err ?: container_of(change, struct ending, change)->err;
	if (!image->flatten_err)
		detach(image);
	if (!err)
		image->filling = 0;
	change_finish(change, err);
}

static void commit_ending(struct change *change)
{
	const int err = container_of(change, struct ending, change)->err;
	struct image *image = change->image;
	struct image_record record;
	struct layer_record layer;
	struct txn *txn;

	if (!image) {
		change_finish(change, 0);
		return;
	}
	flatten_free(image);
	record = image_record(image);
	record.filling = 0;
	layer = layer_record(oldest_layer(image));
	txn = txn_begin();
	if (err) {
		txn_drop_layer(txn, image->filling);
	} else {
		layer.parent = image->filling;
		if (oldest_layer(image) == image->head.layer)
			record.parent = image->filling;
		else
			put_layer(txn, &layer);
		layer = (struct layer_record){ .node = image->filling,
					       .layer = image->filling };
		memcpy(layer.owner, record.options.uuid, sizeof(layer.owner));
		put_layer(txn, &layer);
	}
	put_image(txn, &record);
	change_commit(change, txn, ended);
}

static void leave_step(struct flatten *flatten)
{
	image_close(&flatten->guard);
	flatten->image->catalog->flatten_steps--;
}

static void conclude(void *arg, int err)
{
	struct flatten *flatten = arg;
	struct ending *ending =
		change_new(sizeof(*ending), commit_ending, NULL, NULL, NULL);

	leave_step(flatten);
	if (err && err != -ECANCELED)
		report(REPORT_WARNING, "cannot flatten '%s': %s",
		       flatten->image->spec, strerror(-err));
	ending->err = err;
	flatten->image->flatten_ending = true;
	change_submit_for(flatten->image, &ending->change);
}

/* Each step starts from a timer, so that other work gets its turn. */
static void step_done(void *arg, int err)
{
	struct flatten *flatten = arg;

	if (err) {
		conclude(flatten, err);
		return;
	}
	leave_step(flatten);
	sched_timer(flatten->image->catalog->sched, &flatten->timer, 1);
}

static void written(struct io *io, int err)
{
	step_done(container_of(io, struct flatten, write), err);
}

static void source_done(struct image_io *request, int err)
{
	struct flatten *flatten = container_of(request, struct flatten, io);
	const struct io *io = &request->io;

	if (!err && io->op == IO_READ) {
		flatten->block += io->length / BLOCK_BYTES;
		flatten->write = *io;
		flatten->write.op = IO_WRITE;
		flatten->write.csum_type = flatten->image->csum_type;
		flatten->write.done = written;
		array_submit(flatten->volume, &flatten->write);
		return;
	}
	if (!err && io->run.hole)
		flatten->block += io->run.length / BLOCK_BYTES;
	else if (!err)
		flatten->data_end =
			flatten->block + io->run.length / BLOCK_BYTES;
	step_done(flatten, err);
}

static void ask_source(struct flatten *flatten, enum io_op op, u64 blocks)
{
	const u32 order = flatten->image->head.info.storage.order;
	const u64 start = flatten->block * BLOCK_BYTES;

	flatten->io.io = (struct io){
		.op = op,
		.object = start >> order,
		.offset = start % (1ULL << order),
		.length = blocks * BLOCK_BYTES,
		.buf = flatten->buffer,
		.sums = flatten->source.face->detour ? NULL : flatten->sums,
	};
	image_read_stored(&flatten->source, &flatten->io);
}

/* A scan that misses something only makes for a needless copy. */
static void scan_covered(struct flatten *flatten)
{
	struct layer_scan *scan = &flatten->scan;

	flatten->covering[0] = oldest_layer(flatten->image)->id;
	flatten->covering[1] = flatten->image->filling;
	scan->layers = flatten->covering;
	scan->count = ARRAY_SIZE(flatten->covering);
	scan->depth = scan->count;
	scan->next = flatten->block;
	scan->end = flatten->end;
	array_scan(flatten->image->catalog->array,
		   flatten->image->head.info.placement, scan, step_done,
		   flatten);
}

static void copy_run(struct flatten *flatten)
{
	const u64 limit = MIN(flatten->data_end, flatten->block + STEP_BLOCKS);
	bool covered;
	const u64 blocks = scan_run(&flatten->scan, false, flatten->block,
				    limit, &covered);

	if (covered) {
		flatten->block += blocks;
		step_done(flatten, 0);
	} else {
		ask_source(flatten, IO_READ, blocks);
	}
}

static void step(struct timer *timer)
{
	struct flatten *flatten = container_of(timer, struct flatten, timer);
	struct catalog *catalog = flatten->image->catalog;

	flatten->parked = flatten->image->hidden;
	if (catalog->stopping || flatten->parked)
		return;
	catalog->flatten_steps++;
	image_open_info(&flatten->image->head.info, &flatten->guard);
	if (flatten->cancelled) {
		conclude(flatten, -ECANCELED);
		return;
	}
	/* The store needs a layer to be saved before newer ones lie on it. */
	if (flatten->block >= flatten->end)
		array_settle(catalog->array, false, conclude, flatten);
	else if (flatten->block >= flatten->data_end)
		ask_source(flatten, IO_EXTENT, flatten->end - flatten->block);
	else if (flatten->block >= flatten->scan.next)
		scan_covered(flatten);
	else
		copy_run(flatten);
}

void image_resume_flatten(struct image *image)
{
	struct flatten *flatten = xzalloc(sizeof(*flatten));

	image->flatten = flatten;
	image->flatten_err = 0;
	flatten->image = image;
	flatten->volume = array_volume_open(
		image->catalog->array, image->head.info.placement,
		image->head.info.storage.order, &image->filling, 1);
	flatten->source = (struct opener){ .kind = OPENER_DAEMON,
					   .read_only = true,
					   .any_layout = true };
	flatten->guard = flatten->source;
	image_open_info(&image->parent->info, &flatten->source);
	flatten->io.done = source_done;
	flatten->buffer = xalloc_blocks(STEP_BLOCKS);
	flatten->end = stored_blocks(image->parent);
	flatten->timer.fire = step;
	sched_timer(image->catalog->sched, &flatten->timer, 1);
}

void flatten_continue(struct image *image)
{
	struct flatten *flatten = image->flatten;

	if (!image->filling || image->flatten_ending || image->catalog->failure)
		return;
	if (!flatten) {
		image_resume_flatten(image);
	} else if (flatten->parked) {
		flatten->parked = false;
		sched_timer(image->catalog->sched, &flatten->timer, 1);
	}
}

struct beginning {
	struct change change;
	struct image_record record;
};

static void begun(struct change *change, int err)
{
	if (!err) {
		change->image->filling =
			container_of(change, struct beginning, change)
				->record.filling;
		image_resume_flatten(change->image);
	}
	change_finish(change, err);
}

static void begin(struct change *change)
{
	struct image_record *record =
		&container_of(change, struct beginning, change)->record;
	int err = change_check_image(change);

	if (!err && (!change->image->parent || change->image->is_stage))
		err = fail(change->error, -EINVAL, "image '%s' has no parent",
			   change->image->spec);
	if (!err)
		flatten_continue(change->image);
	if (err || change->image->filling) {
		change_finish(change, err);
		return;
	}
	*record = image_record(change->image);
	record->filling = array_new_layer(change->catalog->array);
	change_commit(change, change_save(change, record), begun);
}

void image_flatten(struct catalog *catalog, const char *spec,
		   struct error *error, store_done_fn *done, void *arg)
{
	change_submit(
		catalog, spec,
		change_new(sizeof(struct beginning), begin, error, done, arg));
}

void image_cancel_flatten(const struct image_info *info)
{
	struct flatten *flatten = face_of(info)->image->flatten;

	if (flatten)
		flatten->cancelled = true;
}

int image_flatten_state(const struct image_info *info, u32 *percent)
{
	const struct image *image = face_of(info)->image;
	const struct flatten *flatten = image->flatten;

	if (!image->filling || image->flatten_err)
		return image->flatten_err;
	*percent = flatten && flatten->end ?
			   99 * flatten->block / flatten->end :
			   99;
	return image->catalog->failure ?: -EINPROGRESS;
}
