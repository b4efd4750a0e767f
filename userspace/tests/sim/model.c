// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/block.h"
#include "tests/sim/medium.h"

#define MAX_CHANGES_PER_BLOCK 3
#define MAX_POSSIBILITIES 24
#define MAX_ZEROINGS 4

void timeline_init(struct timeline *timeline, struct rng *rng)
{
	const u32 edge = rng_scale(rng, SECTOR_BYTES / 2);

	*timeline = (struct timeline){
		.cut = rng_one_in(rng, 2) ? edge : SECTOR_BYTES - edge,
	};
	rng_fill(rng, timeline->pattern, sizeof(timeline->pattern));
}

u64 timeline_snap(const struct timeline *timeline, u64 address)
{
	const u64 inside = address % SECTOR_BYTES;

	return address - inside + (inside < timeline->cut ? 0 : timeline->cut);
}

void model_clear(struct model *model)
{
	while (model->count)
		block_free(model->blocks[--model->count]);
	free(model->blocks);
	*model = (struct model){ .timeline = model->timeline };
}

/* The number of the first block that ends after @address. */
static size_t search(const struct model *model, u64 address)
{
	size_t low = 0, high = model->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (model->blocks[middle]->address + BLOCK_BYTES <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct model_block *block_before(const struct model *model, size_t i,
					u64 end)
{
	return i < model->count && model->blocks[i]->address < end ?
		       model->blocks[i] :
		       NULL;
}

struct model_block *model_block(const struct model *model, u64 address)
{
	return block_before(model, search(model, address), address + 1);
}

#define for_each_block(block, op)                         \
	for (size_t i = search((op)->model, (op)->start); \
	     (block = block_before((op)->model, i, (op)->end)); i++)

#define for_each_address(address, op)                            \
	for (u64 address = ROUND_DOWN((op)->start, BLOCK_BYTES); \
	     address < (op)->end; address += BLOCK_BYTES)

#define for_each_op(op, timeline)                                     \
	for (u64 slots = (timeline)->busy;                            \
	     slots && (op = (timeline)->ops[__builtin_ctzll(slots)]); \
	     slots &= slots - 1)

static bool is_change(const struct model_op *op)
{
	return op->op == IO_WRITE || op->op == IO_ZERO;
}

static void track_block(struct model *model, u64 address)
{
	const size_t i = search(model, address);
	const struct model_op *op;

	if (block_before(model, i, address + 1))
		return;
	if (!(model->count & (model->count - 1)))
		model->blocks = xreallocarray(model->blocks, 2 * model->count,
					      sizeof(struct model_block *));
	memmove(model->blocks + i + 1, model->blocks + i,
		(model->count++ - i) * sizeof(struct model_block *));
	model->blocks[i] = block_new(address);
	for_each_op(op, model->timeline)
	{
		if (op->model == model && op->op == IO_ZERO &&
		    op->start < address + BLOCK_BYTES && op->end > address)
			block_begin_change(model->blocks[i], op);
	}
}

bool model_admits(struct model_op *op)
{
	const struct model_block *block;
	const struct model_op *other;
	u32 zeroings = 0;

	if (!is_change(op))
		return true;
	for_each_op(other, op->model->timeline) zeroings +=
		other->op == IO_ZERO;
	if (op->op == IO_ZERO && zeroings >= MAX_ZEROINGS)
		return false;
	for_each_block(block, op)
	{
		if (__builtin_popcountll(block->changing) >=
			    MAX_CHANGES_PER_BLOCK ||
		    block_possibilities(block) > MAX_POSSIBILITIES)
			return false;
	}
	return true;
}

/* The part of the block at @address that @op covers. */
struct overlap {
	size_t in_block, in_buf, len;
};

static struct overlap overlap(const struct model_op *op, u64 address)
{
	const u64 start = MAX(op->start, address);

	return (struct overlap){ start - address, start - op->start,
				 MIN(op->end, address + BLOCK_BYTES) - start };
}

static u64 salt(const struct model_op *op, u64 address)
{
	const struct model_block *block = model_block(op->model, address);

	return block ? block->salt : address;
}

static void fill(const struct model_op *op, u64 address, u8 *buf)
{
	const struct overlap part = overlap(op, address);
	u8 data[BLOCK_BYTES];
	struct state state;

	for (u32 cell = 0; cell < CELLS; cell++)
		state.stamps[cell] = op_stamp(op, address);
	state_render(op->model->timeline, &state, salt(op, address), data);
	memcpy(buf + part.in_buf, data + part.in_block, part.len);
}

void model_begin(struct model_op *op, u8 *buf)
{
	struct timeline *timeline = op->model->timeline;
	struct model_block *block;

	op->slot = __builtin_ctzll(~timeline->busy);
	op->began = ++timeline->clock;
	op->stamp = op->op == IO_WRITE ? ++timeline->stamps : 0;
	if (op->op == IO_WRITE) {
		for_each_address(address, op)
		{
			track_block(op->model, address);
			fill(op, address, buf);
		}
	}
	timeline->ops[op->slot] = op;
	timeline->busy |= 1ULL << op->slot;
	if (!is_change(op))
		return;
	for_each_block(block, op) block_begin_change(block, op);
}

/* Neither a power cut nor a request in flight can go back further. */
static u64 horizon(const struct model *model)
{
	const struct timeline *timeline = model->timeline;
	const struct model_op *op;
	u64 time = model_flushed(model);

	for_each_op(op, timeline) time = MIN(time, op->began);
	return time;
}

void model_end(struct model_op *op, enum model_outcome outcome)
{
	struct timeline *timeline = op->model->timeline;
	u64 *flushed =
		timeline->apart ? &op->model->flushed : &timeline->flushed;
	struct model_block *block;
	u64 time;

	timeline->clock++;
	timeline->busy &= ~(1ULL << op->slot);
	if (outcome == MODEL_DONE && (op->fua || op->op == IO_FLUSH))
		*flushed = MAX(*flushed, op->began);
	if (!is_change(op))
		return;
	time = horizon(op->model);
	for_each_block(block, op)
	{
		block_end_change(block, op, outcome);
		block_forget(block, time);
	}
}

static bool matches(const struct model_op *op, const struct state *state,
		    u64 address, const u8 *buf)
{
	const struct overlap part = overlap(op, address);
	u8 data[BLOCK_BYTES];

	state_render(op->model->timeline, state, salt(op, address), data);
	return !memcmp(buf + part.in_buf, data + part.in_block, part.len);
}

/* What a read of a block at rest has shown, later reads must show too. */
static bool read_fits(const struct model_op *op, struct model_block *block,
		      const u8 *buf)
{
	const bool at_rest = !block->changing && !block->unsure &&
			     block->changed < op->began;
	struct model *model = op->model;
	u64 earliest = STILL, latest = 0;
	struct state *state;

	for_each_state(state, block)
	{
		if (state->until < op->began)
			continue;
		if (matches(op, state, block->address, buf)) {
			earliest = MIN(earliest, state->since);
			latest = MAX(latest, state->original_until);
		} else if (at_rest && state->until == STILL) {
			state->until = op->began;
			state->overruled |= model->frozen;
		}
	}
	if (model->frozen) {
		model->earliest = MAX(model->earliest, earliest);
		model->latest = MIN(model->latest, latest);
	}
	return earliest != STILL && block_possibilities(block) &&
	       model->earliest <= model->latest;
}

u64 model_check_read(struct model_op *op, const u8 *buf)
{
	static const struct state zeros;

	for_each_address(address, op)
	{
		struct model_block *block = model_block(op->model, address);

		if (block ? !read_fits(op, block, buf) :
			    !matches(op, &zeros, address, buf))
			return address;
	}
	return MODEL_RIGHT;
}

/* What the block may have been at any time since @time. */
static struct block_summary summarize(const struct model_block *block, u64 time)
{
	struct block_summary summary = { .address = block->address,
					 .changed = block->changed,
					 .known = block_possibilities(block) ==
						  1 };
	const struct state *state;

	for_each_state(state, block)
	{
		if (state->until < time)
			continue;
		summary.damaged |= state->damaged;
		summary.hole |= state_is_hole(state);
		summary.data |= !state_is_hole(state);
	}
	return summary;
}

struct block_summary model_summary(const struct model *model, size_t i)
{
	return summarize(model->blocks[i], STILL);
}

static bool may_read_zeros(const struct model_op *op,
			   const struct model_block *block)
{
	const struct state *state;

	for_each_state(state, block)
	{
		u32 cell = 0;

		while (cell < CELLS && !(state->stamps[cell] &&
					 op_covers(op, block->address, cell)))
			cell++;
		if (cell == CELLS && state->until >= op->began)
			return true;
	}
	return false;
}

u64 model_check_run(const struct model_op *op, u64 length, bool hole)
{
	const struct model_block *block;
	struct model_op run = *op;

	run.end = run.start + length;
	if (hole) {
		for_each_block(block, &run)
		{
			if (!may_read_zeros(&run, block))
				return block->address;
		}
		return MODEL_RIGHT;
	}
	/*
	 * An image's last block may hold bytes that a shrink has yet to clear.
	 */
	run.end = ROUND_DOWN(run.end, BLOCK_BYTES);
	for_each_address(address, &run)
	{
		block = model_block(op->model, address);
		if (!block || !summarize(block, op->began).data)
			return address;
	}
	return MODEL_RIGHT;
}

/* A change needs the old contents only of the blocks that it covers in part. */
bool model_meets_damage(const struct model_op *op)
{
	const struct model_block *block;

	if (op->op != IO_READ && !is_change(op))
		return false;
	for_each_block(block, op)
	{
		if (summarize(block, op->began).damaged &&
		    (op->op == IO_READ ||
		     overlap(op, block->address).len < BLOCK_BYTES))
			return true;
	}
	return false;
}

bool model_needs_space(const struct model_op *op)
{
	const struct model_block *block;

	for_each_block(block, op)
	{
		if (op_stamp(op, block->address) &&
		    summarize(block, op->began).hole)
			return true;
	}
	return false;
}

static void print_stamp_read(const struct model_op *op, u64 address, u32 cell,
			     const u8 *buf)
{
	const struct timeline *timeline = op->model->timeline;
	struct model_op part = *op;
	struct state state = { 0 };

	part.start = address + cell_offset(timeline, cell);
	part.end = address + cell_offset(timeline, cell + 1);
	for (u32 stamp = timeline->stamps + 1; stamp--;) {
		state.stamps[cell] = stamp;
		if (matches(&part, &state, address,
			    buf + (part.start - op->start))) {
			fprintf(stderr, " %u", stamp);
			return;
		}
	}
	fputs(" ?", stderr);
}

void model_explain(const struct model_op *op, u64 address, const u8 *buf)
{
	const struct model_block *block = model_block(op->model, address);

	fprintf(stderr, "block %#llx, asked at %llu\n  read:", address,
		op->began);
	for (u32 cell = 0; cell < CELLS; cell++) {
		if (buf && op_covers(op, address, cell))
			print_stamp_read(op, address, cell, buf);
		else
			fputs(" -", stderr);
	}
	for (u32 i = 0; block && i < block->count; i++) {
		const struct state *state = &block->states[i];

		fprintf(stderr, "\n  until %lld%s:", (s64)state->until,
			state->damaged ? ", damaged" : "");
		for (u32 cell = 0; cell < CELLS; cell++)
			fprintf(stderr, " %u", state->stamps[cell]);
	}
	if (op->model->frozen)
		fprintf(stderr, "\n  taken from %llu to %llu",
			op->model->earliest, op->model->latest);
	fputs(block ? "\n" : "\n  never written\n", stderr);
}
