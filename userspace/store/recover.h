/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From the device to a running store. It reads the free list and the log, and
 * the offline check takes some of the same steps. All calls block.
 */
#ifndef STORE_RECOVER_H
#define STORE_RECOVER_H

#include "store/alloc.h"
#include "store/index.h"

struct store;

int store_recover(struct store *store, struct error *error);

/* Sizes an empty @alloc, and sets aside all that cannot hold data. */
int recover_layout(struct alloc *alloc, const struct super *super,
		   struct kv *kv);

/* Enters a write from the log. Gives -EUCLEAN if its blocks are not free. */
int recover_record(struct alloc *alloc, struct index *index,
		   const struct record *record);

#endif
