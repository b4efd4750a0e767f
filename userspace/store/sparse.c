// SPDX-License-Identifier: GPL-2.0
/*
 * Zeroing ranges, and finding holes. The object map leads both, so their time
 * depends on what the range holds and not on its length.
 */
#include <string.h>

#include "store/request.h"

/* After this many empty map pages in a row, a seek beats loading the next. */
#define SEEK_AFTER 2

enum zero_state {
	ZERO_HEAD,
	ZERO_TAIL,
	ZERO_FIND,
	ZERO_LOG,
	ZERO_LOGGED,
};

enum extent_state {
	EXTENT_START,
	EXTENT_FIND,
	EXTENT_MEASURE,
};

static bool exists(const struct page *map, u64 object)
{
	return map->entries[object % PAGE_SLOTS].addr == ADDR_EXISTS;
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

/*
 * Moves request->block on to the first block of an object that exists and sets
 * @map to its map page, or moves it to the end. Gives false if it must wait.
 */
static bool skip_missing(struct request *request, struct page **map)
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
		while (!exists(*map, object) && ++object % PAGE_SLOTS)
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

/* The end of the existing objects that one record can zero from here. */
static u64 step_end(const struct request *request, const struct page *map)
{
	const u32 shift = object_shift(request->volume);
	const u64 first = request->block >> shift;
	const u64 limit = first + (RECORD_MAX_BLOCKS >> shift);
	u64 object = first + 1;

	while (object % PAGE_SLOTS && object < limit && exists(map, object))
		object++;
	return MIN(object << shift, request->end);
}

static void log_step(struct request *request)
{
	struct volume *volume = request->volume;
	const struct record record = {
		.type = RECORD_ZERO,
		.block = request->lock.first,
		.addr = blank_addr(volume),
		.count = request->lock.end - request->lock.first,
	};
	struct batch *batch = log_join(volume->store, &volume->view, 1,
				       record.count, &request->waiter);

	io_enter(request->io, batch ? STAGE_DEVICE : STAGE_ROOM);
	if (!batch)
		return;
	request->state = ZERO_LOGGED;
	space_unsettle(volume->store);
	batch_add(batch, &volume->view, record);
}

/*
 * Zeroes the bytes [@from, @to) of one block with a write, if the block holds
 * data, and moves to @next. Gives whether the request can go on at once.
 */
static bool zero_bytes(struct request *request, u64 from, u64 to,
		       enum zero_state next)
{
	static const u8 zeros[BLOCK_BYTES];
	const u64 block = from / BLOCK_BYTES;
	struct page *page = NULL;

	if (from < to &&
	    !request_pages(request, PLANE_BLOCKS, block, block + 1, &page))
		return false;
	request->state = next;
	if (!page || !addr_is_data(entry_of(&page, block, block)->addr))
		return true;
	request_call(request, IO_WRITE, from, to - from, (void *)zeros);
	return false;
}

/* Takes the next step, and gives whether another can follow at once. */
static bool zero_step(struct request *request)
{
	const u64 from = request->start, to = from + request->io->length;
	const u64 head_end = MIN(ROUND_UP(from, BLOCK_BYTES), to);
	const u64 tail = MAX(ROUND_DOWN(to, BLOCK_BYTES), head_end);
	struct page *map;

	switch ((enum zero_state)request->state) {
	case ZERO_HEAD:
		memset(&request->seek, 0, sizeof(request->seek));
		request->block = head_end / BLOCK_BYTES;
		request->end = tail / BLOCK_BYTES;
		return zero_bytes(request, from, head_end, ZERO_TAIL);
	case ZERO_TAIL:
		return zero_bytes(request, tail, to, ZERO_FIND);
	case ZERO_FIND:
		if (!skip_missing(request, &map))
			return false;
		if (request->block == request->end) {
			request_finish_write(request);
			return false;
		}
		request->state = ZERO_LOG;
		return lock_blocks(request, request->block,
				   step_end(request, map), false);
	case ZERO_LOG:
		/* Holes over inherited data are entries that the index gains.
		 */
		if (blank_addr(request->volume) == ADDR_HOLE &&
		    kv_space(request->volume->store->kv).full)
			request_finish(request, -ENOSPC);
		else
			log_step(request);
		return false;
	case ZERO_LOGGED:
		request->block = request->lock.end;
		unlock_blocks(request);
		request->state = ZERO_FIND;
	}
	return true;
}

void zero_advance(struct request *request)
{
	if (request->waiter.err || request->volume->store->failed)
		request_finish(request, -EIO);
	else
		while (zero_step(request))
			;
}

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
		memset(&request->seek, 0, sizeof(request->seek));
		request->state = EXTENT_FIND;
		fallthrough;
	case EXTENT_FIND:
		if (!skip_missing(request, &map))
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
