// SPDX-License-Identifier: GPL-2.0
/* A diff, applied to its start, must give its end. */
#include <stdlib.h>

#include "image/diff.h"
#include "tests/sim/world.h"

struct survey {
	struct diff diff;
	struct subject *to;
	struct diff_extent *extents;
	size_t count;
	u32 running;
	int err;
};

static bool in_order(const struct survey *survey,
		     const struct diff_extent *next)
{
	const struct diff_extent *last;

	if (!survey->count)
		return true;
	last = &survey->extents[survey->count - 1];
	return last->offset + last->length + (last->exists == next->exists) <=
	       next->offset;
}

static bool note_extent(struct diff *diff, const struct diff_extent *extent)
{
	struct survey *survey = container_of(diff, struct survey, diff);
	const u64 end = extent->offset + extent->length;

	if (!extent->length || end > survey->to->options.size ||
	    !in_order(survey, extent))
		violation(survey->to->world,
			  "the diff's extent %#llx..%#llx is out of place",
			  extent->offset, end);
	if (powerof2(survey->count))
		survey->extents = xreallocarray(
			survey->extents, 2 * survey->count, sizeof(*extent));
	survey->extents[survey->count++] = *extent;
	return true;
}

static void note_end(struct diff *diff, int err)
{
	struct survey *survey = container_of(diff, struct survey, diff);

	survey->err = err;
	survey->running = 0;
}

static int holds(const void *key, const void *member)
{
	const struct diff_extent *extent = member;
	const u64 offset = *(const u64 *)key;

	return offset < extent->offset ?
		       -1 :
		       offset - extent->offset >= extent->length;
}

static enum verdict verdict(void *arg, u64 offset)
{
	const struct survey *survey = arg;
	const struct diff_extent *extent;

	if (offset >= survey->to->options.size)
		return VERDICT_ZERO;
	if (!survey->count)
		return VERDICT_SAME;
	extent = bsearch(&offset, survey->extents, survey->count,
			 sizeof(*extent), holds);
	if (!extent)
		return VERDICT_SAME;
	return extent->exists ? VERDICT_COPY : VERDICT_ZERO;
}

/* An earlier snapshot of the same image, or NULL. */
static const struct subject *pick_start(const struct subject *to)
{
	const struct subject *head = to->owner ?: to;
	struct world *world = to->world;

	for (u32 tries = 0; tries < 2 * world->slots; tries++) {
		const struct subject *from =
			&world->subjects[rng_below(&world->rng, world->slots)];

		if (from->open && from->owner == head &&
		    (to == head || from->number < to->number))
			return from;
	}
	return NULL;
}

static void judge(struct survey *survey, const struct subject *from)
{
	static const struct model nothing;
	const struct subject *to = survey->to;
	const u64 offset =
		model_check_diff(from ? &from->model : &nothing, &to->model,
				 &to->options.layout, verdict, survey);

	if (offset != MODEL_RIGHT)
		violation(to->world,
			  "the diff is wrong at %#llx, where it says %s",
			  offset,
			  verdict(survey, offset) == VERDICT_SAME ? "nothing" :
								    "zeros");
	to->world->totals->diffs++;
}

/* Merges and other images' changes go on meanwhile. */
void check_a_diff(struct subject *to)
{
	const struct subject *from = pick_start(to);
	struct world *world = to->world;
	struct error error;
	struct survey survey = {
		.diff.to = &to->opener,
		.diff.from = from ? image_info(&from->opener) : NULL,
		.diff.whole_object = rng_one_in(&world->rng, 3),
		.diff.end = to->options.size,
		.diff.visit = note_extent,
		.diff.done = note_end,
		.diff.error = &error,
		.to = to,
		.running = 1,
	};

	wait_for(world, &to->in_flight, 0);
	narrate(world, "diff of %s from %s%s", to->name,
		from ? from->name : "nothing",
		survey.diff.whole_object ? ", by objects" : "");
	diff_start(&survey.diff);
	wait_for(world, &survey.running, 0);
	if (!survey.err)
		judge(&survey, from);
	else if (!writes_may_fail(world))
		violation(world, "cannot diff: %s", error.text);
	free(survey.extents);
}
