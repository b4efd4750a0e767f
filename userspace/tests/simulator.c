// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>

#include "tests/sim/simulator.h"

#include <cmocka.h>

#define SEEDS 12
/* Of the others only one has a full store among several. */
#define CROWDED_SEED 28

static void run_seed(u64 seed, struct simulator_totals *totals)
{
	print_message("build/tests/tools/simulate --seed %llu\n", seed);
	simulate(seed, false, totals);
}

static void no_crash_or_fault_breaks_a_promise(void **state)
{
	struct simulator_totals totals = { 0 };

	for (u64 seed = 1; seed <= SEEDS; seed++)
		run_seed(seed, &totals);
	run_seed(CROWDED_SEED, &totals);
	/* Or these seeds no longer reach all that they should. */
#define X(name, text) assert_true(totals.name);
	SIMULATOR_COUNTERS(X)
#undef X
}

/* A removal waits as the catalog fails; a shrink lacks room to finish. */
static void rare_histories_keep_the_promises(void **state)
{
	static const u64 seeds[] = { 375, 155 };
	struct simulator_totals totals = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		run_seed(seeds[i], &totals);
	assert_true(totals.stage_commits && totals.flattens);
}

static void a_seed_replays_exactly(void **state)
{
	struct simulator_totals first = { 0 }, again = { 0 }, other = { 0 };

	run_seed(1000, &first);
	run_seed(1001, &other);
	run_seed(1000, &again);
	assert_memory_equal(&first, &again, sizeof(first));
	assert_int_not_equal(first.trace, other.trace);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_crash_or_fault_breaks_a_promise),
		cmocka_unit_test(rare_histories_keep_the_promises),
		cmocka_unit_test(a_seed_replays_exactly),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
