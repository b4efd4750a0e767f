/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes part of a layer on one store the same as on another: its data, its
 * holes and its object map. Nobody else may use the copy.
 */
#ifndef ARRAY_COPY_H
#define ARRAY_COPY_H

#include "array/member.h"

enum stretch_kind {
	/* These see only what is in a checkpoint. */
	STRETCH_NEW, /* the copy has nothing that the original lacks */
	STRETCH_CHANGED,
	/* One write covered all of it. */
	STRETCH_WRITTEN,
	STRETCH_WRITTEN_AT_ROOT,
};

struct stretch {
	enum stretch_kind kind;
	u64 layer; /* its id in the stores */
	u64 next, end; /* blocks */
};

struct copier;

/* It adds the data that it writes to *@bytes. */
struct copier *copier_new(struct member *from, struct member *to, u32 order,
			  u64 *bytes);
void copier_free(struct copier *copier);

/*
 * Copies a bounded part, and moves @stretch on. What is written meanwhile may
 * or may not get across.
 */
void copier_step(struct copier *copier, struct stretch *stretch,
		 store_done_fn *done, void *arg);

#endif
