// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/counter.h"
#include "store/request.h"

/* Blocks that are adjacent both in the request and on the device. */
struct read_piece {
	struct span_part part;
	struct request *request;
	u64 addr;
	u32 first; /* within the request */
	u32 count;
	u32 tries;
};

static struct span_part *aim(struct read_piece *piece)
{
	struct span_part *part = &piece->part;

	part->iov.iov_base = piece->request->data + piece->first * BLOCK_BYTES;
	part->iov.iov_len = piece->count * BLOCK_BYTES;
	part->io.op = DEV_READ;
	part->io.iov = &part->iov;
	part->io.nr_iov = 1;
	part->io.offset = piece->addr * BLOCK_BYTES;
	return part;
}

static bool block_is_good(const struct request *request, u32 i)
{
	return block_matches(request->data + i * BLOCK_BYTES,
			     request->checksums[i]);
}

/* Shortens @piece to start at its first bad block. */
static void pass_good_blocks(struct read_piece *piece)
{
	while (piece->count && block_is_good(piece->request, piece->first)) {
		piece->addr++;
		piece->first++;
		piece->count--;
	}
}

static void give_up(const struct read_piece *piece, int err)
{
	struct request *request = piece->request;
	struct store *store = request->volume->store;

	/*
	 * A dying device must not flood the log: the 1st, 2nd, 4th and so on.
	 */
	store->bad_reads++;
	count_up(COUNT_store_bad_reads, 1);
	if (powerof2(store->bad_reads))
		report(REPORT_ERROR,
		       "%s: cannot read the block at byte %llu: %s (%llu bad reads so far); `urbd scrub` names the image",
		       store->dev->name, piece->addr * BLOCK_BYTES,
		       err ? strerror(-err) : "wrong checksum",
		       store->bad_reads);
	request->waiter.err = -EIO;
}

static void finish(struct request *request)
{
	const struct io *io = request->io;

	if (request->data != io->buf && !request->waiter.err) {
		memcpy(io->buf, request->data + request->start % BLOCK_BYTES,
		       io->length);
		count_up(COUNT_store_copied_bytes, io->length);
	}
	request_finish(request, 0);
}

static void piece_done(struct dev_io *io, int err)
{
	struct read_piece *piece = container_of(io, struct read_piece, part.io);
	struct request *request = piece->request;
	struct store *store = request->volume->store;

	if (!err)
		pass_good_blocks(piece);
	if (piece->count) {
		if (++piece->tries < READ_TRIES) {
			store->read_retries++;
			count_up(COUNT_store_read_retries, 1);
			dev_submit(store->dev, &aim(piece)->io);
			return;
		}
		give_up(piece, err);
	}
	if (--request->read.in_flight)
		return;
	checkpoint_release(store, request->read.era);
	finish(request);
}

static void make_room(struct request *request, size_t blocks)
{
	if (request->read_room >= blocks)
		return;
	request->read_room = blocks;
	request->pieces = xreallocarray(request->pieces, blocks,
					sizeof(*request->pieces));
	request->checksums = xreallocarray(request->checksums, blocks,
					   sizeof(*request->checksums));
}

/* Zeroes the holes, and returns how many pieces are left to read. */
static u32 plan(struct request *request, struct page *const *pages)
{
	const u32 blocks = request->end - request->block;
	struct read_piece *piece = NULL;
	u32 count = 0;

	make_room(request, blocks);
	for (u32 i = 0; i < blocks; i++) {
		const struct entry *entry =
			entry_of(pages, request->block, request->block + i);

		if (request->io->sums)
			request->io->sums[i] = entry_sum(entry);
		if (!addr_is_data(entry->addr)) {
			memset(request->data + i * BLOCK_BYTES, 0, BLOCK_BYTES);
			piece = NULL;
			continue;
		}
		if (!piece || piece->addr + piece->count != entry->addr) {
			piece = &request->pieces[count++];
			*piece =
				(struct read_piece){ .part.io.done = piece_done,
						     .request = request,
						     .addr = entry->addr,
						     .first = i };
		}
		piece->count++;
		request->checksums[i] = entry_sum(entry);
	}
	return count;
}

/* Whether a layer below the view could have any of the blocks. */
static bool may_lie_deeper(const struct request *request,
			   struct page *const *pages)
{
	if (!request->volume->stack)
		return false;
	for (u64 block = request->block; block < request->end; block++) {
		if (entry_of(pages, request->block, block)->addr == ADDR_NONE)
			return true;
	}
	return false;
}

/* As request_pages(), for the blocks to read. */
static bool find_blocks(struct request *request, struct page **pages)
{
	while (request_pages(request, PLANE_BLOCKS, request->block,
			     request->end, pages)) {
		if (!may_lie_deeper(request, pages))
			return true;
		volume_deepen(request->volume, false);
	}
	return false;
}

void read_advance(struct request *request)
{
	struct span_part *parts[REQUEST_BLOCKS];
	struct page *pages[LOOKUP_PAGES];
	u32 count;

	if (request->waiter.err) {
		request_finish(request, 0);
		return;
	}
	if (!find_blocks(request, pages))
		return;
	request_map_data(request);
	count = plan(request, pages);
	if (!count) {
		finish(request);
		return;
	}
	io_enter(request->io, STAGE_DEVICE);
	request->read.in_flight = count;
	request->read.era = checkpoint_hold(request->volume->store);
	for (u32 i = 0; i < count; i++)
		parts[i] = aim(&request->pieces[i]);
	spans_submit(&request->volume->store->spans, parts, count);
}
