// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "tests/sim/block.h"
#include "tests/sim/medium.h"

u32 cell_offset(const struct timeline *timeline, u32 cell)
{
	return cell / 2 * SECTOR_BYTES + cell % 2 * timeline->cut;
}

u64 image_offset(const struct urbd_layout *layout, u64 address)
{
	return urbd_stripe_offset(layout, address >> layout->order,
				  address % (1U << layout->order));
}

bool op_covers(const struct model_op *op, u64 address, u32 cell)
{
	const u64 at = address + cell_offset(op->model->timeline, cell);

	return at >= op->start && at < op->end;
}

u32 op_stamp(const struct model_op *op, u64 address)
{
	const u64 block = address / BLOCK_BYTES;

	return op->zero_every && !(block % op->zero_every) ? 0 : op->stamp;
}

/* No byte is zero, so that only zeros that were meant make a hole. */
static void render_stamp(const struct timeline *timeline, u32 stamp, u64 salt,
			 u64 *restrict words)
{
	struct rng mixer = { salt * 0x100000001b3ULL + stamp };
	const u64 key = rng_next(&mixer);

	if (!stamp) {
		memset(words, 0, BLOCK_BYTES);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(timeline->pattern); i++)
		words[i] = (timeline->pattern[i] ^ key) | 0x0101010101010101ULL;
}

void state_render(const struct timeline *timeline, const struct state *state,
		  u64 salt, void *data)
{
	u64 words[BLOCK_BYTES / sizeof(u64)];

	for (u32 cell = 0, next; cell < CELLS; cell = next) {
		const u32 from = cell_offset(timeline, cell);

		next = cell + 1;
		while (next < CELLS &&
		       state->stamps[next] == state->stamps[cell])
			next++;
		render_stamp(timeline, state->stamps[cell], salt, words);
		memcpy((u8 *)data + from, (u8 *)words + from,
		       cell_offset(timeline, next) - from);
	}
}

bool state_is_hole(const struct state *state)
{
	static const u32 zeros[CELLS];

	return !memcmp(state->stamps, zeros, sizeof(zeros));
}

static bool same(const struct state *a, const struct state *b)
{
	return a->until == b->until && a->applied == b->applied &&
	       a->original_until == b->original_until &&
	       a->damaged == b->damaged && a->overruled == b->overruled &&
	       !memcmp(a->stamps, b->stamps, sizeof(a->stamps));
}

static bool has_state(const struct model_block *block,
		      const struct state *wanted)
{
	const struct state *state;

	for_each_state(state, block)
	{
		if (same(state, wanted))
			return true;
	}
	return false;
}

static void add_state(struct model_block *block, const struct state *state)
{
	if (has_state(block, state))
		return;
	block->states =
		xreallocarray(block->states, block->count + 1, sizeof(*state));
	block->states[block->count++] = *state;
}

struct model_block *block_new(u64 address)
{
	struct model_block *block = xzalloc(sizeof(*block));

	block->address = address;
	block->salt = address;
	add_state(block, &(struct state){ .until = STILL });
	return block;
}

struct model_block *block_copy(const struct model_block *block, u64 address,
			       u64 time)
{
	struct model_block *copy = xzalloc(sizeof(*copy));
	const struct state *state;

	copy->address = address;
	copy->salt = block->salt;
	for_each_state(state, block)
	{
		struct state kept = { .since = state->since,
				      .until = STILL,
				      .original_until = state->until };

		memcpy(kept.stamps, state->stamps, sizeof(kept.stamps));
		if (state->until >= time)
			add_state(copy, &kept);
	}
	return copy;
}

void block_free(struct model_block *block)
{
	free(block->states);
	free(block);
}

u32 block_possibilities(const struct model_block *block)
{
	const struct state *state;
	u32 count = 0;

	for_each_state(state, block) count += state->until == STILL;
	return count;
}

static void add_successor(struct model_block *block, struct state state,
			  const struct model_op *op)
{
	u32 covered = 0;

	for (u32 cell = 0; cell < CELLS; cell++) {
		if (op_covers(op, block->address, cell)) {
			state.stamps[cell] = op_stamp(op, block->address);
			covered++;
		}
	}
	state.damaged &= covered < CELLS;
	state.original_until = 0;
	state.since = op->model->timeline->clock;
	state.applied |= 1ULL << op->slot;
	add_state(block, &state);
}

/* Any of the changes in flight may have happened, in any order. */
void block_begin_change(struct model_block *block, const struct model_op *op)
{
	struct model_op *const *ops = op->model->timeline->ops;

	block->changing |= 1ULL << op->slot;
	for (u32 i = 0; i < block->count; i++) {
		u64 slots = block->changing & ~block->states[i].applied;

		for (; slots && block->states[i].until == STILL;
		     slots &= slots - 1)
			add_successor(block, block->states[i],
				      ops[__builtin_ctzll(slots)]);
	}
}

void block_end_change(struct model_block *block, const struct model_op *op,
		      enum model_outcome outcome)
{
	const u64 now = op->model->timeline->clock, bit = 1ULL << op->slot;
	struct state *state;

	for_each_state(state, block)
	{
		const bool applied = state->applied & bit;

		state->applied &= ~bit;
		if (outcome == MODEL_REFUSED && applied)
			state->until = 0;
		if (outcome == MODEL_DONE && !applied) {
			state->until = MIN(state->until, now);
			state->overruled |= op->fua;
		}
	}
	block->unsure |= outcome == MODEL_FAILED;
	block->changing &= ~bit;
	block->changed = now;
}

void block_forget(struct model_block *block, u64 time)
{
	const u32 count = block->count;

	block->count = 0;
	for (u32 i = 0; i < count; i++) {
		const struct state *state = &block->states[i];

		if (state->until > time &&
		    (state->until != STILL || !has_state(block, state)))
			block->states[block->count++] = *state;
	}
}
