/* SPDX-License-Identifier: GPL-2.0 */
/* Saving a generation of changes, as one edit: see store/edit.h. */
#ifndef STORE_FOLD_H
#define STORE_FOLD_H

#include "store/changes.h"
#include "store/pledge.h"
#include "store/state.h"

/* The highest cost of changes that a batch can save. */
u64 fold_cost_limit(struct kv *kv);

/* What saving @changes adds to the store's statistics. */
struct lifetime fold_lifetime(const struct changes *changes);

/* Saves @changes, whose data must be durable, as the checkpoint @position. */
int fold_changes(struct kv *kv, const struct changes *changes,
		 struct log_position position, struct runs *freed,
		 struct pledge_list *pledges);

#endif
