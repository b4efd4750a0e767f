/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Thick images: the store keeps room for the whole of the head's layer. Only
 * the flag is saved. A change that needs more room asks for it before its
 * commit, and at the end of each turn the pledge is made to follow the head.
 */
#ifndef IMAGE_THICK_H
#define IMAGE_THICK_H

#include "base/base.h"

struct change;
struct image;

typedef void thick_fn(struct change *change, int err);

struct thick {
	/* What the stores were last told. @layer is 0 if nothing. */
	u64 placement, layer, blocks;
	struct urbd_layout layout;
	thick_fn *then; /* of the change that has the turn */
	u64 size;
	bool afresh;
};

/* For an image of any kind, also one that is about to be erased. */
void thick_follow(struct image *image);

/*
 * These call @then at once unless the change's image is thick. The first waits
 * for space that is on its way back, if @size bytes are not free without it.
 */
void thick_await_room(struct change *change, u64 size, thick_fn *then);
/* With @afresh, which needs a drained head, as if it held no data. */
void thick_ask(struct change *change, u64 size, bool afresh, thick_fn *then);

#endif
