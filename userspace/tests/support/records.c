// SPDX-License-Identifier: GPL-2.0
#include "tests/support/records.h"

#include "base/endian.h"

static void committed(void *arg, int err)
{
	*(struct stand_io *)arg = (struct stand_io){ .done = true, .err = err };
}

static int commit(struct stand *stand, struct txn *txn)
{
	struct stand_io outcome = { 0 };

	store_commit(stand->store, txn, committed, &outcome);
	return stand_wait(stand, &outcome);
}

int put_records(struct stand *stand, u64 first, u64 count, bool grows)
{
	struct txn *txn = txn_begin();
	u8 value[BLOCK_BYTES];

	for (u64 i = first; i < first + count; i++) {
		const __be64 key = cpu_to_be64(i);

		rng_fill(&stand->sim.rng, value, sizeof(value));
		txn_put(txn, (struct slice){ &key, sizeof(key) },
			(struct slice){ value, sizeof(value) });
	}
	if (grows)
		txn_grows(txn);
	return commit(stand, txn);
}

int delete_records(struct stand *stand, u64 count)
{
	struct txn *txn = txn_begin();

	for (u64 i = 0; i < count; i++) {
		const __be64 key = cpu_to_be64(i);

		txn_delete(txn, (struct slice){ &key, sizeof(key) });
	}
	return commit(stand, txn);
}

static int count_record(void *arg, struct slice key, struct slice value)
{
	++*(u64 *)arg;
	return 0;
}

u64 count_records(struct stand *stand)
{
	u64 count = 0;

	return store_read_catalog(stand->store, count_record, &count) ?
		       UINT64_MAX :
		       count;
}
