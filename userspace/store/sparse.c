// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/sparse.h"

/* After this many empty map pages in a row, a seek beats loading the next. */
#define SEEK_AFTER 2

void sparse_begin(struct request *request)
{
	memset(&request->seek, 0, sizeof(request->seek));
}

static void start_seek(struct request *request, u32 page_shift)
{
	struct volume *volume = request->volume;

	request->seek.seeking = true;
	request->seek.empty_pages = 0;
	lookup_next_map(&volume->store->index, &volume->view,
			request->block >> page_shift,
			((request->end - 1) >> page_shift) + 1,
			&request->seek.found, &request->waiter);
}

bool sparse_skip(struct request *request, struct page **map)
{
	const u32 shift = object_shift(request->volume);
	const u32 page_shift = shift + __builtin_ctz(PAGE_SLOTS);

	if (request->seek.seeking)
		request->block =
			MAX(request->block, request->seek.found << page_shift);
	request->seek.seeking = false;
	while (request->block < request->end) {
		u64 object = request->block >> shift;

		if (request->seek.empty_pages >= SEEK_AFTER) {
			start_seek(request, page_shift);
			return false;
		}
		if (!request_pages(request, PLANE_MAP, object, object + 1, map))
			return false;
		while (!map_has(*map, object) && ++object % PAGE_SLOTS)
			;
		request->block = MAX(request->block, object << shift);
		if (object / PAGE_SLOTS == (*map)->number) {
			request->seek.empty_pages = 0;
			break;
		}
		request->seek.empty_pages++;
	}
	request->block = MIN(request->block, request->end);
	return true;
}
