// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "stream/merge.h"
#include "stream/parser.h"
#include "stream/writer.h"

#define MERGE_BUFFER MiB
#define NOWHERE UINT64_MAX

struct side {
	struct parser parser;
	/* What is left of its current extent; at NOWHERE after the last. */
	struct stream_extent rest;
	/* After its extents it has zeros from its own size up to here. */
	u64 zeros_end;
	bool ended;
};

struct merge {
	struct side first, second;
	struct writer writer;
	struct diff_header header;
	u8 buffer[MERGE_BUFFER];
};

static int end_side(struct side *side)
{
	const u64 size = side->parser.diff.size;
	const bool had_ended = side->ended;

	side->ended = true;
	side->rest = (struct stream_extent){ .offset = NOWHERE };
	if (had_ended)
		return 0;
	if (side->zeros_end > size)
		side->rest =
			(struct stream_extent){ size, side->zeros_end - size,
						true };
	return parse_end(&side->parser);
}

static int next_extent(struct side *side)
{
	const u64 reached = side->rest.offset;
	const int found =
		side->ended ? 0 : parse_extent(&side->parser, &side->rest);

	if (found <= 0)
		return found ?: end_side(side);
	if (side->rest.offset >= reached)
		return 0;
	return fail(
		side->parser.error, -EOPNOTSUPP,
		"%s has extents out of order (offset %llu after %llu): apply the diffs one after the other with 'urbd import-diff'",
		side->parser.source->name, side->rest.offset, reached);
}

/* Moves @side on towards @limit, and copies what it passes if @keep. */
static int advance(struct merge *merge, struct side *side, u64 limit, bool keep)
{
	struct stream_extent *rest = &side->rest;
	u64 length = MIN(rest->length, limit - rest->offset);
	int err = 0;

	if (!rest->zeros) {
		length = MIN(length, MERGE_BUFFER);
		err = parse_data(&side->parser, merge->buffer, length);
	}
	if (!err && keep)
		err = write_extent(&merge->writer, rest->offset, length,
				   rest->zeros ? NULL : merge->buffer);
	rest->offset += length;
	rest->length -= length;
	return err || rest->length ? err : next_extent(side);
}

static int step(struct merge *merge)
{
	struct side *first = &merge->first, *second = &merge->second;
	const u64 cover_start = MIN(second->rest.offset, merge->header.size);
	const u64 cover_end = second->rest.offset + second->rest.length;

	if (first->rest.offset < cover_start)
		return advance(merge, first, cover_start, true);
	if (first->rest.offset < cover_end)
		return advance(merge, first, cover_end, false);
	return advance(merge, second, NOWHERE, true);
}

static int check_joint(const struct parser *first, const struct parser *second)
{
	const char *to = first->diff.to, *from = second->diff.from;

	if (*to && !strcmp(to, from))
		return 0;
	return fail(
		first->error, -EINVAL,
		"%s ends at %s%s%s, but %s starts from %s%s%s: the second diff must start from the snapshot where the first ends",
		first->source->name, *to ? "snapshot '" : "the head", to,
		*to ? "'" : "", second->source->name,
		*from ? "snapshot '" : "nothing", from, *from ? "'" : "");
}

static int start(struct merge *merge)
{
	struct parser *first = &merge->first.parser;
	struct parser *second = &merge->second.parser;
	int err = parse_diff(first);

	err = err ?: parse_diff(second);
	err = err ?: check_joint(first, second);
	if (err)
		return err;
	merge->header = second->diff;
	memcpy(merge->header.from, first->diff.from, sizeof(first->diff.from));
	/* The first diff may have cut off data that must not come back. */
	merge->first.zeros_end = second->diff.size;
	err = next_extent(&merge->first) ?: next_extent(&merge->second);
	return err ?: write_diff(&merge->writer, &merge->header);
}

int merge_diffs(struct stream_source *first, struct stream_source *second,
		struct stream_sink *sink, struct error *error)
{
	struct merge *merge = xzalloc(sizeof(*merge));
	int err;

	merge->first.parser =
		(struct parser){ .source = first, .error = error };
	merge->second.parser =
		(struct parser){ .source = second, .error = error };
	merge->writer = (struct writer){ .sink = sink, .error = error };
	err = start(merge);
	while (!err && (merge->first.rest.length || merge->second.rest.length))
		err = step(merge);
	err = err ?: write_diff_end(&merge->writer);
	free(merge);
	return err;
}
