// SPDX-License-Identifier: GPL-2.0
/* The index's unsaved changes, and its lookups beside checkpoints. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "store/changes.h"
#include "tests/support/stand.h"

#include <cmocka.h>

#define B BLOCK_BYTES
#define PAGES 64
#define assert_ok(call) assert_int_equal(call, 0)

static u64 owner_of(u32 page)
{
	return page_owner(page * 1000ULL, page % PLANES);
}

static void change_some(struct changes *changes, struct rng *rng,
			u64 (*model)[PAGE_SLOTS])
{
	const u32 page = rng_below(rng, PAGES);
	const u32 slot = rng_below(rng, PAGE_SLOTS);
	const u32 count = rng_scale(rng, PAGE_SLOTS - slot);
	struct entry *entries =
		changes_open(changes, owner_of(page), page, slot, count);

	for (u32 i = 0; i < count; i++) {
		assert_int_equal(entries[i].addr, model[page][slot + i]);
		model[page][slot + i] = 1 + rng_below(rng, ADDR_LIMIT);
		entries[i].addr = model[page][slot + i];
	}
}

static void compare_page(const struct changes *changes, u32 number,
			 const u64 *model)
{
	const struct change *change =
		changes_find(changes, owner_of(number), number);
	struct page page = { 0 };

	if (change) {
		assert_true(
			changes_may_touch(changes, owner_id(change->owner)));
		change_overlay(&page, change);
	}
	for (u32 slot = 0; slot < PAGE_SLOTS; slot++) {
		const struct entry *entry = change_entry(change, slot);

		assert_int_equal(page.entries[slot].addr, model[slot]);
		assert_int_equal(!entry, !model[slot]);
		assert_true(!entry || entry->addr == model[slot]);
	}
}

static void changes_match_a_model(void **state)
{
	static u64 model[PAGES][PAGE_SLOTS];
	struct changes changes = { 0 };
	struct rng rng = { 1 };

	changes_init(&changes, 1);
	for (u32 count = 2048; count; count /= 2) {
		for (u32 i = 0; i < count; i++)
			change_some(&changes, &rng, model);
		for (u32 page = 0; page < PAGES; page++)
			compare_page(&changes, page, model[page]);
		changes_clear(&changes);
		memset(model, 0, sizeof(model));
	}
	changes_destroy(&changes);
}

/* As whole pages, these would fill the least memory nine times. */
static void scattered_writes_share_a_checkpoint(void **state)
{
	struct stand *stand = *state;
	const u64 before = stand_settle(stand).checkpoints;

	for (u64 i = 0; i < 400; i++)
		assert_ok(stand_fill(stand, i * GiB, B, 1));
	assert_int_equal(stand_settle(stand).checkpoints, before + 1);
}

static void (*start_job)(struct sched *sched, enum lane lane, struct job *job);
static struct job *held;

static void hold_lookups(struct sched *sched, enum lane lane, struct job *job)
{
	if (lane == LANE_LOOKUP)
		held = job;
	else
		start_job(sched, lane, job);
}

static void count_down(void *arg, int err)
{
	assert_ok(err);
	--*(u32 *)arg;
}

static void checkpoints_cannot_outrun_a_read(void **state)
{
	struct stand *stand = *state;
	struct sched *sched = &stand->sim.sched;
	static u8 block[B] __attribute__((aligned(B)));
	u32 tries = 0, settling = 0;
	struct stand_io read;

	assert_ok(stand_fill(stand, GiB, B, 7));
	start_job = sched->start_job;
	sched->start_job = hold_lookups;
	stand_start(stand->volume, &read, IO_READ, GiB, B, block);
	for (; !read.done && tries < 10; tries++) {
		assert_ok(stand_fill(stand, 0, B, 1));
		settling++;
		store_settle(stand->store, false, count_down, &settling);
		sim_drain(&stand->sim);
		start_job(sched, LANE_LOOKUP, held);
		sim_drain(&stand->sim);
	}
	sched->start_job = start_job;
	if (!read.done)
		start_job(sched, LANE_LOOKUP, held);
	assert_ok(stand_wait(stand, &read));
	assert_in_range(tries, 2, 4);
	assert_int_equal(block[0], 7);
	assert_int_equal(settling, 0);
}

#define test(f) cmocka_unit_test_setup_teardown(f, stand_setup, stand_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(changes_match_a_model),
		test(scattered_writes_share_a_checkpoint),
		test(checkpoints_cannot_outrun_a_read),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
