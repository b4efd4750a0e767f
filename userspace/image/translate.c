// SPDX-License-Identifier: GPL-2.0
/*
 * Requests of an opener whose layout is not that of the layers. They go by way
 * of offsets in the image, one piece after another. A position counts bytes
 * through a layout's objects laid end to end; at the edge of an object set it
 * equals the offset in the image.
 */
#include "image/geometry.h"
#include "image/private.h"

static bool is_linear(const struct urbd_layout *layout)
{
	return urbd_stripe_unit(layout) == object_size(layout);
}

/* Positions and offsets agree at multiples of this. */
static u64 period(const struct urbd_layout *layout)
{
	return is_linear(layout) ? 1 : object_set_size(layout);
}

static const struct image_info *info_of(const struct image_io *io)
{
	return &io->opener->face->info;
}

static u64 position_of(const struct image_io *io)
{
	return (io->io.object << io->opener->layout.order) + io->io.offset +
	       io->translated;
}

/* The next part of the request that is one range of the image. */
static struct urbd_span_walk next_range(const struct image_io *io, bool ordered)
{
	const struct urbd_layout *layout = &io->opener->layout;
	const u64 position = position_of(io), unit = urbd_stripe_unit(layout);
	const u64 left = io->io.length - io->translated;
	u64 offset = position, length = ROUND_DOWN(left, period(layout));

	if (!is_linear(layout) &&
	    (ordered || !length || position % period(layout))) {
		offset = urbd_stripe_offset(layout, position >> layout->order,
					    position % object_size(layout));
		length = MIN(left, unit - position % unit);
	}
	return (struct urbd_span_walk){ .offset = offset,
					.end = offset + length };
}

static struct urbd_extent linear_extent(const struct urbd_layout *layout,
					u64 from, u64 to)
{
	return (struct urbd_extent){ .object = from >> layout->order,
				     .offset = from % object_size(layout),
				     .length = to - from };
}

static void submit_piece(struct image_io *io, struct urbd_extent extent,
			 void (*done)(struct io *piece, int err))
{
	const bool has_data = io->io.op == IO_READ || io->io.op == IO_WRITE;

	io->piece = (struct io){
		.op = io->io.op,
		.fua = io->io.fua,
		.object = extent.object,
		.offset = extent.offset,
		.length = extent.length,
		.buf = has_data ? (u8 *)io->io.buf + io->translated : NULL,
		.stage = io->io.stage,
		.done = done,
	};
	face_submit(io->opener->face, &io->piece);
}

/* The first piece that is in the request's order in the layers too. */
static struct urbd_extent ordered_piece(const struct image_io *io)
{
	const struct urbd_layout *storage = &info_of(io)->storage;
	const struct urbd_span_walk range = next_range(io, true);

	if (is_linear(storage))
		return linear_extent(storage, range.offset, range.end);
	return urbd_stripe_piece(storage, range.offset,
				 range.end - range.offset);
}

static void transferred(struct io *piece, int err)
{
	struct image_io *io = container_of(piece, struct image_io, piece);

	io->translated += piece->length;
	if (err || io->translated == io->io.length)
		image_io_end(io, err);
	else
		submit_piece(io, ordered_piece(io), transferred);
}

static void zero_next(struct io *piece, int err)
{
	struct image_io *io = container_of(piece, struct image_io, piece);
	const struct urbd_layout *storage = &info_of(io)->storage;
	struct urbd_span_walk *walk = &io->walk;
	struct urbd_extent span = { 0 };

	if (err ||
	    (walk->offset == walk->end && io->translated == io->io.length)) {
		image_io_end(io, err);
		return;
	}
	if (walk->offset == walk->end) {
		*walk = next_range(io, false);
		io->translated += walk->end - walk->offset;
	}
	if (is_linear(storage)) {
		span = linear_extent(storage, walk->offset, walk->end);
		walk->offset = walk->end;
	} else {
		urbd_stripe_span(storage, walk, &span);
	}
	submit_piece(io, span, zero_next);
}

static void probed(struct io *piece, int err)
{
	struct image_io *io = container_of(piece, struct image_io, piece);

	io->io.run = piece->run;
	image_io_end(io, err);
}

/* A hole over whole object sets of both layouts is a hole in either. */
static void surveyed(struct io *piece, int err)
{
	struct image_io *io = container_of(piece, struct image_io, piece);
	const struct image_info *info = info_of(io);
	const u64 hole = !err && piece->run.hole ? piece->run.length : 0;
	const u64 end = ROUND_DOWN(
		ROUND_DOWN(io->walk.offset + hole, period(&info->storage)),
		period(&io->opener->layout));

	if (end <= position_of(io)) {
		submit_piece(io, ordered_piece(io), probed);
		return;
	}
	io->io.run.hole = true;
	io->io.run.length = MIN(end - position_of(io), io->io.length);
	image_io_end(io, 0);
}

static void survey(struct image_io *io)
{
	const u64 outer = period(&io->opener->layout);
	const u64 inner = period(&info_of(io)->storage);
	const u64 end = ROUND_UP(position_of(io) + io->io.length, outer);

	if (outer == 1 && inner == 1) {
		submit_piece(io, ordered_piece(io), probed);
		return;
	}
	io->walk.offset = ROUND_DOWN(ROUND_DOWN(position_of(io), outer), inner);
	submit_piece(io,
		     linear_extent(&info_of(io)->storage, io->walk.offset,
				   ROUND_UP(end, inner)),
		     surveyed);
}

void translate_submit(struct image_io *io)
{
	io->translated = 0;
	io->walk = (struct urbd_span_walk){ 0 };
	if (io->io.op == IO_ZERO)
		zero_next(&io->piece, 0);
	else if (io->io.op == IO_EXTENT)
		survey(io);
	else
		submit_piece(io, ordered_piece(io), transferred);
}
