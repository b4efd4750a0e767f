/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A set of changes to the catalog that happens wholly or not at all. It copies
 * its input, and belongs to no store or thread until it is committed.
 */
#ifndef STORE_TXN_H
#define STORE_TXN_H

#include "base/list.h"

enum txn_kind {
	TXN_PUT,
	TXN_DELETE,
	TXN_DROP,
};

struct txn_step {
	struct list link;
	enum txn_kind kind;
	struct slice key, value;
	u64 layer; /* of a drop */
	u8 bytes[];
};

struct txn {
	struct list steps;
	bool grows;
};

struct txn *txn_begin(void);
void txn_free(struct txn *txn);

void txn_put(struct txn *txn, struct slice key, struct slice value);
void txn_delete(struct txn *txn, struct slice key);
/* Frees a layer's blocks in the background. No open volume may use it. */
void txn_drop_layer(struct txn *txn, u64 layer);
/* Marks @txn as adding records, so that full metadata fails it with ENOSPC. */
void txn_grows(struct txn *txn);

/* Adds a copy of a step of any transaction. */
void txn_add(struct txn *txn, const struct txn_step *step);

#endif
