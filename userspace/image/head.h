/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changes that give an image another head: pause it, drain, flush, commit,
 * restack, resume. So the cut falls between requests, and is durable.
 */
#ifndef IMAGE_HEAD_H
#define IMAGE_HEAD_H

#include "image/change.h"

struct head_change {
	struct change change;
	/* Changes @record, which is then saved, and may add to @txn. */
	void (*plan)(struct head_change *hc, struct txn *txn);
	/* Called when it has ended; with 0, makes memory follow. */
	void (*apply)(struct head_change *hc, int err);
	struct image_record record;
	bool protect; /* the snapshot, if it takes one */

	/* Private. */
	struct layer_record frozen;
	bool replaced;
	struct io flush;
};

/* From the change's start(). It finishes the change. */
void head_change_run(struct head_change *hc);

/* Whether the image can take the snapshot @name. A view need not be counted. */
int head_check_freeze(const struct change *change, const char *name,
		      bool counted);

/*
 * The head's layer is frozen, and a new one laid on it. @name, or NULL, must
 * last until the change ends.
 */
void head_plan_freeze(struct head_change *hc, struct txn *txn, const char *name,
		      u64 created, bool view);
/* Gives the frozen layer. */
struct layer *head_apply_freeze(struct head_change *hc, bool view);

/* The head's layer is dropped for the layer @id on @base, of @like's size. */
void head_plan_replace(struct head_change *hc, struct txn *txn, u64 id,
		       const struct layer *base, const struct image_info *like);
void head_apply_replace(struct head_change *hc, struct layer *layer);

#endif
