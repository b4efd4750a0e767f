// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/change.h"

struct founding {
	struct change change;
	char name[NAME_MAX_BYTES + 1];
	struct pool *pool;
};

static void saved(struct change *change, int err)
{
	if (!err)
		container_of(change, struct founding, change)->pool->pending =
			false;
	change_finish(change, err);
}

/* A pool whose commit was refused is still there, as pending. */
static int find_or_add(struct founding *founding)
{
	struct catalog *catalog = founding->change.catalog;
	u64 count = 0, last = 0;

	list_for_each_entry(founding->pool, &catalog->pools, link) {
		if (!strcmp(founding->pool->name, founding->name))
			return 0;
		last = MAX(last, founding->pool->id);
		count++;
	}
	if (count >= CATALOG_MAX_POOLS) {
		fail(founding->change.error, -EDQUOT,
		     "a store holds at most %d pools", CATALOG_MAX_POOLS);
		return -EDQUOT;
	}
	founding->pool = pool_new(catalog, last + 1, founding->name);
	founding->pool->pending = true;
	return 0;
}

static void start(struct change *change)
{
	struct founding *founding =
		container_of(change, struct founding, change);
	const int err = find_or_add(founding);
	struct record_buffer buffer;
	struct catalog_record record;
	struct txn *txn;

	if (err || !founding->pool->pending) {
		change_finish(change, err);
		return;
	}
	record = record_encode_pool(
		&(struct pool_record){ founding->pool->id, founding->name },
		&buffer);
	txn = txn_begin();
	txn_put(txn, record.key, record.value);
	txn_grows(txn);
	change_commit(change, txn, saved);
}

void pool_create(struct catalog *catalog, const char *name, struct error *error,
		 store_done_fn *done, void *arg)
{
	struct founding *founding =
		change_new(sizeof(*founding), start, error, done, arg);

	change_take_name(&founding->change, founding->name, name, "pool");
	change_submit_shared(catalog, &founding->change);
}
