// SPDX-License-Identifier: GPL-2.0
/* Zeroing a range. */
#include "store/sparse.h"

enum zero_state {
	ZERO_HEAD,
	ZERO_TAIL,
	ZERO_FIND,
	ZERO_LOG,
	ZERO_LOGGED,
};

/* The end of the existing objects that one record can zero from here. */
static u64 step_end(const struct request *request, const struct page *map)
{
	const u32 shift = object_shift(request->volume);
	const u64 first = request->block >> shift;
	const u64 limit = first + (RECORD_MAX_BLOCKS >> shift);
	u64 object = first + 1;

	while (object % PAGE_SLOTS && object < limit && map_has(map, object))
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
		sparse_begin(request);
		request->block = head_end / BLOCK_BYTES;
		request->end = tail / BLOCK_BYTES;
		return zero_bytes(request, from, head_end, ZERO_TAIL);
	case ZERO_TAIL:
		return zero_bytes(request, tail, to, ZERO_FIND);
	case ZERO_FIND:
		if (!sparse_skip(request, &map))
			return false;
		if (request->block == request->end) {
			request_finish_write(request);
			return false;
		}
		request->state = ZERO_LOG;
		return lock_blocks(request, request->block,
				   step_end(request, map), false);
	case ZERO_LOG:
		/* Holes over inherited data make the index grow. */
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
