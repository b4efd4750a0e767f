// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "image/chore.h"
#include "image/comparison.h"
#include "image/detour.h"
#include "image/unstripe.h"

/* After so many pieces, other work gets its turn. */
#define TURN_PIECES 8192

enum diff_state {
	DIFF_SETTLE,
	DIFF_BEGIN_ROUND,
	DIFF_SCAN,
	DIFF_EMIT,
};

struct differ {
	struct diff *diff;
	struct catalog *catalog;
	enum diff_state state;
	struct opener from;
	struct timer turn;
	struct diff_extent growing; /* not yet visited */
	struct unstripe unstripe;
	struct comparison comparison;
};

int diff_check_order(const struct image_info *to, const struct image_info *from,
		     struct error *error)
{
	if (!to->snap_id || from->snap_id <= to->snap_id)
		return 0;
	return fail(
		error, -EINVAL,
		"snapshot '%s' is newer than '%s': start from the older one",
		from->snap, to->snap);
}

int diff_origin(const struct image_info *to, const char *name,
		const struct image_info **from, struct error *error)
{
	*from = image_snapshot_by_name(to, name, true);
	if (!*from)
		return fail(
			error, -ENOENT,
			"image '%s' has no snapshot '%s': see 'urbd snap ls'",
			to->name, name);
	return diff_check_order(to, *from, error);
}

static void finish(struct differ *differ, int err)
{
	struct diff *diff = differ->diff;

	if (differ->comparison.from)
		image_close(&differ->from);
	comparison_release(&differ->comparison);
	unstripe_destroy(&differ->unstripe);
	free(differ);
	diff->done(diff, err);
}

static void take_turn(struct differ *differ, enum diff_state state)
{
	differ->state = state;
	sched_timer(catalog_sched(differ->catalog), &differ->turn, 1);
}

static bool visit_grown(struct differ *differ)
{
	return !differ->growing.length ||
	       differ->diff->visit(differ->diff, &differ->growing);
}

static bool add_piece(struct differ *differ, const struct diff_extent *piece)
{
	struct diff_extent *growing = &differ->growing;

	if (growing->offset + growing->length == piece->offset &&
	    growing->exists == piece->exists) {
		growing->length += piece->length;
		return true;
	}
	if (!visit_grown(differ))
		return false;
	*growing = *piece;
	return true;
}

static void begin_round(struct differ *differ)
{
	struct unstripe *unstripe = &differ->unstripe;

	if (unstripe->offset < unstripe->end) {
		unstripe_begin(unstripe, &differ->comparison.scan);
		comparison_step(&differ->comparison);
	} else {
		visit_grown(differ);
		finish(differ, 0);
	}
}

static void emit(struct differ *differ)
{
	struct diff_extent piece;

	for (u32 i = 0; i < TURN_PIECES; i++) {
		if (!unstripe_take(&differ->unstripe, &piece)) {
			begin_round(differ);
			return;
		}
		if (!add_piece(differ, &piece)) {
			finish(differ, 0);
			return;
		}
	}
	take_turn(differ, DIFF_EMIT);
}

static void settled(void *arg, int err)
{
	struct differ *differ = arg;

	if (err)
		finish(differ, index_failure(differ->comparison.to, err,
					     differ->diff->error));
	else
		begin_round(differ);
}

static void advance(struct differ *differ)
{
	struct diff *diff = differ->diff;

	if (diff->proceed && !diff->proceed(diff)) {
		finish(differ, interrupted(diff->error));
		return;
	}
	if (image_check_whole(differ->comparison.to, diff->error)) {
		finish(differ, -EBUSY);
		return;
	}
	switch (differ->state) {
	case DIFF_SETTLE:
		array_settle(catalog_array(differ->catalog), false, settled,
			     differ);
		break;
	case DIFF_BEGIN_ROUND:
		begin_round(differ);
		break;
	case DIFF_SCAN:
		comparison_step(&differ->comparison);
		break;
	case DIFF_EMIT:
		emit(differ);
	}
}

static void turn_came(struct timer *timer)
{
	advance(container_of(timer, struct differ, turn));
}

static void compared(struct comparison *comparison, int err)
{
	struct differ *differ =
		container_of(comparison, struct differ, comparison);

	if (err) {
		finish(differ, err);
		return;
	}
	if (unstripe_add(&differ->unstripe, &comparison->scan))
		differ->state = DIFF_EMIT;
	else
		differ->state = DIFF_SCAN;
	advance(differ);
}

void diff_start(struct diff *diff)
{
	const struct image_info *to = image_info(diff->to);
	struct differ *differ = xzalloc(sizeof(*differ));
	struct comparison *comparison = &differ->comparison;

	differ->diff = diff;
	differ->catalog = image_catalog(to);
	differ->turn.fire = turn_came;
	differ->unstripe = (struct unstripe){
		.layout = diff->whole_object ? to->layout : to->storage,
		.shift = diff->whole_object ? to->layout.order : BLOCK_SHIFT,
		.offset = diff->offset,
		.end = MIN(diff->end, to->size),
	};
	comparison->to = to;
	comparison->from = diff->from;
	comparison->without_parent = diff->without_parent;
	comparison->objects = diff->whole_object;
	comparison->done = compared;
	comparison->error = diff->error;
	if (diff->from)
		image_hold(diff->from, &differ->from);
	take_turn(differ, diff->settled ? DIFF_BEGIN_ROUND : DIFF_SETTLE);
}
