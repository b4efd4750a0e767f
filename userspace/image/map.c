// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/chore.h"
#include "image/comparison.h"
#include "image/features.h"
#include "image/map.h"
#include "image/unstripe.h"

static int check_feature(const struct image_info *info, struct error *error)
{
	if (image_head(info)->features & FEATURE_OBJECT_MAP)
		return 0;
	return fail(
		error, -EINVAL,
		"image '%s' lacks the feature object-map: see 'urbd feature enable'",
		info->name);
}

/* One pass finds the objects that exist, and one those that have changed. */
struct map_reader {
	struct map_read *read;
	struct opener before; /* the last snapshot, if there is one */
	struct comparison comparison;
};

static void end_read(struct map_reader *reader, int err)
{
	struct map_read *read = reader->read;

	if (reader->before.image)
		image_close(&reader->before);
	comparison_release(&reader->comparison);
	free(reader);
	read->done(read, err);
}

static void note_word(struct map_reader *reader, const struct scan_word *word)
{
	const bool clean = reader->before.image && !reader->comparison.from;
	const struct map_read *read = reader->read;

	for (u64 left = word->present; left; left &= left - 1) {
		const u64 i = word->first + __builtin_ctzll(left) - read->first;

		if (!reader->comparison.from || map_get(read->states, i))
			map_set(read->states, i,
				clean ? OBJECT_EXISTS_CLEAN : OBJECT_EXISTS);
	}
}

static void start_pass(struct map_reader *reader, const struct image_info *from)
{
	struct comparison *comparison = &reader->comparison;

	comparison_release(comparison);
	comparison->from = from;
	comparison->scan.next = reader->read->first;
	comparison->scan.end = reader->read->end;
	comparison_step(comparison);
}

static void compared(struct comparison *comparison, int err)
{
	struct map_reader *reader =
		container_of(comparison, struct map_reader, comparison);
	const struct layer_scan *scan = &comparison->scan;

	for (size_t i = 0; i < scan->nr_words; i++)
		note_word(reader, &scan->words[i]);
	if (!err && scan->next < scan->end)
		comparison_step(comparison);
	else if (!err && reader->before.image && !comparison->from)
		start_pass(reader, image_info(&reader->before));
	else
		end_read(reader, err);
}

/* As in Ceph, a removed snapshot counts for as long as clones keep it. */
static const struct image_info *snapshot_before(const struct image_info *info)
{
	const struct image_info *before = NULL, *next = image_head(info);

	while ((next = image_next_snapshot(next, true)) &&
	       (!info->snap_id || next->snap_id < info->snap_id))
		before = next;
	return before;
}

static void begin_read(void *arg, int err)
{
	struct map_reader *reader = arg;
	const struct map_read *read = reader->read;
	const struct image_info *info = image_info(read->opener);
	const struct image_info *before = snapshot_before(info);

	err = err ? index_failure(info, err, read->error) :
		    check_feature(info, read->error);
	if (err || read->first >= read->end) {
		end_read(reader, err);
		return;
	}
	if (before)
		image_hold(before, &reader->before);
	start_pass(reader, NULL);
}

void map_read_start(struct map_read *read)
{
	struct map_reader *reader = xzalloc(sizeof(*reader));
	struct comparison *comparison = &reader->comparison;

	reader->read = read;
	comparison->to = image_info(read->opener);
	comparison->without_parent = true;
	comparison->objects = true;
	comparison->done = compared;
	comparison->error = read->error;
	array_settle(image_array(comparison->to), false, begin_read, reader);
}

struct auditor {
	struct map_audit *audit;
	struct image_stack stack;
	size_t started; /* layers */
	struct map_check check;
};

static void end_audit(struct auditor *auditor, int err)
{
	struct map_audit *audit = auditor->audit;

	audit->faults = auditor->check.faults;
	audit->first_fault =
		urbd_stripe_offset(&image_info(audit->opener)->storage,
				   auditor->check.first_fault, 0);
	free(auditor->stack.layers);
	free(auditor);
	audit->done(audit, err);
}

static u32 percent_done(const struct auditor *auditor)
{
	const struct map_check *check = &auditor->check;
	const double layers = (double)(auditor->started - 1) +
			      (double)check->next / (double)check->end;

	return (u32)(100 * layers / (double)auditor->stack.count);
}

static void audit_step(void *arg, int err)
{
	struct auditor *auditor = arg;
	struct map_audit *audit = auditor->audit;
	struct map_check *check = &auditor->check;
	const struct image_info *info = image_info(audit->opener);

	err = err ? index_failure(info, err, audit->error) :
		    check_feature(info, audit->error);
	if (check->next == check->end &&
	    auditor->started < auditor->stack.count) {
		check->layer = auditor->stack.layers[auditor->started++];
		check->next = 0;
	}
	if (err || check->next == check->end)
		end_audit(auditor, err);
	else if (!audit->proceed(audit, percent_done(auditor)))
		end_audit(auditor, interrupted(audit->error));
	else
		array_check_map(image_array(info), info->placement, check,
				audit_step, auditor);
}

void map_audit_start(struct map_audit *audit)
{
	const struct image_info *info = image_info(audit->opener);
	struct auditor *auditor = xzalloc(sizeof(*auditor));

	auditor->audit = audit;
	auditor->stack = image_stack(info);
	auditor->check.order = info->storage.order;
	auditor->check.mend = audit->mend;
	auditor->check.end =
		unstripe_end_bit(&info->storage, BLOCK_SHIFT, info->size);
	auditor->check.next = auditor->check.end;
	array_settle(image_array(info), false, audit_step, auditor);
}
