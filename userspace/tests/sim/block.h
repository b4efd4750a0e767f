/* SPDX-License-Identifier: GPL-2.0 */
/* One block of the model: the states that it may be in, or has been in. */
#ifndef TESTS_SIM_BLOCK_H
#define TESTS_SIM_BLOCK_H

#include "tests/sim/model.h"

#define CELLS 16

struct state {
	u32 stamps[CELLS]; /* 0 for zeros */
	u64 applied; /* the slots of the changes in flight that it includes */
	u64 since; /* when it became possible */
	u64 until; /* when it ceased to be possible, or STILL */
	u64 original_until; /* in a copy */
	bool damaged;
	bool overruled; /* no power cut may bring it back */
};

struct model_block {
	u64 address;
	u64 salt; /* of its data; copies keep it, wherever they lie */
	u64 changing; /* slots */
	u64 changed;
	/* A failed write that reads do not show may yet show after a crash. */
	bool unsure;
	u32 count;
	struct state *states;
};

#define for_each_state(state, block)  \
	for (state = (block)->states; \
	     state < (block)->states + (block)->count; state++)

/* Where cell @cell starts in its block; CELLS gives the block's end. */
u32 cell_offset(const struct timeline *timeline, u32 cell);
bool op_covers(const struct model_op *op, u64 address, u32 cell);
/* What @op writes to the block at @address. */
u32 op_stamp(const struct model_op *op, u64 address);

void state_render(const struct timeline *timeline, const struct state *state,
		  u64 salt, void *data);
bool state_is_hole(const struct state *state);

struct model_block *block_new(u64 address);
/* Of the states that were possible from @time on. */
struct model_block *block_copy(const struct model_block *block, u64 address,
			       u64 time);
void block_free(struct model_block *block);
u32 block_possibilities(const struct model_block *block);

struct model_block *model_block(const struct model *model, u64 address);
/* Where the byte at @address is in its image. */
u64 image_offset(const struct urbd_layout *layout, u64 address);

void block_begin_change(struct model_block *block, const struct model_op *op);
void block_end_change(struct model_block *block, const struct model_op *op,
		      enum model_outcome outcome);
/* Drops the states that ended by @time, and those that are there twice. */
void block_forget(struct model_block *block, u64 time);

#endif
