// SPDX-License-Identifier: GPL-2.0
/* What happens to a whole model: crashes, shrinks, damage, copies and diffs. */
#include <stdlib.h>

#include "tests/sim/block.h"

void model_restart(struct model *model, bool power_cut)
{
	const u64 flushed = model_flushed(model);

	for (size_t i = 0; i < model->count; i++) {
		struct model_block *block = model->blocks[i];
		struct state *state;

		block->unsure = false;
		for_each_state(state, block)
		{
			if (power_cut && state->until > flushed &&
			    !state->overruled)
				state->until = STILL;
		}
		if (block->count > 1)
			block_forget(block, flushed);
	}
}

void model_truncate(struct model *model, const struct urbd_layout *layout,
		    u64 size)
{
	for (size_t i = 0; i < model->count; i++) {
		struct model_block *block = model->blocks[i];

		for (u32 cell = CELLS; cell--;) {
			const u64 at = block->address +
				       cell_offset(model->timeline, cell);
			struct state *state;

			if (image_offset(layout, at) < size)
				break;
			for_each_state(state, block)
			{
				state->stamps[cell] = 0;
				state->damaged &= cell > 0;
			}
		}
	}
}

bool model_damage(struct model *model, size_t i, void *data)
{
	struct model_block *block = model->blocks[i];
	struct state *state = block->states;

	block_forget(block, model_flushed(model));
	if (block->count > 1 || block->changed > model_flushed(model) ||
	    state->damaged || !state->stamps[0] || !state->stamps[1])
		return false;
	state->damaged = true;
	state_render(model->timeline, state, block->salt, data);
	return true;
}

static int by_address(const void *a, const void *b)
{
	const struct model_block *x = *(struct model_block *const *)a;
	const struct model_block *y = *(struct model_block *const *)b;

	return (x->address > y->address) - (x->address < y->address);
}

void model_copy(struct model *to, const struct urbd_layout *to_layout,
		const struct model *from, const struct urbd_layout *from_layout,
		u64 time)
{
	to->count = from->count;
	to->blocks = xreallocarray(NULL, 2 * to->count, sizeof(void *));
	for (size_t i = 0; i < to->count; i++) {
		const struct model_block *block = from->blocks[i];
		const struct urbd_extent place = urbd_stripe_piece(
			to_layout, image_offset(from_layout, block->address),
			1);

		to->blocks[i] = block_copy(
			block, place.object << to_layout->order | place.offset,
			time);
		to->blocks[i]->changed = to->timeline->clock;
	}
	qsort(to->blocks, to->count, sizeof(void *), by_address);
}

/* @block may be NULL, for one that was never written. */
static bool may_hold(const struct model_block *block, u32 cell, u32 stamp)
{
	const struct state *state;

	if (!block)
		return !stamp;
	for_each_state(state, block)
	{
		if (state->until == STILL && state->stamps[cell] == stamp)
			return true;
	}
	return false;
}

static bool may_agree(const struct model_block *a, const struct model_block *b,
		      u32 cell)
{
	const struct state *state;

	if (!a)
		return may_hold(b, cell, 0);
	for_each_state(state, a)
	{
		if (state->until == STILL &&
		    may_hold(b, cell, state->stamps[cell]))
			return true;
	}
	return false;
}

u64 model_check_diff(const struct model *from, const struct model *to,
		     const struct urbd_layout *layout,
		     enum verdict (*verdict)(void *arg, u64 offset), void *arg)
{
	for (size_t i = 0; i < from->count + to->count; i++) {
		const u64 address =
			i < from->count ? from->blocks[i]->address :
					  to->blocks[i - from->count]->address;
		const struct model_block *old = model_block(from, address);
		const struct model_block *new = model_block(to, address);

		for (u32 cell = 0; cell < CELLS; cell++) {
			const u64 offset = image_offset(
				layout,
				address + cell_offset(to->timeline, cell));
			const enum verdict said = verdict(arg, offset);

			if (said != VERDICT_COPY &&
			    !may_agree(said == VERDICT_SAME ? old : NULL, new,
				       cell))
				return offset;
		}
	}
	return MODEL_RIGHT;
}
