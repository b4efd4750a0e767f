// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/counter.h"
#include "store/home.h"

enum write_state {
	WRITE_LOCK,
	WRITE_READ_HEAD,
	WRITE_READ_TAIL,
	WRITE_MERGE,
	WRITE_ADMIT,
	WRITE_LOGGED,
};

static u32 block_count(const struct request *request)
{
	return request->end - request->block;
}

static bool is_zero(const struct request *request, u32 i)
{
	return request->write.zeros[i / 64] >> i % 64 & 1;
}

static bool partial_head(const struct request *request)
{
	return request->start % BLOCK_BYTES;
}

static bool partial_tail(const struct request *request)
{
	return (request->start + request->io->length) % BLOCK_BYTES;
}

static void read_block(struct request *request, u32 i)
{
	request_call(request, IO_READ, (request->block + i) * BLOCK_BYTES,
		     BLOCK_BYTES, request->data + i * BLOCK_BYTES);
}

static void merge(struct request *request)
{
	const struct io *io = request->io;

	if (request->data != io->buf) {
		memcpy(request->data + request->start % BLOCK_BYTES, io->buf,
		       io->length);
		count_up(COUNT_store_copied_bytes, io->length);
	}
	for (u32 i = 0; i < block_count(request); i++) {
		if (block_is_zero(request->data + i * BLOCK_BYTES))
			request->write.zeros[i / 64] |= 1ULL << i % 64;
		else
			request->write.claim.blocks++;
	}
}

/*
 * Counts the layer's own blocks that the write replaces. Gives whether it adds
 * a hole over inherited data, which takes no block but grows the index.
 */
static bool count_replaced(struct request *request, struct page *const *pages)
{
	bool adds_hole = false;

	for (u32 i = 0; i < block_count(request); i++) {
		const u64 block = request->block + i;
		const struct page *page = page_of(pages, request->block, block);
		const bool own = page->mask >> block % PAGE_SLOTS & 1;

		if (is_zero(request, i))
			adds_hole |= !own;
		else if (own &&
			 addr_is_data(page->entries[block % PAGE_SLOTS].addr))
			request->write.claim.replaces++;
	}
	return adds_hole && blank_addr(request->volume) == ADDR_HOLE;
}

/* When space is short. Gives 0, -ENOSPC, or -EAGAIN if the request waits. */
static int claim_exactly(struct request *request)
{
	const u64 object = request->block >> object_shift(request->volume);
	struct claim *claim = &request->write.claim;
	struct page *pages[LOOKUP_PAGES];
	bool adds;

	if (claim->pledged) {
		adds = false;
	} else if (claim->blocks || blank_addr(request->volume) == ADDR_HOLE) {
		if (!request_pages(request, PLANE_BLOCKS, request->block,
				   request->end, pages))
			return -EAGAIN;
		adds = count_replaced(request, pages);
	} else {
		if (!request_pages(request, PLANE_MAP, object, object + 1,
				   pages))
			return -EAGAIN;
		adds = entry_of(pages, object, object)->addr != ADDR_EXISTS;
	}
	io_enter(request->io, STAGE_ROOM);
	return space_decide(request->volume->store, claim, adds,
			    &request->waiter);
}

/* The request's blocks from @i on go to @run. */
static void add_record(struct request *request, struct batch *batch, u32 i,
		       struct run run)
{
	const struct view *view = &request->volume->view;
	const struct block_sum *known = request->io->sums;
	const struct record record = { .type = RECORD_WRITE,
				       .csum_type = request->io->csum_type,
				       .block = request->block + i,
				       .addr = run.addr,
				       .count = run.count };

	if (addr_is_data(run.addr))
		batch_add_data(batch, view, record,
			       request->data + i * BLOCK_BYTES,
			       known ? known + i : NULL);
	else
		batch_add(batch, view, record);
}

static void add_records(struct request *request, struct batch *batch)
{
	struct volume *volume = request->volume;
	const u32 blocks = block_count(request);

	for (u32 i = 0, end = 0; i < blocks;) {
		const bool zero = is_zero(request, i);
		struct run run;

		while (end < blocks && is_zero(request, end) == zero)
			end++;
		run = zero ? (struct run){ blank_addr(volume), end - i } :
			     home_take(request, request->block + i, end - i);
		add_record(request, batch, i, run);
		i += run.count;
	}
}

/* Gives an error, or 0 if the request now waits. */
static int admit(struct request *request)
{
	struct store *store = request->volume->store;
	struct claim *claim = &request->write.claim;
	const u32 blocks = block_count(request);
	struct batch *batch;
	bool ample;
	int err;

	if (claim->blocks && !home_prepare(request))
		return 0;
	claim->pledged =
		is_pledged(&store->pledges, request->volume->view.layers[0]);
	claim->replaces = claim->pledged ? claim->blocks : 0;
	ample = space_is_ample(store, claim);
	err = ample ? 0 : claim_exactly(request);
	if (err)
		return err == -EAGAIN ? 0 : err;
	batch = log_join(store, &request->volume->view, blocks, blocks,
			 &request->waiter);
	io_enter(request->io, batch ? STAGE_DEVICE : STAGE_ROOM);
	if (!batch)
		return 0;

	request->state = WRITE_LOGGED;
	space_withdraw(store, claim);
	batch->borrowed += claim->replaces;
	store->space.borrowed += claim->replaces;
	if (ample || claim->blocks < blocks)
		space_unsettle(store);
	add_records(request, batch);
	return 0;
}

static void finish(struct request *request, int err)
{
	space_withdraw(request->volume->store, &request->write.claim);
	request->waiter.err = request->waiter.err ?: err;
	request_finish_write(request);
}

void write_advance(struct request *request)
{
	const bool head = partial_head(request);
	const bool tail = partial_tail(request);
	int err;

	if (request->waiter.err) {
		finish(request, 0);
		return;
	}
	switch ((enum write_state)request->state) {
	case WRITE_LOCK:
		memset(&request->write, 0, sizeof(request->write));
		request->state = WRITE_READ_HEAD;
		if (!lock_blocks(request, request->block, request->end,
				 head || tail))
			return;
		fallthrough;
	case WRITE_READ_HEAD:
		request_map_data(request);
		request->state = WRITE_READ_TAIL;
		if (head) {
			read_block(request, 0);
			return;
		}
		fallthrough;
	case WRITE_READ_TAIL:
		request->state = WRITE_MERGE;
		if (tail && !(head && block_count(request) == 1)) {
			read_block(request, block_count(request) - 1);
			return;
		}
		fallthrough;
	case WRITE_MERGE:
		merge(request);
		request->state = WRITE_ADMIT;
		fallthrough;
	case WRITE_ADMIT:
		err = request->volume->store->failed ? -EIO : admit(request);
		if (err)
			finish(request, err);
		return;
	case WRITE_LOGGED:
		finish(request, 0);
	}
}
