// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/drift.h"
#include "cli/extents.h"
#include "cli/nbd_client.h"
#include "image/spec.h"

#define COMPARE_BYTES MiB

/* The head or the start, which is all zeros beyond its size. */
struct side {
	struct nbd_client *nbd;
	u64 size;
	u8 bytes[COMPARE_BYTES];
};

struct search {
	struct drift *drift;
	/* Gets the ranges that may differ, in ascending order. */
	int (*visit)(struct search *search, struct range range);
	struct range within;
	size_t next_covered;
	struct side head, start;
};

static int clip(void *arg, const struct diff_extent *extent)
{
	struct search *search = arg;
	const struct range range = {
		MAX(extent->offset, search->within.start),
		MIN(extent->offset + extent->length, search->within.end),
	};

	return range.start < range.end ? search->visit(search, range) : 0;
}

/* The head's changes, then the start's data that a shrink has cut off. */
static int walk(struct search *search)
{
	const struct drift *drift = search->drift;
	const struct diff_header *diff = drift->diff;
	struct diff_query changes = { .spec = drift->image,
				      .from_snap =
					      *diff->from ? diff->from : NULL,
				      .from_id = drift->start_id };
	struct diff_query contents = { .spec = drift->start_spec };
	int err;

	search->within = (struct range){ 0, diff->size };
	err = diff_each(&changes, clip, search, drift->error);
	search->within.start = drift->head_size;
	if (err || drift->head_size >= MIN(drift->start_size, diff->size))
		return err;
	return diff_each(&contents, clip, search, drift->error);
}

static struct search *search_new(struct drift *drift,
				 int (*visit)(struct search *, struct range))
{
	struct search *search = xzalloc(sizeof(*search));

	search->drift = drift;
	search->visit = visit;
	search->head.size = drift->head_size;
	search->start.size = drift->start_size;
	return search;
}

static void search_free(struct search *search)
{
	nbd_client_close(search->head.nbd);
	nbd_client_close(search->start.nbd);
	free(search);
}

static int stop_at_first(struct search *search, struct range range)
{
	return 1;
}

static char *pin_start(const struct drift *drift)
{
	char *named = format_text("%s@%s", drift->image, drift->diff->from);
	char *pinned = spec_pin(named, drift->image_id, drift->start_id);

	free(named);
	return pinned;
}

int drift_start(struct drift *drift)
{
	struct search *search = search_new(drift, stop_at_first);
	int found;

	if (*drift->diff->from)
		drift->start_spec = pin_start(drift);
	found = walk(search);
	search_free(search);
	drift->suspect = found > 0;
	return MIN(found, 0);
}

void drift_cover(struct drift *drift, const struct stream_extent *extent)
{
	const struct range range = { extent->offset,
				     extent->offset + extent->length };
	const size_t count = drift->nr_covered;

	if (!drift->suspect)
		return;
	if (count && drift->covered[count - 1].end == range.start) {
		drift->covered[count - 1].end = range.end;
		return;
	}
	if (count == drift->room) {
		drift->room = 2 * count + 1;
		drift->covered = xreallocarray(drift->covered, drift->room,
					       sizeof(range));
	}
	drift->covered[drift->nr_covered++] = range;
}

static int load(struct side *side, u64 offset, u64 length, struct error *error)
{
	const u64 held =
		offset < side->size ? MIN(length, side->size - offset) : 0;
	const struct nbd_call read = { .type = NBD_CMD_READ,
				       .offset = offset,
				       .length = held,
				       .data = side->bytes };

	memset(side->bytes + held, 0, length - held);
	return held ? nbd_client_ask(side->nbd, read, error) : 0;
}

static int refuse(const struct drift *drift, u64 offset)
{
	const char *from = drift->diff->from;

	if (!*from)
		return fail(
			drift->error, -EINVAL,
			"the diff starts from an empty image, but %s has data at offset %llu that it would leave there: import it into a new image",
			drift->image, offset);
	return fail(
		drift->error, -EINVAL,
		"%s has changed since the start snapshot '%s' (at offset %llu), so the diff would give wrong contents: undo that with 'urbd snap rollback %s@%s'",
		drift->image, from, offset, drift->image, from);
}

/* Changes are known in whole blocks, and may have put the same bytes back. */
static int compare(struct search *search, u64 offset, u64 end)
{
	struct error *error = search->drift->error;
	const u8 *head = search->head.bytes, *start = search->start.bytes;

	for (u64 length; offset < end; offset += length) {
		size_t same = 0;
		int err;

		length = MIN(end - offset, COMPARE_BYTES);
		err = load(&search->head, offset, length, error);
		err = err ?: load(&search->start, offset, length, error);
		if (err)
			return err;
		if (!memcmp(head, start, length))
			continue;
		while (head[same] == start[same])
			same++;
		return refuse(search->drift, offset + same);
	}
	return 0;
}

static int compare_uncovered(struct search *search, struct range range)
{
	const struct drift *drift = search->drift;

	for (; search->next_covered < drift->nr_covered;
	     search->next_covered++) {
		const struct range cover = drift->covered[search->next_covered];
		const int err = compare(search, range.start,
					MIN(cover.start, range.end));

		if (err || cover.end >= range.end)
			return err;
		range.start = MAX(range.start, cover.end);
	}
	return compare(search, range.start, range.end);
}

static int by_start(const void *one, const void *other)
{
	const struct range *a = one, *b = other;

	return (a->start > b->start) - (a->start < b->start);
}

static int check(struct drift *drift)
{
	struct search *search = search_new(drift, compare_uncovered);
	int err =
		nbd_client_open(drift->image, &search->head.nbd, drift->error);

	if (!err && drift->start_spec)
		err = nbd_client_open(drift->start_spec, &search->start.nbd,
				      drift->error);
	if (drift->nr_covered)
		qsort(drift->covered, drift->nr_covered, sizeof(struct range),
		      by_start);
	err = err ?: walk(search);
	search_free(search);
	return err;
}

int drift_end(struct drift *drift, int err)
{
	if (!err && drift->suspect)
		err = check(drift);
	free(drift->start_spec);
	free(drift->covered);
	return err;
}
