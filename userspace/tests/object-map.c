// SPDX-License-Identifier: GPL-2.0
/* Object maps: rbd's rules for their states, mending them, and sparsifying. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/family.h"
#include "store/engine.h"
#include "tests/support/diff-rig.h"

#include <cmocka.h>

#define OBJECTS 70
#define OBJECT (16 * KiB)
#define MAX_SNAPSHOTS 8

static const struct urbd_layout layout = { 14, OBJECT, 1 };

static struct rig *rig_with_image(u64 seed, u64 objects)
{
	struct rig *rig = rig_new(seed);
	struct image_options options = rig_options(rig, objects * OBJECT);

	options.layout = layout;
	assert_int_equal(rig_create(rig, "a", &options), 0);
	return rig;
}

static void fill(struct rig *rig, const char *spec, u64 offset, u64 length,
		 u8 value)
{
	u8 *bytes = memset(xzalloc(length), value, length);

	assert_int_equal(
		rig_transfer(rig, spec, IO_WRITE, offset, length, bytes), 0);
	free(bytes);
}

static u8 byte_at(struct rig *rig, const char *spec, u64 offset)
{
	u8 byte;

	assert_int_equal(rig_transfer(rig, spec, IO_READ, offset, 1, &byte), 0);
	return byte;
}

static void expect_map(struct rig *rig, const char *spec, const char *states)
{
	char *map = rig_map(rig, spec);

	assert_string_equal(map, states);
	free(map);
}

/*
 * The maps as Ceph keeps them: a copy for each snapshot, and the head's last.
 */
struct ledger {
	struct rig *rig;
	struct rng rng;
	size_t count;
	struct {
		char spec[16];
		char states[OBJECTS + 1];
	} maps[MAX_SNAPSHOTS + 1];
};

static void write_or_discard(struct ledger *ledger)
{
	const u64 blocks = OBJECT / BLOCK_BYTES;
	const u64 first = rng_below(&ledger->rng, OBJECTS * blocks);
	const u64 end =
		first + rng_scale(&ledger->rng, OBJECTS * blocks - first);
	const u8 kind = rng_below(&ledger->rng, 3);
	char *states = ledger->maps[ledger->count].states;

	if (kind < 2)
		fill(ledger->rig, "a", first * BLOCK_BYTES,
		     (end - first) * BLOCK_BYTES, kind);
	else
		rig_discard(ledger->rig, "a", first * BLOCK_BYTES,
			    (end - first) * BLOCK_BYTES);
	for (u64 i = first / blocks; i * blocks < end; i++) {
		const bool whole =
			first <= i * blocks && (i + 1) * blocks <= end;

		states[i] =
			kind == 2 && (whole || states[i] == '0') ? '0' : '1';
	}
}

static void take_snapshot(struct ledger *ledger, u32 step)
{
	char *spec = ledger->maps[ledger->count].spec;

	ledger->maps[ledger->count + 1] = ledger->maps[ledger->count];
	snprintf(spec, sizeof(ledger->maps->spec), "a@%u", step);
	assert_int_equal(rig_snapshot(ledger->rig, spec), 0);
	for (char *state = ledger->maps[++ledger->count].states; *state;
	     state++)
		*state = *state == '0' ? '0' : '3';
}

static void remove_snapshot(struct ledger *ledger)
{
	const size_t n = rng_below(&ledger->rng, ledger->count);

	assert_int_equal(rig_remove_snapshot(ledger->rig, ledger->maps[n].spec),
			 0);
	for (size_t i = 0; i < OBJECTS; i++) {
		if (ledger->maps[n].states[i] == '1' &&
		    ledger->maps[n + 1].states[i] == '3')
			ledger->maps[n + 1].states[i] = '1';
	}
	memmove(&ledger->maps[n], &ledger->maps[n + 1],
		(ledger->count-- - n) * sizeof(*ledger->maps));
}

static void check_ledger(struct ledger *ledger, u64 seed)
{
	for (size_t i = 0; i <= ledger->count; i++) {
		char *map = rig_map(ledger->rig, ledger->maps[i].spec);

		if (strcmp(map, ledger->maps[i].states) != 0)
			fail_msg("seed %llu: %s has\n%s and not\n%s", seed,
				 ledger->maps[i].spec, map,
				 ledger->maps[i].states);
		free(map);
	}
}

static void states_follow_the_rules_of_rbd(void **state)
{
	for (u64 seed = 1; seed <= 6; seed++) {
		struct ledger ledger = { .rig = rig_with_image(seed, OBJECTS),
					 .rng = { seed },
					 .maps[0].spec = "a" };

		memset(ledger.maps->states, '0', OBJECTS);
		for (u32 step = 0; step < 50; step++) {
			const u64 kind = rng_below(&ledger.rng, 8);

			if (kind < 2 && ledger.count < MAX_SNAPSHOTS)
				take_snapshot(&ledger, step);
			else if (kind == 2 && ledger.count)
				remove_snapshot(&ledger);
			else
				write_or_discard(&ledger);
			if (kind < 4)
				check_ledger(&ledger, seed);
		}
		rig_free(ledger.rig);
	}
}

static void a_clone_has_states_for_its_own_objects(void **state)
{
	struct rig *rig = rig_with_image(1, 4);
	struct image_options options = rig_options(rig, 4 * OBJECT);

	fill(rig, "a", 0, 4 * OBJECT, 1);
	assert_int_equal(rig_snapshot(rig, "a@s"), 0);
	options.layout = (struct urbd_layout){ 13, 4096, 2 };
	assert_int_equal(rig_clone(rig, "a@s", "b", &options), 0);
	expect_map(rig, "b", "00000000");
	fill(rig, "b", 12 * KiB, 1, 2);
	fill(rig, "b", 48 * KiB, 16 * KiB, 2);
	assert_int_equal(rig_snapshot(rig, "b@s"), 0);
	rig_discard(rig, "b", 16 * KiB, 16 * KiB);
	expect_map(rig, "b@s", "01000011");
	expect_map(rig, "b", "03110033");
	assert_int_equal(rig_resize(rig, "b", 32 * KiB), 0);
	assert_int_equal(rig_resize(rig, "b", 64 * KiB), 0);
	expect_map(rig, "b", "03110000");
	rig_free(rig);
}

static void after_a_rollback_what_differs_is_not_clean(void **state)
{
	struct rig *rig = rig_with_image(1, 3);

	fill(rig, "a", 0, 2 * OBJECT, 1);
	assert_int_equal(rig_snapshot(rig, "a@old"), 0);
	fill(rig, "a", OBJECT, 2 * OBJECT, 2);
	assert_int_equal(rig_snapshot(rig, "a@new"), 0);
	assert_int_equal(rig_rollback(rig, "a@old"), 0);
	expect_map(rig, "a", "310");
	expect_map(rig, "a@new", "311");
	rig_free(rig);
}

/* Deletes the first page of the saved map of the point's top layer. */
static void lose_map(struct rig *rig, const char *spec)
{
	struct kv_batch *batch = kv_batch_new(rig->store->kv);
	const struct image_info *info;
	struct image_stack stack;
	struct page_key key;

	assert_int_equal(rig_audit(rig, spec, false), 0);
	assert_int_equal(catalog_find(rig->catalog, spec, &info, &rig->error),
			 0);
	stack = image_stack(info);
	key = page_key(page_owner(stack.layers[0], PLANE_MAP), 0);
	free(stack.layers);
	kv_delete(batch, KV_INDEX, page_key_slice(&key));
	assert_int_equal(kv_commit(batch), 0);
	rig_crash(rig, SIM_POWER_CUT);
}

static void a_damaged_map_is_found_and_mended(void **state)
{
	struct rig *rig = rig_with_image(1, 4);

	fill(rig, "a", OBJECT, 2 * OBJECT, 7);
	assert_int_equal(rig_snapshot(rig, "a@1"), 0);
	assert_int_equal(rig_snapshot(rig, "a@2"), 0);
	lose_map(rig, "a@1");
	expect_map(rig, "a", "0000");
	/* The cache now holds what the bad map led a read to. */
	assert_int_equal(byte_at(rig, "a", OBJECT), 0);
	assert_int_equal(rig_audit(rig, "a", false), 2);
	assert_int_equal(rig_audit(rig, "a", true), 2);
	assert_int_equal(byte_at(rig, "a", OBJECT), 7);
	rig_crash(rig, SIM_POWER_CUT);
	assert_int_equal(rig_audit(rig, "a", false), 0);
	expect_map(rig, "a", "0330");
	rig_free(rig);
}

static void sparsify_discards_the_objects_of_zeros_for_good(void **state)
{
	struct rig *rig = rig_with_image(1, 300);
	char states[301] = "";

	fill(rig, "a", 0, OBJECT, 1);
	fill(rig, "a", OBJECT, OBJECT, 0);
	assert_int_equal(rig_snapshot(rig, "a@s"), 0);
	fill(rig, "a", 2 * OBJECT, 298 * OBJECT, 0);
	fill(rig, "a", 300 * OBJECT - 1, 1, 2);
	assert_int_equal(rig_sparsify(rig, "a"), 0);
	rig_crash(rig, SIM_POWER_CUT);
	memset(states, '0', 300);
	states[0] = states[1] = '1';
	expect_map(rig, "a@s", states);
	states[0] = '3';
	states[1] = '0';
	states[299] = '1';
	expect_map(rig, "a", states);
	assert_int_equal(byte_at(rig, "a", 300 * OBJECT - 1), 2);
	rig_free(rig);
}

/* Writes one block to each object in turn. */
struct racer {
	struct opener opener;
	struct image_io io;
	struct outcome outcome;
	u64 next;
};

static void write_next(struct image_io *io, int err)
{
	static u8 ones[BLOCK_BYTES] = { 1 };
	struct racer *racer = container_of(io, struct racer, io);

	if (err || racer->next == OBJECTS) {
		outcome_set(&racer->outcome, err);
		return;
	}
	io->io = (struct io){ .op = IO_WRITE,
			      .object = racer->next++ * 3 % OBJECTS,
			      .length = sizeof(ones),
			      .buf = ones };
	io->done = write_next;
	image_submit(&racer->opener, io);
}

static void sparsify_loses_no_write_that_races_it(void **state)
{
	for (u64 seed = 1; seed <= 8; seed++) {
		struct rig *rig = rig_with_image(seed, OBJECTS);
		struct racer racer = { .opener.kind = OPENER_NBD };

		fill(rig, "a", 0, OBJECTS * OBJECT, 0);
		assert_int_equal(image_open(rig->catalog, "a", &racer.opener,
					    &rig->error),
				 0);
		write_next(&racer.io, 0);
		while (!racer.outcome.done)
			assert_int_equal(rig_sparsify(rig, "a"), 0);
		assert_int_equal(racer.outcome.err, 0);
		image_close(&racer.opener);
		for (u64 i = 0; i < OBJECTS; i++) {
			if (byte_at(rig, "a", i * OBJECT) != 1)
				fail_msg("seed %llu: object %llu", seed, i);
		}
		rig_free(rig);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(states_follow_the_rules_of_rbd),
		cmocka_unit_test(a_clone_has_states_for_its_own_objects),
		cmocka_unit_test(after_a_rollback_what_differs_is_not_clean),
		cmocka_unit_test(a_damaged_map_is_found_and_mended),
		cmocka_unit_test(
			sparsify_discards_the_objects_of_zeros_for_good),
		cmocka_unit_test(sparsify_loses_no_write_that_races_it),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
