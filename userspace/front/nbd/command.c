// SPDX-License-Identifier: GPL-2.0
#include "front/nbd/command.h"

/* For one command. */
#define MAX_PIECES 64

static void put_spare(struct spare_pieces *spares, struct piece *piece)
{
	piece->next_spare = spares->first;
	spares->first = piece;
}

static struct piece *take_spare(struct spare_pieces *spares)
{
	struct piece *piece = spares->first;

	spares->first = piece->next_spare;
	return piece;
}

void spare_pieces_init(struct spare_pieces *spares)
{
	spares->first = NULL;
	for (u32 i = 0; i < SPARE_PIECES; i++)
		put_spare(spares, &spares->all[i]);
}

static const struct urbd_layout *layout_of(const struct nbd_command *command)
{
	return &command->opener->layout;
}

static void aim(struct piece *piece, enum io_op op,
		const struct urbd_extent *extent)
{
	piece->io.io = (struct io){
		.op = op,
		.object = extent->object,
		.offset = extent->offset,
		.length = extent->length,
	};
}

static void submit(struct nbd_command *command, struct piece *piece,
		   void (*done)(struct image_io *io, int err))
{
	piece->command = command;
	piece->io.done = done;
	image_submit(command->opener, &piece->io);
}

static void flushed(struct image_io *io, int err)
{
	struct nbd_command *command =
		container_of(io, struct piece, io)->command;

	command->done(command, err);
}

static void flush(struct nbd_command *command)
{
	command->piece.io.io = (struct io){ .op = IO_FLUSH };
	submit(command, &command->piece, flushed);
}

static void aim_at_next_data(struct nbd_command *command, struct piece *piece)
{
	const struct nbd_request *request = &command->request;
	struct urbd_span_walk *walk = &command->walk;
	const struct urbd_extent extent =
		urbd_stripe_piece(layout_of(command), walk->offset,
				  MIN(walk->end - walk->offset, IO_MAX_BYTES));

	aim(piece, request->type == NBD_CMD_READ ? IO_READ : IO_WRITE, &extent);
	piece->io.io.buf = command->buffer + (walk->offset - request->offset);
	walk->offset += extent.length;
}

static void aim_at_next(struct nbd_command *command, struct piece *piece)
{
	struct urbd_extent span = { 0 };

	if (command->buffer) {
		aim_at_next_data(command, piece);
		return;
	}
	urbd_stripe_span(layout_of(command), &command->walk, &span);
	aim(piece, IO_ZERO, &span);
}

static bool has_more(const struct nbd_command *command)
{
	return command->walk.offset < command->walk.end && !command->err;
}

static void piece_done(struct image_io *io, int err);

static void run_piece(struct nbd_command *command, struct piece *piece)
{
	aim_at_next(command, piece);
	command->nr_pieces++;
	piece->io.follows = true;
	submit(command, piece, piece_done);
}

static void run_spare_pieces(struct nbd_command *command)
{
	while (has_more(command) && command->nr_pieces < MAX_PIECES &&
	       command->spares->first)
		run_piece(command, take_spare(command->spares));
}

static void piece_done(struct image_io *io, int err)
{
	struct piece *piece = container_of(io, struct piece, io);
	struct nbd_command *command = piece->command;

	command->nr_pieces--;
	if (!command->err)
		command->err = err;
	if (has_more(command)) {
		run_piece(command, piece);
		run_spare_pieces(command);
		return;
	}
	if (piece != &command->piece)
		put_spare(command->spares, piece);
	if (command->nr_pieces)
		return;
	if (command->needs_flush && !command->err)
		flush(command);
	else
		command->done(command, command->err);
}

static void start_pieces(struct nbd_command *command)
{
	const struct nbd_request *request = &command->request;
	const bool fua = request->flags & NBD_CMD_FLAG_FUA &&
			 request->type != NBD_CMD_READ;

	command->walk = (struct urbd_span_walk){
		.offset = request->offset,
		.end = request->offset + request->length,
	};
	command->err = 0;
	command->nr_pieces = 1;
	command->piece.io.follows = false;
	aim_at_next(command, &command->piece);
	/* Many pieces share one barrier after the last. */
	command->needs_flush = fua && has_more(command);
	command->piece.io.io.fua = fua && !command->needs_flush;
	submit(command, &command->piece, piece_done);
	run_spare_pieces(command);
}

static void answer_next_context(struct nbd_command *command);

static void context_done(struct nbd_command *command, u32 nr_extents, int err)
{
	const u32 context = __builtin_ctz(command->unanswered);

	command->unanswered &= ~(1U << context);
	command->answer_bytes += nbd_status_chunk(
		command->buffer + command->answer_bytes, &command->request,
		context, nr_extents, !command->unanswered);
	if (err || !command->unanswered)
		command->done(command, err);
	else
		answer_next_context(command);
}

static void dirty_done(struct dirty_search *search, int err)
{
	context_done(container_of(search, struct nbd_command, dirty),
		     search->count, err);
}

static void extent_done(struct image_io *io, int err);

static bool ask_for_extent(struct nbd_command *command)
{
	struct urbd_extent span;

	if (!extents_ask(&command->search, &span))
		return false;
	aim(&command->piece, IO_EXTENT, &span);
	submit(command, &command->piece, extent_done);
	return true;
}

static void extent_done(struct image_io *io, int err)
{
	struct nbd_command *command =
		container_of(io, struct piece, io)->command;
	const struct urbd_extent span = { .object = io->io.object,
					  .offset = io->io.offset,
					  .length = io->io.length };

	if (!err)
		extents_answer(&command->search, &span, io->io.run.length,
			       io->io.run.hole);
	if (err || !ask_for_extent(command))
		context_done(command, command->search.count, err);
}

/* For each context. */
static u32 max_extents(const struct nbd_command *command)
{
	const u32 share =
		EXTENTS_MAX_BYTES / __builtin_popcount(command->contexts);

	if (command->request.flags & NBD_CMD_FLAG_REQ_ONE)
		return 1;
	return (share - NBD_STATUS_HEAD) / sizeof(struct nbd_wire_extent);
}

static void answer_next_context(struct nbd_command *command)
{
	const struct nbd_request *request = &command->request;
	const u32 context = __builtin_ctz(command->unanswered);
	void *extents =
		command->buffer + command->answer_bytes + NBD_STATUS_HEAD;

	if (context == NBD_CONTEXT_ALLOCATION) {
		extents_start(&command->search, layout_of(command),
			      request->offset, request->length, extents,
			      max_extents(command));
		ask_for_extent(command);
		return;
	}
	command->dirty = (struct dirty_search){
		.opener = command->opener,
		.origins = command->origins,
		.bitmap = context - NBD_CONTEXT_BITMAP,
		.offset = request->offset,
		.end = request->offset + request->length,
		.extents = extents,
		.capacity = max_extents(command),
		.done = dirty_done,
	};
	dirty_start(&command->dirty);
}

static void start_block_status(struct nbd_command *command)
{
	command->unanswered = command->contexts;
	command->answer_bytes = 0;
	answer_next_context(command);
}

u32 command_buffer_bytes(const struct nbd_request *request)
{
	switch (request->type) {
	case NBD_CMD_READ:
	case NBD_CMD_WRITE:
		return request->length;
	case NBD_CMD_BLOCK_STATUS:
		return EXTENTS_MAX_BYTES;
	default:
		return 0;
	}
}

void command_start(struct nbd_command *command)
{
	if (command->request.type == NBD_CMD_FLUSH)
		flush(command);
	else if (command->request.type == NBD_CMD_BLOCK_STATUS)
		start_block_status(command);
	else
		start_pieces(command);
}

struct slice command_result(const struct nbd_command *command)
{
	struct slice result = { .data = command->buffer };

	if (command->request.type == NBD_CMD_READ)
		result.len = command->request.length;
	else if (command->request.type == NBD_CMD_BLOCK_STATUS)
		result.len = command->answer_bytes;
	return result;
}
