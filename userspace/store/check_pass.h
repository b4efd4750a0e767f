/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A check is one pass over the metadata. A repair is three: one that finds the
 * faults, one that finds them again and mends them, and one that sees what is
 * left.
 */
#ifndef STORE_CHECK_PASS_H
#define STORE_CHECK_PASS_H

#include "store/alloc.h"
#include "store/check.h"
#include "store/index.h"
#include "store/state.h"

struct check {
	struct dev *dev;
	struct super super;
	const struct check_options *options;
	struct check_catalog *catalog;
	u64 catalog_faults; /* it is read only once */
	u32 passes, passes_done; /* for progress */
	u32 percent;
};

struct pass {
	struct check *check;
	u64 *faults; /* by kind */
	bool quiet;
	struct kv *kv;
	/* Something cannot be read, so nothing can be derived with safety. */
	bool blind;

	struct runs dropped; /* the ids of layers, in order */
	struct log_position position; /* the checkpoint's; then the log's end */
	struct index log; /* the changes that replay makes */
	/* What the fixed parts, the log and the pages so far have claimed. */
	struct alloc taken;
	/* The saved free list, with a bit flipped for each page's blocks. */
	u64 *unmatched;
	u64 listed, indexed; /* blocks in that list, and in those pages */

	/* In the pass that mends: the one before it, and the changes so far. */
	struct pass *survey;
	struct kv_batch *batch;
	u32 batch_pages;
	bool relists; /* the free list is being made anew */
	struct runs relisted;
};

static inline const char *unreadable_text(int err)
{
	return err == -EUCLEAN ? "is damaged" : "cannot be read";
}

void pass_fault(struct pass *pass, enum check_kind kind, const char *format,
		...) __printf(3, 4);
/* Reports that @what cannot be read, and blinds the pass. */
void pass_lost(struct pass *pass, const char *what, int err);
/* Progress: @done of @total, in the half of the pass that is given. */
void pass_progress(struct pass *pass, u32 half, u64 done, u64 total);

/* Gives an error only for a catalog of a newer version. */
int pass_read_catalog(struct pass *pass, struct error *error);
/* The layer, if the catalog is sound and names it. */
const struct check_layer *pass_layer(const struct pass *pass, u64 id);

/* Commits the mending so far, and starts a new batch. */
int pass_commit(struct pass *pass);

/* Walks the saved index. An error means that mending failed. */
int check_index(struct pass *pass);

#endif
