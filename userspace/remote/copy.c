// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "remote/copy.h"

#define DEPTH 16
#define MAX_ZERO_BYTES GiB
#define REACH_GROWTH 4

struct piece {
	struct remote_io request;
	struct copier *copier;
	void *buffer;
	bool busy;
};

struct copier {
	struct remote_copy *copy;
	struct remote_call call; /* its extents are the stretch being copied */
	size_t next; /* of those */
	u64 position; /* all before it has been sent for */
	u64 spent;
	u64 reach; /* of the last question for changes; 0 for all the rest */
	u32 in_flight;
	int err;
	struct remote_io flush;
	struct piece pieces[DEPTH];
};

static void advance(struct copier *copier);

static void finish(struct copier *copier, int err)
{
	struct remote_copy *copy = copier->copy;

	if (!err)
		copy->offset = copier->position;
	for (u32 i = 0; i < DEPTH; i++)
		free(copier->pieces[i].buffer);
	free(copier->call.extents);
	free(copier);
	copy->done(copy, err);
}

static int explain(const struct remote_copy *copy, enum io_op op, int err)
{
	const bool reads = op == IO_READ;

	return fail(copy->error, err, "cannot %s '%s': %s",
		    reads ? "read" : "write",
		    (reads ? copy->from : copy->to)->address, strerror(-err));
}

static void flushed(struct io *io, int err)
{
	struct copier *copier = container_of(io, struct copier, flush.io);

	finish(copier, err ? explain(copier->copy, IO_FLUSH, err) : 0);
}

static bool all_zeros(const u8 *data, u64 length)
{
	for (u64 i = 0; i + BLOCK_BYTES <= length; i += BLOCK_BYTES) {
		if (!block_is_zero(data + i))
			return false;
	}
	return !(length % BLOCK_BYTES);
}

static void piece_done(struct io *io, int err)
{
	struct piece *piece = container_of(io, struct piece, request.io);
	struct copier *copier = piece->copier;
	const struct remote_copy *copy = copier->copy;

	if (!err && io->op == IO_READ) {
		io->op = all_zeros(io->buf, io->length) ? IO_ZERO : IO_WRITE;
		if (io->op == IO_WRITE || copy->since) {
			remote_submit(copy->to, &piece->request);
			return;
		}
	}
	if (err && !copier->err)
		copier->err = explain(copy, io->op, err);
	piece->busy = false;
	copier->in_flight--;
	advance(copier);
}

static struct piece *take_piece(struct copier *copier)
{
	struct piece *piece = copier->pieces;

	while (piece->busy)
		piece++;
	if (!piece->buffer)
		piece->buffer = xalloc_blocks(IO_MAX_BYTES / BLOCK_BYTES);
	piece->copier = copier;
	piece->busy = true;
	copier->in_flight++;
	return piece;
}

static void send_piece(struct copier *copier, u64 at, u64 length, bool exists)
{
	struct remote_copy *copy = copier->copy;
	struct piece *piece = take_piece(copier);

	piece->request = (struct remote_io){
		.io = { .op = exists ? IO_READ : IO_ZERO,
			.length = length,
			.buf = piece->buffer,
			.done = piece_done },
		.at = at,
	};
	copier->spent += exists ? length : 0;
	copy->bytes += exists ? length : 0;
	remote_submit(exists ? copy->from : copy->to, &piece->request);
}

static void send_next(struct copier *copier)
{
	const struct remote_extent *extent =
		&copier->call.extents[copier->next];
	const u64 at = MAX(copier->position, extent->offset);
	const u64 end = extent->offset + extent->length;
	const u64 unit = extent->exists ? IO_MAX_BYTES : MAX_ZERO_BYTES;

	if (!extent->exists && !copier->copy->since) {
		copier->position = end;
	} else {
		copier->position = MIN(end, ROUND_DOWN(at, unit) + unit);
		send_piece(copier, at, copier->position - at, extent->exists);
	}
	copier->next += copier->position == end;
}

static void answered(struct remote_call *call, int err)
{
	struct copier *copier = container_of(call, struct copier, call);

	copier->err = err;
	advance(copier);
}

/*
 * What a budget leaves over is asked for again by the next copy. Asking for all
 * the rest each time would take time by the square of the size.
 */
static void ask_changes(struct copier *copier)
{
	const struct remote_copy *copy = copier->copy;
	const u64 rest = copy->from->info.size - copier->position;

	copier->reach = MIN(copier->reach * REACH_GROWTH ?: rest, rest);
	free(copier->call.extents);
	copier->next = 0;
	copier->call =
		(struct remote_call){ .verb = REMOTE_CHANGES,
				      .snap = copy->since,
				      .offset = copier->position,
				      .end = copier->position + copier->reach,
				      .error = copy->error,
				      .done = answered };
	remote_call(copy->from, &copier->call);
}

static bool may_go_on(const struct copier *copier)
{
	struct remote_copy *copy = copier->copy;

	return !copier->err &&
	       (!copy->budget || copier->spent < copy->budget) &&
	       (!copy->proceed || copy->proceed(copy, copier->position));
}

static void advance(struct copier *copier)
{
	const struct remote_call *call = &copier->call;
	const bool going = may_go_on(copier);

	while (going && copier->next < call->count && copier->in_flight < DEPTH)
		send_next(copier);
	if (copier->in_flight)
		return;
	if (copier->err) {
		finish(copier, copier->err);
		return;
	}
	if (call->verb == REMOTE_CHANGES && copier->next == call->count)
		copier->position = call->end;
	if (going && copier->position < copier->copy->from->info.size) {
		ask_changes(copier);
		return;
	}
	copier->flush.io = (struct io){ .op = IO_FLUSH, .done = flushed };
	remote_submit(copier->copy->to, &copier->flush);
}

void remote_copy(struct remote_copy *copy)
{
	struct copier *copier = xzalloc(sizeof(*copier));

	copier->copy = copy;
	copier->position = copy->offset;
	copier->reach = ROUND_UP(copy->budget, IO_MAX_BYTES);
	if (copy->to->info.size == copy->from->info.size) {
		advance(copier);
		return;
	}
	copier->call = (struct remote_call){ .verb = REMOTE_RESIZE,
					     .end = copy->from->info.size,
					     .error = copy->error,
					     .done = answered };
	remote_call(copy->to, &copier->call);
}
