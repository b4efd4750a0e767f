// SPDX-License-Identifier: GPL-2.0
/*
 * Each step is a change of its own, so that snapshots and resizes need not wait
 * for the whole. It looks for empty objects while the image runs, and pauses it
 * only to make sure of those and discard them.
 */
#include <string.h>

#include "base/text.h"
#include "image/change.h"
#include "image/chore.h"
#include "image/comparison.h"
#include "image/geometry.h"
#include "image/sparsify.h"

#define STEP_OBJECTS 256
#define PAUSE_OBJECTS 32

enum step_state {
	STEP_LOOK, /* at the objects, while the image runs */
	STEP_CONFIRM, /* the same for the empty ones, while it is paused */
	STEP_DISCARD,
	STEP_FLUSH,
};

struct step {
	struct change change;
	struct sparsify *sparsify;
	enum step_state state;
	u64 objects[STEP_OBJECTS];
	u32 count;
	u32 at; /* the one at hand */
	u32 nr_empty; /* those found empty so far are moved to the front */
	struct io io;
	struct comparison comparison;
};

static const struct image_info *info_of(const struct step *step)
{
	return &step->change.image->head.info;
}

static void io_done(struct io *io, int err);

static void submit(struct step *step, enum io_op op, u64 object, u32 offset)
{
	step->io = (struct io){
		.op = op,
		.object = object,
		.offset = offset,
		.length = object_size(&info_of(step)->layout) - offset,
		.done = io_done,
	};
	array_submit(face_volume(&step->change.image->head), &step->io);
}

static void probe(struct step *step)
{
	submit(step, IO_EXTENT, step->objects[step->at], 0);
}

static void drained(struct task *task)
{
	probe(container_of(task, struct step, change.task));
}

static void end_looking(struct step *step)
{
	if (step->at < step->count)
		step->sparsify->next = step->objects[step->at];
	if (!step->nr_empty) {
		change_finish(&step->change, 0);
		return;
	}
	step->state = STEP_CONFIRM;
	step->count = step->nr_empty;
	step->at = 0;
	step->change.task.run = drained;
	image_pause(step->change.image, &step->change.task);
}

static void next_object(struct step *step)
{
	const bool looking = step->state == STEP_LOOK;

	if (++step->at < step->count &&
	    (!looking || step->nr_empty < PAUSE_OBJECTS)) {
		probe(step);
	} else if (looking) {
		end_looking(step);
	} else {
		image_resume(step->change.image);
		step->state = STEP_FLUSH;
		submit(step, IO_FLUSH, 0, 0);
	}
}

static void probed(struct step *step)
{
	const struct io *io = &step->io;

	if (!io->run.hole) {
		next_object(step);
	} else if (io->run.length < io->length) {
		submit(step, IO_EXTENT, io->object,
		       io->offset + io->run.length);
	} else if (step->state == STEP_LOOK) {
		step->objects[step->nr_empty++] = io->object;
		next_object(step);
	} else {
		step->state = STEP_DISCARD;
		submit(step, IO_ZERO, io->object, 0);
	}
}

static void io_done(struct io *io, int err)
{
	struct step *step = container_of(io, struct step, io);
	struct change *change = &step->change;

	if (err) {
		if (step->state == STEP_CONFIRM || step->state == STEP_DISCARD)
			image_resume(change->image);
		change_finish(change,
			      index_failure(info_of(step), err, change->error));
		return;
	}
	switch (step->state) {
	case STEP_LOOK:
	case STEP_CONFIRM:
		probed(step);
		break;
	case STEP_DISCARD:
		step->state = STEP_CONFIRM;
		next_object(step);
		break;
	case STEP_FLUSH:
		change_finish(change, 0);
	}
}

/* Lists the first objects that exist, and gives where the list ends. */
static u64 list_objects(struct step *step, const struct layer_scan *scan)
{
	for (size_t i = 0; i < scan->nr_words; i++) {
		const struct scan_word *word = &scan->words[i];

		for (u64 left = word->present; left; left &= left - 1) {
			const u64 object = word->first + __builtin_ctzll(left);

			if (step->count == STEP_OBJECTS)
				return object;
			step->objects[step->count++] = object;
		}
	}
	return scan->next;
}

static void scanned(struct comparison *comparison, int err)
{
	struct step *step = container_of(comparison, struct step, comparison);

	comparison_release(comparison);
	step->sparsify->next = list_objects(step, &comparison->scan);
	if (err || !step->count)
		change_finish(&step->change, err);
	else
		probe(step);
}

static void scan(void *arg, int err)
{
	struct step *step = arg;
	struct comparison *comparison = &step->comparison;

	comparison->to = info_of(step);
	comparison->without_parent = true;
	comparison->objects = true;
	comparison->done = scanned;
	comparison->error = step->change.error;
	comparison->scan.next = step->sparsify->next;
	comparison->scan.end = step->sparsify->end;
	if (err)
		change_finish(&step->change, index_failure(comparison->to, err,
							   comparison->error));
	else
		comparison_step(comparison);
}

static int check(const struct step *step)
{
	const struct sparsify *sparsify = step->sparsify;
	const struct change *change = &step->change;
	const u64 size = sparsify->sparse_size;
	const int err = change_check_image(change);

	if (err)
		return err;
	if (sparsify->begun && memcmp(sparsify->uuid, info_of(step)->uuid,
				      sizeof(sparsify->uuid)) != 0)
		return fail(change->error, -ENOENT,
			    "image '%s' was removed meanwhile", sparsify->spec);
	if (size < BLOCK_BYTES || size > object_size(&info_of(step)->layout) ||
	    !powerof2(size))
		return fail(
			change->error, -EINVAL,
			"the sparse size must be a power of two from 4 KiB to the object size, %s",
			size_text(object_size(&info_of(step)->layout)).text);
	return change_check_unstaged(change);
}

static void start(struct change *change)
{
	struct step *step = container_of(change, struct step, change);
	struct sparsify *sparsify = step->sparsify;
	const bool first = !sparsify->begun;
	const struct image_info *info;

	if (change_held_up(change, NULL, check(step)))
		return;
	info = info_of(step);
	sparsify->begun = true;
	memcpy(sparsify->uuid, info->uuid, sizeof(sparsify->uuid));
	/* A discard would not take the others out of the map. */
	sparsify->next = MAX(sparsify->next, objects_hiding_parent(info));
	sparsify->end = image_has_own_objects(info) ?
				objects_in(&info->layout, info->size) :
				0;
	if (sparsify->next >= sparsify->end)
		change_finish(change, 0);
	else if (first)
		array_settle(image_array(info), false, scan, step);
	else
		scan(step, 0);
}

static void step_done(void *arg, int err)
{
	struct sparsify *sparsify = arg;

	if (err || sparsify->next >= sparsify->end)
		sparsify->done(sparsify, err);
	else if (sparsify->proceed(sparsify,
				   100 * sparsify->next / sparsify->end))
		sparsify_start(sparsify, sparsify->catalog);
	else
		sparsify->done(sparsify, interrupted(sparsify->error));
}

void sparsify_start(struct sparsify *sparsify, struct catalog *catalog)
{
	struct step *step = change_new(sizeof(*step), start, sparsify->error,
				       step_done, sparsify);

	sparsify->catalog = catalog;
	step->sparsify = sparsify;
	change_submit(catalog, sparsify->spec, &step->change);
}
