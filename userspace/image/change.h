/* SPDX-License-Identifier: GPL-2.0 */
/* Changes to the catalog. Those to one image run one at a time, in order. */
#ifndef IMAGE_CHANGE_H
#define IMAGE_CHANGE_H

#include "image/private.h"

/* The first member of an allocation, which change_finish() frees. */
struct change {
	/* Called in the change's turn. It must lead to change_finish(). */
	void (*start)(struct change *change);
	struct error *error;
	store_done_fn *done;
	void *arg;

	/* Set for start(). @image is NULL if there is none of that name. */
	struct catalog *catalog;
	struct spec spec;
	const struct pool *pool;
	struct image *image;
	struct task task; /* start() may use it */

	/* Private. */
	struct list link;
	void (*committed)(struct change *change, int err);
	int refusal;
};

void change_submit(struct catalog *catalog, const char *spec,
		   struct change *change);

/* Begins a transaction that saves @record. */
struct txn *change_save(struct change *change,
			const struct image_record *record);
/* Commits @txn. If that fails, the error's text is set. */
void change_commit(struct change *change, struct txn *txn,
		   void (*committed)(struct change *change, int err));

/* Gives the next change its turn. An image that is hidden by now is erased. */
void change_finish(struct change *change, int err);

/* Frees all changes without a word. */
void changes_abandon(struct catalog *catalog);

#endif
