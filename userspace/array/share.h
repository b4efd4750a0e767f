/* SPDX-License-Identifier: GPL-2.0 */
/* What one store should hold, by its own catalog: for the offline check. */
#ifndef ARRAY_SHARE_H
#define ARRAY_SHARE_H

#include "array/record.h"

struct share;

struct share *share_new(const u8 store_uuid[16]);
void share_free(struct share *share);

/* Takes each record for which is_array_key() holds, in key order. */
int share_add_record(struct share *share, struct slice key, struct slice value,
		     struct error *error);

/* Then takes each layer, and gives the mask of its shards that are here. */
u64 share_add_layer(struct share *share, u64 placement, u64 layer);

/* Then tells whether a layer of the store is merely on its way out. */
bool share_is_leftover(const struct share *share, u64 id);

#endif
