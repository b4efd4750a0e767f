// SPDX-License-Identifier: GPL-2.0
/* The room that metadata has in a store, and what its size may cost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/endian.h"
#include "store/check.h"
#include "store/super.h"
#include "tests/support/records.h"

#include <cmocka.h>

#define B BLOCK_BYTES
#define PAGE_SPAN (64 * B) /* what a page of the index covers */
/* More than half of the least store's first chunks. */
#define TOO_MANY_RECORDS (18 * RECORDS_PER_MIB)
#define assert_ok(call) assert_int_equal(call, 0)

struct outcome {
	bool done;
	int err;
};

static void note(void *arg, int err)
{
	*(struct outcome *)arg = (struct outcome){ true, err };
}

static int await(struct stand *stand, struct outcome *outcome)
{
	assert_true(sim_run_until(&stand->sim, &outcome->done));
	return outcome->err;
}

static int commit(struct stand *stand, struct txn *txn)
{
	struct outcome outcome = { 0 };

	store_commit(stand->store, txn, note, &outcome);
	return await(stand, &outcome);
}

static struct store_stats stats_of(struct stand *stand)
{
	struct store_stats stats;

	store_stats(stand->store, &stats);
	return stats;
}

static void restart(struct stand *stand)
{
	stand_crash(stand, SIM_PROCESS_DEATH);
	assert_ok(stand_open(stand));
	assert_null(stats_of(stand).failure);
}

/* Stops at TOO_MANY_RECORDS, or where they are refused. Gives how many. */
static u64 grow_catalog(struct stand *stand)
{
	u64 count = 0;

	while (count < TOO_MANY_RECORDS &&
	       !put_records(stand, count, RECORDS_PER_MIB, true)) {
		count += RECORDS_PER_MIB;
		sim_drain(&stand->sim);
	}
	return count;
}

/* Gives the bytes that it took. */
static u64 fill_store(struct stand *stand)
{
	const u64 bytes = stats_of(stand).avail;

	assert_ok(stand_fill(stand, 0, bytes, 1));
	assert_ok(stand_settle(stand).avail);
	return bytes;
}

/* Leaves the first @kept bytes of every @period before @end. */
static void thin_out(struct stand *stand, u64 end, u64 period, u64 kept)
{
	for (u64 at = 0; at + period <= end; at += period) {
		for (u64 from = at + kept, len; from < at + period;
		     from += len) {
			len = MIN(at + period - from, MiB - from % MiB);
			assert_ok(stand_io(stand, IO_ZERO, from, len, NULL));
		}
	}
}

static void drop_layer(struct stand *stand, u64 layer)
{
	struct txn *txn = txn_begin();

	txn_drop_layer(txn, layer);
	assert_ok(commit(stand, txn));
}

/* Moves the stand to an empty layer, and gives the one it had. */
static u64 change_layer(struct stand *stand)
{
	const u64 old = stand->layer;

	volume_close(stand->volume);
	stand->layer = store_new_layer(stand->store);
	stand->volume =
		volume_open(stand->store, STAND_ORDER, &stand->layer, 1);
	return old;
}

static int accept_record(struct check_catalog *catalog, struct slice key,
			 struct slice value, struct error *error)
{
	return 0;
}

static int accept_catalog(struct check_catalog *catalog, struct error *error)
{
	return 0;
}

static u64 whole_object(const struct check_layer *layer, u64 object)
{
	return 1ULL << layer->order;
}

/* Cuts the power, and starts the store again if the checker finds no fault. */
static void check_store(struct stand *stand)
{
	struct check_layer layer = { stand->layer, STAND_ORDER, "disk",
				     whole_object, NULL };
	struct check_catalog catalog = { .record = accept_record,
					 .finish = accept_catalog,
					 .layers = &layer,
					 .nr_layers = 1 };
	const struct check_options options = { 0 };
	struct check_result result;

	stand_crash(stand, SIM_POWER_CUT);
	assert_ok(store_check(stand->dev, &catalog, &options, &result,
			      &stand->error));
	assert_ok(stand_open(stand));
}

static void growing_catalog_gets_more_room(void **state)
{
	struct stand *stand = *state;
	const u64 before = stats_of(stand).metadata;

	assert_int_equal(grow_catalog(stand), TOO_MANY_RECORDS);
	assert_true(stand_settle(stand).metadata > before);
	restart(stand);
	assert_int_equal(count_records(stand), TOO_MANY_RECORDS);
}

static void grow_into_gaps(struct stand *stand, u64 period, u64 kept)
{
	const u64 end = ROUND_DOWN(fill_store(stand), period);

	thin_out(stand, end, period, kept);
	stand_settle(stand);
	assert_int_equal(grow_catalog(stand), TOO_MANY_RECORDS);
	restart(stand);
	assert_ok(stand_fill(stand, GiB, stats_of(stand).avail, 2));
	stand_settle(stand);
	check_store(stand);
	assert_int_equal(count_records(stand), TOO_MANY_RECORDS);
	for (u64 at = 0; at < end; at += period)
		assert_ok(stand_check(stand, at, kept, 1));
}

static void metadata_grows_into_gaps_of_megabytes(void **state)
{
	grow_into_gaps(*state, 8 * MiB, MiB);
}

static void metadata_grows_into_unaligned_gaps_of_32_kib(void **state)
{
	grow_into_gaps(*state, 13 * B, 5 * B);
}

/* Each discard gives the metadata new chunks, and the cut comes a bit later. */
static void power_cut_while_metadata_grows_loses_nothing(void **state)
{
	const u64 period = 13 * B, kept = 5 * B, periods = 24;
	struct stand *stand = *state;
	u64 records, before;

	fill_store(stand);
	records = grow_catalog(stand);
	before = stand_settle(stand).metadata;
	for (u64 i = 0; i < periods; i++) {
		assert_ok(stand_io(stand, IO_ZERO, i * period + kept,
				   period - kept, NULL));
		sim_dev_freeze_in_job(stand->dev, i + 1);
		sim_sleep(&stand->sim, 10 * SEC);
		stand_crash(stand, SIM_POWER_CUT);
		sim_dev_freeze_in_job(stand->dev, 0);
		assert_ok(stand_open(stand));
	}
	assert_true(stand_settle(stand).metadata > before);
	check_store(stand);
	assert_int_equal(count_records(stand), records);
	for (u64 i = 0; i < periods; i++)
		assert_ok(stand_check(stand, i * period, kept, 1));
}

static void full_metadata_refuses_only_growth(void **state)
{
	struct stand *stand = *state;
	u64 records;

	fill_store(stand);
	records = grow_catalog(stand);
	assert_true(stand_settle(stand).metadata_full);
	assert_int_equal(put_records(stand, records, 1, true), -ENOSPC);
	/* Zeros need no block, but add an object. */
	assert_int_equal(stand_fill(stand, GiB, B, 0), -ENOSPC);

	assert_ok(stand_fill(stand, 8 * MiB, B, 3));
	assert_ok(stand_io(stand, IO_ZERO, 9 * MiB, B, NULL));
	restart(stand);
	assert_true(stats_of(stand).metadata_full);
	assert_ok(stand_check(stand, 8 * MiB, B, 3));
	assert_ok(stand_check(stand, 9 * MiB, B, 0));

	assert_ok(delete_records(stand, records));
	assert_false(stand_settle(stand).metadata_full);
	assert_ok(stand_fill(stand, GiB, B, 0));
}

static void full_metadata_refuses_zeros_over_inherited_data(void **state)
{
	struct stand *stand = *state;
	const u64 layers[] = { store_new_layer(stand->store), stand->layer };

	fill_store(stand);
	volume_restack(stand->volume, layers, ARRAY_SIZE(layers));
	assert_ok(stand_fill(stand, 0, B, 0)); /* now the object exists */
	grow_catalog(stand);
	assert_true(stand_settle(stand).metadata_full);
	assert_int_equal(stand_fill(stand, PAGE_SPAN, B, 0), -ENOSPC);
	assert_ok(stand_fill(stand, 0, B, 0));
	assert_ok(stand_check(stand, PAGE_SPAN, B, 1));
	assert_null(stand_settle(stand).failure);
}

/* Growth that nothing refuses, then changes that recovery has to save. */
static void overfill(struct stand *stand)
{
	u64 records = 0;

	fill_store(stand);
	for (u64 step = RECORDS_PER_MIB; step; step /= 2)
		while (records < TOO_MANY_RECORDS &&
		       !put_records(stand, records, step, false))
			records += step;
	thin_out(stand, 4 * MiB, 2 * B, B);
	restart(stand);
	restart(stand);
	assert_true(stats_of(stand).metadata_full);
	assert_int_equal(stand_fill(stand, 0, B, 2), -ENOSPC);
	assert_ok(stand_check(stand, 0, B, 1));
	assert_ok(stand_check(stand, B, B, 0));
}

static void assert_writable(struct stand *stand)
{
	assert_false(stand_settle(stand).metadata_full);
	assert_ok(stand_fill(stand, GiB, B, 0));
	assert_ok(stand_fill(stand, 0, B, 2));
	restart(stand);
	assert_ok(stand_check(stand, 0, B, 2));
}

static void overfull_metadata_recovers_by_deleting_records(void **state)
{
	overfill(*state);
	assert_ok(delete_records(*state, TOO_MANY_RECORDS));
	assert_writable(*state);
}

static void overfull_metadata_recovers_by_dropping_a_layer(void **state)
{
	overfill(*state);
	drop_layer(*state, change_layer(*state));
	stand_settle(*state);
	sim_drain(&((struct stand *)*state)->sim);
	assert_writable(*state);
}

static void overfull_metadata_recovers_by_growing(void **state)
{
	struct stand *stand = *state;
	struct outcome outcome = { 0 };

	overfill(stand);
	store_grow(stand->store, 2 * STORE_MIN_SIZE, &stand->error, note,
		   &outcome);
	assert_ok(await(stand, &outcome));
	assert_writable(stand);
}

/* Gives each block an index page of its own. */
static void scatter(struct stand *stand, u64 first, u64 end)
{
	for (u64 page = first; page < end; page++)
		assert_ok(
			stand_fill(stand, page * PAGE_SPAN, B, 1 + page % 255));
	stand_settle(stand);
}

static u64 bytes_read_to_start(struct stand *stand)
{
	u64 before;

	restart(stand); /* empties RocksDB's WAL */
	before = sim_dev_stats(stand->dev).bytes_read;
	restart(stand);
	return sim_dev_stats(stand->dev).bytes_read - before;
}

static void start_does_not_read_the_index(void **state)
{
	struct stand *stand = *state;
	u64 read, used;

	scatter(stand, 0, 4000);
	read = bytes_read_to_start(stand);
	used = stats_of(stand).metadata_used;
	scatter(stand, 4000, 40000);
	assert_in_range(bytes_read_to_start(stand), 0, read + 192 * KiB);
	assert_true(stats_of(stand).metadata_used > used + 512 * KiB);
}

static void dropped_layer_is_reclaimed_in_steps_between_reads(void **state)
{
	const u64 pages = 12000, step = 2048 * B;
	struct stand *stand = *state;
	struct store_stats before, now;
	u64 dropped, steps = 0;

	scatter(stand, 0, pages);
	dropped = change_layer(stand);
	scatter(stand, 0, 1);
	drop_layer(stand, dropped);
	before = stats_of(stand);
	assert_int_equal(before.data, (pages + 1) * B);
	for (; before.reclaiming; before = now) {
		assert_ok(stand_check(stand, 0, B, 1));
		now = stats_of(stand);
		assert_in_range(before.data - now.data, 0, step);
		steps += now.data < before.data;
	}
	assert_int_equal(before.data, B);
	assert_true(steps >= pages * B / step);
}

#define test(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test(growing_catalog_gets_more_room),
		test(metadata_grows_into_gaps_of_megabytes),
		test(metadata_grows_into_unaligned_gaps_of_32_kib),
		test(power_cut_while_metadata_grows_loses_nothing),
		test(full_metadata_refuses_only_growth),
		test(full_metadata_refuses_zeros_over_inherited_data),
		test(overfull_metadata_recovers_by_deleting_records),
		test(overfull_metadata_recovers_by_dropping_a_layer),
		test(overfull_metadata_recovers_by_growing),
		test(start_does_not_read_the_index),
		test(dropped_layer_is_reclaimed_in_steps_between_reads),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
