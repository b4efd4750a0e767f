/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference model: all that each block of an image may hold, whatever order
 * the store gives to overlapping requests and wherever a crash cuts them off.
 *
 * An address is object << order | offset. Each sector is cut into two cells at
 * a byte that the seed chooses, and requests start and end on cells, so that a
 * block's contents are just the stamps of the writes that last touched them.
 */
#ifndef TESTS_SIM_MODEL_H
#define TESTS_SIM_MODEL_H

#include <urbd/stripe.h>

#include "store/io.h"
#include "tests/support/rng.h"

#define MODEL_SLOTS 64
#define STILL UINT64_MAX

/* What the models of one store's images share. */
struct timeline {
	u64 clock;
	u64 flushed; /* what had completed by then is durable */
	bool apart; /* a flush covers only its own image */
	u32 cut;
	u32 stamps;
	u64 busy; /* a bit for each slot in use */
	struct model_op *ops[MODEL_SLOTS];
	u64 pattern[BLOCK_BYTES / sizeof(u64)];
};

/* Starts as { timeline }, and all zeros. */
struct model {
	struct timeline *timeline;
	struct model_block **blocks; /* those ever written, ascending */
	size_t count;
	u64 flushed; /* as the timeline's, for this one alone */
	/* A snapshot, which shows its image at one instant within this time. */
	bool frozen;
	u64 earliest, latest;
};

struct model_op {
	struct model *model;
	enum io_op op;
	bool fua;
	u64 start, end;
	/* A write's data is zeros in every so many blocks; never for 0. */
	u32 zero_every;

	/* Private to the model. */
	u32 slot;
	u32 stamp;
	u64 began;
};

enum model_outcome {
	MODEL_DONE,
	MODEL_REFUSED, /* it changed nothing */
	MODEL_FAILED, /* any of its blocks may have changed */
};

void timeline_init(struct timeline *timeline, struct rng *rng);
/* The start of the cell that holds @address. */
u64 timeline_snap(const struct timeline *timeline, u64 address);

static inline u64 model_flushed(const struct model *model)
{
	return MAX(model->flushed, model->timeline->flushed);
}

void model_clear(struct model *model);

/* False if so much overlaps with @op that the possibilities would explode. */
bool model_admits(struct model_op *op);
/* Needs a free slot. For a write, fills @buf. */
void model_begin(struct model_op *op, u8 *buf);
void model_end(struct model_op *op, enum model_outcome outcome);

/*
 * Questions about an operation that is about to end. The checks give the
 * address of the first block that is wrong, or MODEL_RIGHT.
 */
#define MODEL_RIGHT UINT64_MAX
u64 model_check_read(struct model_op *op, const u8 *buf);
u64 model_check_run(const struct model_op *op, u64 length, bool hole);
bool model_meets_damage(const struct model_op *op);
bool model_needs_space(const struct model_op *op);

/* Prints what the block at @address may hold, and the stamps in @op's @buf. */
void model_explain(const struct model_op *op, u64 address, const u8 *buf);

/* Nothing may be in flight for these two. */
void model_restart(struct model *model, bool power_cut);
/* Fills @data and gives true if block number @i has sure, unique contents. */
bool model_damage(struct model *model, size_t i, void *data);

/* Forgets all that lies beyond the image's new @size. */
void model_truncate(struct model *model, const struct urbd_layout *layout,
		    u64 size);

/*
 * Makes the empty @to a durable copy of what @from may have held from @time on.
 * The layouts must be equal, or both keep each block in one piece.
 */
void model_copy(struct model *to, const struct urbd_layout *to_layout,
		const struct model *from, const struct urbd_layout *from_layout,
		u64 time);

/* What a diff says of the image's byte at @offset. */
enum verdict {
	VERDICT_SAME,
	VERDICT_ZERO,
	VERDICT_COPY
};

/* Gives an image offset for which @verdict is wrong, or MODEL_RIGHT. */
u64 model_check_diff(const struct model *from, const struct model *to,
		     const struct urbd_layout *layout,
		     enum verdict (*verdict)(void *arg, u64 offset), void *arg);

struct block_summary {
	u64 address;
	u64 changed; /* on the timeline's clock */
	bool known; /* it has one possible state */
	bool damaged; /* perhaps */
	bool data; /* perhaps */
	bool hole; /* perhaps */
};

struct block_summary model_summary(const struct model *model, size_t i);

#endif
