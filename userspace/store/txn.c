// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "store/txn.h"

struct txn *txn_begin(void)
{
	struct txn *txn = xzalloc(sizeof(*txn));

	list_init(&txn->steps);
	return txn;
}

void txn_free(struct txn *txn)
{
	struct txn_step *step, *next;

	list_for_each_entry_safe(step, next, &txn->steps, link)
		free(step);
	free(txn);
}

static struct slice copy_slice(u8 *to, struct slice from)
{
	if (from.len)
		memcpy(to, from.data, from.len);
	return (struct slice){ to, from.len };
}

void txn_add(struct txn *txn, const struct txn_step *step)
{
	struct txn_step *copy =
		xzalloc(sizeof(*copy) + step->key.len + step->value.len);

	copy->kind = step->kind;
	copy->key = copy_slice(copy->bytes, step->key);
	copy->value = copy_slice(copy->bytes + step->key.len, step->value);
	copy->layer = step->layer;
	list_add_tail(&txn->steps, &copy->link);
}

void txn_put(struct txn *txn, struct slice key, struct slice value)
{
	txn_add(txn, &(struct txn_step){
			     .kind = TXN_PUT, .key = key, .value = value });
}

void txn_delete(struct txn *txn, struct slice key)
{
	txn_add(txn, &(struct txn_step){ .kind = TXN_DELETE, .key = key });
}

void txn_drop_layer(struct txn *txn, u64 layer)
{
	txn_add(txn, &(struct txn_step){ .kind = TXN_DROP, .layer = layer });
}

void txn_grows(struct txn *txn)
{
	txn->grows = true;
}
