/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The mover takes shards to other stores, one at a time, by rule 4. move.c
 * decides on moves and commits them, and chase.c copies the data. Only the I/O
 * thread may call.
 */
#ifndef ARRAY_MOVER_H
#define ARRAY_MOVER_H

#include "array/copy.h"
#include "array/relief.h"

struct stretches {
	struct stretch *items;
	size_t count;
};

struct mover {
	struct array *array;
	struct list chores; /* placements */
	/* What comes next, unless what it waits for fails. */
	void (*step)(struct mover *mover);
	struct timer timer;
	struct trip trip;

	struct placement *placement;
	bool failed; /* so that only its spare is left to drop */
	struct relief relief;
	bool relieving; /* that is what the shard at hand moves for */
	struct spread saved;
	struct member *from, *to;
	struct copier *copier;
	u32 order;
	struct layer_set layers; /* that it copies, or has seen written */
	size_t nr_old, started; /* those that there were at first */
	struct stretch bulk;
	struct stretches written, batch;
	bool lag_is_next, pausing, draining;
	u64 start_bytes;
};

/* move.c */

/* Takes the next step, or gives up after an error. It is a store_done_fn. */
void mover_resume(void *arg, int err);
void mover_ask(struct mover *mover, struct member *member, trip_fn *work,
	       void (*then)(struct mover *mover));
void mover_rest(struct mover *mover, u64 delay,
		void (*then)(struct mover *mover));
/* For a spare that is whole and durable, while its tree's requests wait. */
void mover_swap(struct mover *mover);

/* chase.c */

/* Fills the spare from @tree, until mover_swap(). */
void chase_start(struct mover *mover, const struct tree *tree);
/* Lets the tree's requests go on. There need be no chase. */
void chase_stop(struct mover *mover);

#endif
