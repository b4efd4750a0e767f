// SPDX-License-Identifier: GPL-2.0
#include "image/chore.h"
#include "image/usage.h"

static void finish(struct usage *usage, int err)
{
	image_close(&usage->point);
	image_close(&usage->end);
	usage->done(usage, err);
}

/* The last point is held, so it comes even if it has been removed. */
static const struct image_info *point_after(const struct usage *usage,
					    const struct image_info *from)
{
	const struct image_info *last = usage->last, *next = image_head(last);

	next = image_next_snapshot(from ?: next, false);
	return !next || (last->snap_id && next->snap_id > last->snap_id) ?
		       last :
		       next;
}

/* The diff holds @from, and the point's opener is then free to move on. */
static void measure_after(struct usage *usage, const struct image_info *from)
{
	struct opener keeper = { 0 };

	if (from)
		image_hold(from, &keeper);
	if (usage->point.image)
		image_close(&usage->point);
	image_hold(point_after(usage, from), &usage->point);
	usage->bytes = 0;
	usage->diff.from = from;
	diff_start(&usage->diff);
	if (from)
		image_close(&keeper);
}

static bool count(struct diff *diff, const struct diff_extent *extent)
{
	if (extent->exists)
		container_of(diff, struct usage, diff)->bytes += extent->length;
	return true;
}

static bool proceed(struct diff *diff)
{
	struct usage *usage = container_of(diff, struct usage, diff);

	return usage->proceed(usage);
}

static void measured(struct diff *diff, int err)
{
	struct usage *usage = container_of(diff, struct usage, diff);
	const struct image_info *info = image_info(diff->to);

	if (!err && info != diff->from)
		usage->row(usage, info, usage->bytes);
	diff->settled = true;
	if (err || info == usage->last)
		finish(usage, err);
	else
		measure_after(usage, info);
}

void usage_start(struct usage *usage)
{
	usage->diff = (struct diff){
		.to = &usage->point,
		.without_parent = true,
		.whole_object = !usage->exact,
		.settled = usage->settled,
		.end = UINT64_MAX,
		.visit = count,
		.proceed = proceed,
		.done = measured,
		.error = usage->error,
	};
	image_hold(usage->last, &usage->end);
	measure_after(usage, usage->from);
}
