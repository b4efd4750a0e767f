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
	/*
	 * Optional, for a commit of several. It is called in place of plan(),
	 * and must lead to head_change_plan() and head_change_end().
	 */
	void (*ready)(struct head_change *hc, int err);
	/* What the head will have the size of, unless its data is frozen. */
	const struct image_info *like;
	bool at_once; /* what was checked holds only if it pauses at once */
	bool only_freezes; /* no layer changes but for the new one on top */
	struct image_record record;
	u64 group, group_snap; /* of the snapshot, if it takes one */
	bool protect; /* the snapshot, if it takes one */

	/* Private. */
	struct layer_record frozen;
	bool replaced;
	struct io flush;
};

/* From the change's start(). It finishes the change. */
void head_change_run(struct head_change *hc);
void head_change_plan(struct head_change *hc, struct txn *txn);
void head_change_end(struct head_change *hc, int err);

/* Whether the catalog can take so many more snapshots. */
int check_snapshot_room(const struct change *change, u64 count);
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

/* Gives -EAGAIN while openers that are leaving have yet to close. */
int head_check_rollback(const struct change *change);
/* Sets all that makes @hc a rollback to @face. */
void head_aim_rollback(struct head_change *hc, const struct face *face);

#endif
