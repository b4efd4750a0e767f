// SPDX-License-Identifier: GPL-2.0
#include "store/request.h"

/* A request keeps memory for this many blocks between uses. */
#define KEPT_BOUNCE_BLOCKS 4

static void drop_bounce(struct request *request)
{
	free(request->bounce);
	request->bounce = NULL;
	request->bounce_blocks = 0;
}

static void complete(struct task *task)
{
	struct request *request = container_of(task, struct request, task);
	struct list *spare = &request->volume->store->spare_requests;
	const int err = request->waiter.err;
	struct io *io = request->io;

	if (request->bounce_blocks > KEPT_BOUNCE_BLOCKS)
		drop_bounce(request);
	/* At the front, to be reused while it is in the CPU's cache. */
	list_add_tail(spare->next, &request->waiter.link);
	io->done(io, err);
}

void request_finish(struct request *request, int err)
{
	unlock_blocks(request);
	request->waiter.err = request->waiter.err ?: err;
	request->task.run = complete;
	sched_defer(request->volume->store->sched, &request->task);
}

static void flushed(struct request *request)
{
	request_finish(request, 0);
}

/* A failed store can no longer say what is durable, so its flushes fail. */
static void flush_advance(struct request *request)
{
	struct store *store = request->volume->store;

	request->advance = flushed;
	io_enter(request->io, STAGE_BARRIER);
	if (store->failed)
		request_finish(request, -EIO);
	else if (flush_wait(store, &request->waiter))
		request_finish(request, 0);
}

void request_finish_write(struct request *request)
{
	unlock_blocks(request);
	if (request->io->fua && !request->waiter.err)
		flush_advance(request);
	else
		request_finish(request, 0);
}

bool request_map_data(struct request *request)
{
	const struct io *io = request->io;
	const size_t blocks = request->end - request->block;

	if (!(((uintptr_t)io->buf | io->offset | io->length) % BLOCK_BYTES)) {
		request->data = io->buf;
		return false;
	}
	assert(!io->sums);
	if (request->bounce_blocks < blocks) {
		drop_bounce(request);
		request->bounce = xalloc_blocks(blocks);
		request->bounce_blocks = blocks;
	}
	request->data = request->bounce;
	return true;
}

static void child_done(struct io *io, int err)
{
	struct request *request = container_of(io, struct request, child);

	request->waiter.err = err;
	request->advance(request);
}

void request_call(struct request *request, enum io_op op, u64 start, u64 length,
		  void *buf)
{
	const u32 order = request->volume->view.order;

	request->child = (struct io){
		.op = op,
		.csum_type = request->io->csum_type,
		.object = start >> order,
		.offset = start & ((1ULL << order) - 1),
		.length = length,
		.buf = buf,
		.stage = request->io->stage,
		.done = child_done,
	};
	volume_submit(request->volume, &request->child);
}

static void wake(struct waiter *waiter)
{
	struct request *request = container_of(waiter, struct request, waiter);

	request->advance(request);
}

void volume_submit(struct volume *volume, struct io *io)
{
	static void (*const operations[])(struct request *) = {
		[IO_READ] = read_advance,     [IO_WRITE] = write_advance,
		[IO_ZERO] = zero_advance,     [IO_FLUSH] = flush_advance,
		[IO_EXTENT] = extent_advance,
	};
	struct request *request = list_pop(&volume->store->spare_requests,
					   struct request, waiter.link);

	if (!request) {
		request = xzalloc(sizeof(*request));
		request->waiter.wake = wake;
	}
	if (volume->stack && io->op != IO_READ && io->op != IO_FLUSH)
		volume_deepen(volume, true);
	request->io = io;
	request->volume = volume;
	request->advance = operations[io->op];
	request->state = 0;
	request->waiter.err = 0;
	request->start = (io->object << volume->view.order) + io->offset;
	request->block = request->start / BLOCK_BYTES;
	request->end = DIV_ROUND_UP(request->start + io->length, BLOCK_BYTES);
	request->advance(request);
}

void requests_destroy(struct store *store)
{
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &store->spare_requests,
				 waiter.link) {
		free(request->bounce);
		free(request->pieces);
		free(request->checksums);
		free(request);
	}
}
