// SPDX-License-Identifier: GPL-2.0
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "array/share.h"

struct item {
	u64 id;
	struct spread spread;
};

struct share {
	u8 uuid[16];
	int id; /* the store's; negative if it is no member */
	u8 home;
	/* Trees of items, for tsearch(). */
	void *spreads, *doomed, *spares;
};

static int by_id(const void *one, const void *other)
{
	const u64 a = *(const u64 *)one, b = *(const u64 *)other;

	return (a > b) - (a < b);
}

static const struct item *find(void *const *tree, u64 id)
{
	struct item *const *found = tfind(&id, tree, by_id);

	return found ? *found : NULL;
}

static void add(void **tree, struct item item)
{
	if (!find(tree, item.id) &&
	    !tsearch(memcpy(xzalloc(sizeof(item)), &item, sizeof(item)), tree,
		     by_id))
		abort();
}

struct share *share_new(const u8 store_uuid[16])
{
	struct share *share = xzalloc(sizeof(*share));

	memcpy(share->uuid, store_uuid, sizeof(share->uuid));
	return share;
}

void share_free(struct share *share)
{
	tdestroy(share->spreads, free);
	tdestroy(share->doomed, free);
	tdestroy(share->spares, free);
	free(share);
}

int share_add_record(struct share *share, struct slice key, struct slice value,
		     struct error *error)
{
	struct array_record record;
	const int err = array_record_decode(key, value, &record, error);

	if (err)
		return err;
	if (record.kind == ARRAY_ROLL) {
		share->id = roll_find(&record.roll, share->uuid);
		share->home = record.roll.home;
		roll_clear(&record.roll);
	} else {
		add(record.kind == ARRAY_DROP ? &share->doomed :
						&share->spreads,
		    (struct item){ record.id, record.spread });
	}
	return 0;
}

u64 share_add_layer(struct share *share, u64 placement, u64 layer)
{
	const struct item *item = find(&share->spreads, placement);
	const struct spread spread =
		item ? item->spread : spread_on(share->home);
	u64 shards = 0;

	for (u32 i = 0; i < spread.nr_shards; i++)
		shards |= (u64)(spread.homes[i] == share->id) << i;
	if (spread.spare_home == share->id)
		add(&share->spares,
		    (struct item){
			    .id = shard_layer(layer, spread.spare_shard) });
	return shards;
}

bool share_is_leftover(const struct share *share, u64 id)
{
	return find(&share->doomed, id & NO_LAYER) || find(&share->spares, id);
}
