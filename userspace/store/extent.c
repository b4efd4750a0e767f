// SPDX-License-Identifier: GPL-2.0
/* Telling data from holes. */
#include "store/sparse.h"

enum extent_state {
	EXTENT_START,
	EXTENT_FIND,
	EXTENT_MEASURE,
};

static void finish_run(struct request *request, u64 end, bool hole)
{
	struct io *io = request->io;

	io->run.hole = hole;
	io->run.length = MIN(end * BLOCK_BYTES - request->start, io->length);
	request_finish(request, 0);
}

static void measure_run(struct request *request)
{
	const u64 first = request->block;
	const u64 limit = MIN(request->end, ROUND_DOWN(first, PAGE_SLOTS) +
						    LOOKUP_PAGES * PAGE_SLOTS);
	struct page *pages[LOOKUP_PAGES];
	u64 end = first + 1;
	bool data;

	if (!request_pages(request, PLANE_BLOCKS, first, limit, pages))
		return;
	data = addr_is_data(entry_of(pages, first, first)->addr);
	while (end < limit &&
	       addr_is_data(entry_of(pages, first, end)->addr) == data)
		end++;
	finish_run(request, end, !data);
}

void extent_advance(struct request *request)
{
	struct page *map;

	if (request->waiter.err) {
		request_finish(request, 0);
		return;
	}
	switch ((enum extent_state)request->state) {
	case EXTENT_START:
		sparse_begin(request);
		request->state = EXTENT_FIND;
		fallthrough;
	case EXTENT_FIND:
		if (!sparse_skip(request, &map))
			return;
		if (request->block > request->start / BLOCK_BYTES) {
			finish_run(request, request->block, true);
			return;
		}
		request->state = EXTENT_MEASURE;
		fallthrough;
	case EXTENT_MEASURE:
		measure_run(request);
	}
}
