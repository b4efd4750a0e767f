// SPDX-License-Identifier: GPL-2.0
/*
 * Diffs. The object map chooses the objects, and only those are asked for their
 * extents. librbd reports in no order, and leaves out what a clone has stopped
 * inheriting, so a clone's changes are whole objects that must all be read.
 */
#include <stdlib.h>

#include "base/grow.h"
#include "remote/ceph/session.h"

/* What one call covers at most. */
#define MAX_OBJECTS 16384
#define ENOUGH_EXTENTS 16384
/* Objects to ask for their extents at a time. */
#define STRIDE 64

struct found {
	struct remote_extent *extents;
	size_t count;
	u64 start, end; /* what lies outside is cut off */
	u64 grain; /* if not 0, extents grow to multiples of it, and exist */
	bool data_only;
};

static int add(uint64_t offset, size_t length, int exists, void *arg)
{
	struct found *found = arg;
	const u64 grain = found->grain ?: 1;
	const u64 start = MAX(ROUND_DOWN(offset, grain), found->start);
	const u64 end = MIN(ROUND_UP(offset + length, grain), found->end);

	if (start >= end || (found->data_only && !exists))
		return 0;
	found->extents = room_for_one(found->extents, found->count,
				      sizeof(*found->extents));
	found->extents[found->count++] =
		(struct remote_extent){ start, end - start,
					exists || found->grain };
	return 0;
}

static int by_offset(const void *one, const void *other)
{
	const struct remote_extent *a = one, *b = other;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Sorts, and joins those that overlap, or touch and are alike. */
static void tidy(struct found *found)
{
	struct remote_extent *last = found->extents;

	if (!found->count)
		return;
	qsort(last, found->count, sizeof(*last), by_offset);
	for (size_t i = 1; i < found->count; i++) {
		const struct remote_extent next = found->extents[i];
		const u64 end = last->offset + last->length;

		if (next.offset > end ||
		    (next.offset == end && next.exists != last->exists)) {
			*++last = next;
			continue;
		}
		last->length =
			MAX(end, next.offset + next.length) - last->offset;
		last->exists |= next.exists;
	}
	found->count = last - found->extents + 1;
}

static u64 set_size(const struct session *session)
{
	const struct urbd_layout *layout = &session->info.layout;

	return (u64)layout->stripe_count << layout->order;
}

static u64 span_of(const struct session *session, u64 objects)
{
	return ROUND_UP(objects << session->info.layout.order,
			set_size(session));
}

static int ask(struct session *session, const char *from, u64 start, u64 end,
	       struct found *found)
{
	start = ROUND_DOWN(start, set_size(session));
	end = MIN(ROUND_UP(end, set_size(session)), session->info.size);
	return rbd_diff_iterate2(session->image, from, start, end - start, true,
				 !!found->grain, add, found);
}

/* Lowers exact->end if it stops early. */
static int refine(struct session *session, const char *from,
		  const struct found *objects, struct found *exact)
{
	const u64 stride = span_of(session, STRIDE);
	int err = 0;

	for (size_t i = 0; i < objects->count && !err; i++) {
		const struct remote_extent *run = &objects->extents[i];
		const u64 end = run->offset + run->length;

		for (u64 at = run->offset; at < end && !err; at = exact->end) {
			if (exact->count >= ENOUGH_EXTENTS)
				return 0;
			exact->start = at;
			exact->end = MIN(ROUND_UP(at + 1, stride), end);
			err = ask(session, from, at, exact->end, exact);
		}
	}
	exact->end = objects->end;
	return err;
}

static int overlap_at(struct session *session, const char *snap,
		      uint64_t *overlap)
{
	rbd_image_t then;
	int err = rbd_open_by_id_read_only(session->pool, session->id, &then,
					   snap);

	if (err)
		return err;
	err = rbd_get_overlap(then, overlap);
	rbd_close(then);
	return err;
}

static int since(struct session *session, const char *from, struct found *found)
{
	struct found objects = *found;
	uint64_t before = 0, now = 0;
	int err = overlap_at(session, from, &before);

	err = err ?: rbd_get_overlap(session->image, &now);
	if (err)
		return err;
	if (before != now)
		add(MIN(before, now), MAX(before, now) - MIN(before, now), true,
		    found);
	if (before || now)
		return ask(session, from, found->start, found->end, found);
	if (session->info.features & RBD_FEATURE_FAST_DIFF)
		err = ask(session, from, found->start, found->end, &objects);
	else
		add(found->start, found->end - found->start, true, &objects);
	tidy(&objects);
	found->grain = 0;
	err = err ?: refine(session, from, &objects, found);
	free(objects.extents);
	return err;
}

int ceph_changes(struct session *session, struct remote_call *call)
{
	const u64 end = MIN(call->end, session->info.size);
	struct found found = {
		.start = call->offset,
		.end = MIN(end, call->offset + span_of(session, MAX_OBJECTS)),
		.grain = set_size(session),
		.data_only = !call->snap,
	};
	int err;

	if (found.start >= end)
		return 0;
	err = call->snap ? since(session, call->snap, &found) :
			   ask(session, NULL, found.start, found.end, &found);
	tidy(&found);
	call->extents = found.extents;
	call->count = found.count;
	if (found.end < end)
		call->end = found.end;
	return session_fail(session, err, "find the changes of", call->error);
}
