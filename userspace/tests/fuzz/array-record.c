// SPDX-License-Identifier: GPL-2.0
/* Whatever decodes as one of the array's records encodes to the same bytes. */
#include <stdlib.h>
#include <string.h>

#include "array/record.h"

#define KEY_BYTES 10

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void insist_same(struct slice one, struct slice other)
{
	if (one.len != other.len ||
	    (one.len && memcmp(one.data, other.data, one.len) != 0))
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct slice key = { data, MIN(size, KEY_BYTES) };
	const struct slice value = { data + key.len, size - key.len };
	const struct txn_step *step;
	struct array_record record;
	struct error error;
	struct txn *txn;

	if (!is_array_key(key) ||
	    array_record_decode(key, value, &record, &error))
		return 0;
	txn = txn_begin();
	if (record.kind == ARRAY_ROLL)
		put_roll(txn, &record.roll);
	else if (record.kind == ARRAY_SPREAD)
		put_spread(txn, record.id, &record.spread);
	else
		put_drop(txn, record.id);
	step = container_of(txn->steps.next, struct txn_step, link);
	insist_same(step->key, key);
	insist_same(step->value, value);
	txn_free(txn);
	roll_clear(&record.roll);
	return 0;
}
