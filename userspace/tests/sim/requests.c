// SPDX-License-Identifier: GPL-2.0
/* Object requests: making them up, and judging their answers. */
#include <stdlib.h>
#include <string.h>

#include "image/geometry.h"
#include "tests/sim/medium.h"
#include "tests/sim/world.h"

struct request {
	struct image_io io;
	struct model_op op;
	struct subject *subject;
	void *memory;
	u64 faults_before;
	bool submitting;
};

static const char *const op_names[] = {
	[IO_READ] = "read",   [IO_WRITE] = "write",   [IO_ZERO] = "zero",
	[IO_FLUSH] = "flush", [IO_EXTENT] = "extent",
};

static _Noreturn void wrong(const struct request *request, const char *how)
{
	const struct model_op *op = &request->op;

	violation(request->subject->world,
		  "%s of %s %#llx..%#llx, begun at %llu: %s", op_names[op->op],
		  request->subject->name, op->start, op->end, op->began, how);
}

static void check_answer(struct request *request)
{
	const struct io *io = &request->io.io;
	u64 address = MODEL_RIGHT;

	if (io->op == IO_READ) {
		address = model_check_read(&request->op, io->buf);
		request->subject->world->totals->blocks_checked +=
			DIV_ROUND_UP(io->length, BLOCK_BYTES);
	} else if (io->op == IO_EXTENT) {
		if (!io->run.length || io->run.length > io->length)
			wrong(request, "the run's length is out of range");
		address = model_check_run(&request->op, io->run.length,
					  io->run.hole);
	}
	if (address == MODEL_RIGHT)
		return;
	model_explain(&request->op, address, io->buf);
	wrong(request, "the model does not allow the answer");
}

static bool reads_may_fail(const struct request *request)
{
	const struct world *world = request->subject->world;

	return metadata_may_fail(world) ||
	       (world->weather == WEATHER_FLAKY_READS &&
		sim_dev_stats(world->dev).faults >=
			request->faults_before + FAULTS_TO_GIVE_UP);
}

static enum model_outcome judge_error(const struct request *request, int err)
{
	const struct world *world = request->subject->world;
	const struct model_op *op = &request->op;

	if (err == -ENOSPC && world->full &&
	    (request->subject->shared || model_needs_space(op))) {
		world->totals->out_of_space++;
		/* A request on shared blocks may have several parts. */
		return request->subject->shared ? MODEL_FAILED : MODEL_REFUSED;
	}
	if (err != -EIO)
		wrong(request, strerror(-err));
	if (model_meets_damage(op))
		world->totals->damage_met++;
	else if (!reads_may_fail(request) &&
		 (op->op == IO_READ || op->op == IO_EXTENT ||
		  !writes_may_fail(world)))
		wrong(request, "EIO with no fault to explain it");
	return MODEL_FAILED;
}

static void request_done(struct image_io *io, int err)
{
	struct request *request = container_of(io, struct request, io);
	struct subject *subject = request->subject;

	narrate(subject->world, "end of %llu: %d", request->op.began, err);
	if (request->submitting)
		wrong(request, "completed from within its submit");
	if (!err)
		check_answer(request);
	model_end(&request->op, err ? judge_error(request, err) : MODEL_DONE);
	subject->in_flight--;
	subject->world->requests--;
	free(request->memory);
	free(request);
}

static void *make_buffer(struct request *request, size_t len)
{
	struct rng *rng = &request->subject->world->rng;
	const size_t skew = rng_one_in(rng, 8) ? rng_scale(rng, 512) : 0;

	request->memory = xalloc_blocks(DIV_ROUND_UP(skew + len, BLOCK_BYTES));
	return memset((u8 *)request->memory + skew, 0xee, len);
}

static void submit(struct subject *subject, struct model_op op)
{
	const u32 order = subject->options.layout.order;
	struct world *world = subject->world;
	struct request *request;

	op.model = &subject->model;
	if (!model_admits(&op))
		return;
	request = xzalloc(sizeof(*request));
	request->op = op;
	request->subject = subject;
	request->faults_before = sim_dev_stats(world->dev).faults;
	request->io.done = request_done;
	request->io.io = (struct io){
		.op = op.op,
		.fua = op.fua,
		.object = op.start >> order,
		.offset = op.start & ((1U << order) - 1),
		.length = op.end - op.start,
	};
	if (op.op == IO_READ || op.op == IO_WRITE)
		request->io.io.buf = make_buffer(request, op.end - op.start);
	model_begin(&request->op, request->io.io.buf);
	narrate(world, "%s%s %s %#llx..%#llx stamp %u", op_names[op.op],
		op.fua ? " FUA" : "", subject->name, op.start, op.end,
		request->op.stamp);
	subject->in_flight++;
	world->requests++;
	world->totals->requests++;
	request->submitting = true;
	image_submit(&subject->opener, &request->io);
	request->submitting = false;
}

static u64 usable_size(const struct subject *subject)
{
	return subject->open ? MIN(subject->options.size, subject->next_size) :
			       0;
}

/* Where the image's share of the object that holds @address ends. */
static u64 object_end(const struct subject *subject, u64 address)
{
	const struct urbd_layout *layout = &subject->options.layout;
	const u64 object = address >> layout->order;

	return (object << layout->order) +
	       object_bytes(layout, usable_size(subject), object);
}

static u64 address_of(const struct subject *subject, struct urbd_extent extent)
{
	return extent.object << subject->options.layout.order | extent.offset;
}

static u64 pick_offset(const struct subject *subject)
{
	struct world *world = subject->world;
	struct rng *rng = &world->rng;
	const u64 size = usable_size(subject);
	const u64 spot = rng_one_in(rng, 2) ?
				 rng_scale(rng, world->habits.spots) - 1 :
				 rng_below(rng, world->habits.spots);
	const u64 distance = rng_below(rng, world->habits.spread);

	assert(size);
	if (rng_one_in(rng, 16))
		return size - 1 - distance % size;
	return (subject->spots[spot] + distance) % size;
}

static u64 pick_boundary(struct world *world, u64 address)
{
	if (rng_one_in(&world->rng, world->habits.partial_one_in))
		return timeline_snap(&world->timeline, address);
	return ROUND_DOWN(address, BLOCK_BYTES);
}

static void pick_short_range(const struct subject *subject, struct model_op *op)
{
	struct world *world = subject->world;
	struct rng *rng = &world->rng;
	const u64 longest =
		rng_one_in(rng, 256) ? IO_MAX_BYTES : world->habits.longest;
	const u64 start =
		address_of(subject, urbd_stripe_piece(&subject->options.layout,
						      pick_offset(subject), 1));

	op->start = pick_boundary(world, start);
	op->end = pick_boundary(world,
				op->start + rng_below(rng, SECTOR_BYTES) +
					rng_scale(rng, longest / SECTOR_BYTES) *
						SECTOR_BYTES);
	if (op->end <= op->start)
		op->end = ROUND_DOWN(op->start, BLOCK_BYTES) + BLOCK_BYTES;
	op->end = MIN(op->end, op->start + IO_MAX_BYTES);
	op->end = MIN(op->end, object_end(subject, op->start));
}

/* The longest of the object requests that a range of the image makes. */
static void pick_long_range(const struct subject *subject, struct model_op *op)
{
	struct world *world = subject->world;
	const u64 from = pick_boundary(world, pick_offset(subject));
	const u64 most = usable_size(subject) - from;
	const u64 length = rng_one_in(&world->rng, 8) ?
				   most :
				   rng_scale(&world->rng, most);
	struct urbd_span_walk walk = {
		.offset = from,
		.end = timeline_snap(&world->timeline, from + length),
	};
	struct urbd_extent span;

	while (urbd_stripe_span(&subject->options.layout, &walk, &span)) {
		if (span.length > op->end - op->start) {
			op->start = address_of(subject, span);
			op->end = op->start + span.length;
		}
	}
}

static bool is_writable(const struct subject *subject)
{
	return subject->kind != KIND_SNAPSHOT && !subject_stage(subject);
}

static struct subject *pick_subject(struct world *world, bool to_write)
{
	const u64 first = rng_below(&world->rng, world->slots);

	for (u32 i = 0; i < world->slots; i++) {
		struct subject *subject =
			&world->subjects[(first + i) % world->slots];

		if (usable_size(subject) && !subject->replacing &&
		    (!to_write || is_writable(subject)))
			return subject;
	}
	return NULL;
}

void request_flush(struct world *world)
{
	struct subject *subject = pick_subject(world, true);

	if (subject)
		submit(subject, (struct model_op){ .op = IO_FLUSH });
}

void request_something(struct world *world)
{
	static const enum io_op mix[] = {
		IO_WRITE, IO_WRITE, IO_WRITE, IO_WRITE, IO_WRITE, IO_WRITE,
		IO_WRITE, IO_READ,  IO_READ,  IO_READ,	IO_ZERO,  IO_EXTENT,
	};
	struct rng *rng = &world->rng;
	struct model_op op = { .op = mix[rng_below(rng, ARRAY_SIZE(mix))] };
	const bool changes = op.op == IO_WRITE || op.op == IO_ZERO;
	struct subject *subject = pick_subject(world, changes);

	if (!subject || rng_one_in(rng, world->habits.flush_one_in)) {
		request_flush(world);
		return;
	}
	if (changes)
		op.fua = rng_one_in(rng, world->habits.fua_one_in);
	if (op.op == IO_WRITE && rng_one_in(rng, 16))
		op.zero_every = rng_range(rng, 1, 3);
	if ((op.op == IO_ZERO && rng_one_in(rng, 8)) ||
	    (op.op == IO_EXTENT && rng_one_in(rng, 2)))
		pick_long_range(subject, &op);
	else
		pick_short_range(subject, &op);
	if (op.start < op.end)
		submit(subject, op);
}

static void read_range(struct subject *subject, u64 start, u64 end)
{
	if (start >= end)
		return;
	wait_for(subject->world, &subject->world->requests, MAX_DEPTH - 1);
	submit(subject,
	       (struct model_op){ .op = IO_READ, .start = start, .end = end });
}

/* A damaged block is read alone, since its EIO would hide its neighbours. */
void read_back(struct subject *subject, u64 time)
{
	u64 start = 0, end = 0, limit = 0;

	for (size_t i = 0; subject->open && i < subject->model.count; i++) {
		const struct block_summary block =
			model_summary(&subject->model, i);

		if (block.changed < time && !block.damaged)
			continue;
		if (block.address != end || end >= limit || block.damaged) {
			read_range(subject, start, end);
			start = block.address;
			limit = MIN(object_end(subject, start),
				    start + (block.damaged ? BLOCK_BYTES :
							     128 * KiB));
		}
		end = MIN(block.address + BLOCK_BYTES, limit);
	}
	read_range(subject, start, end);
	wait_for(subject->world, &subject->world->requests, 0);
}

void read_unknown(struct subject *subject)
{
	for (size_t i = 0; i < subject->model.count &&
			   subject->world->requests < MAX_DEPTH - 1;
	     i++) {
		const struct block_summary block =
			model_summary(&subject->model, i);
		const struct model_op op = {
			.op = IO_READ,
			.start = block.address,
			.end = MIN(block.address + BLOCK_BYTES,
				   object_end(subject, block.address)),
		};

		if (!block.known && op.start < op.end)
			submit(subject, op);
	}
}

/* Writes until the store refuses, then gives a little back. */
void fill_store(struct subject *subject)
{
	struct world *world = subject->world;
	const u64 refused = world->totals->out_of_space;
	struct model_op op = { .op = IO_WRITE };

	while (world->totals->out_of_space == refused) {
		op.start = op.end;
		op.end += IO_MAX_BYTES / 4;
		if (op.end > usable_size(subject))
			violation(world, "the store took more than its size");
		submit(subject, op);
		wait_for(world, &world->requests, 3);
	}
	wait_for(world, &world->requests, 0);
	op = (struct model_op){
		.op = IO_ZERO,
		.fua = true,
		.end = rng_scale(&world->rng, 512) * BLOCK_BYTES,
	};
	submit(subject, op);
	wait_for(world, &world->requests, 0);
}
