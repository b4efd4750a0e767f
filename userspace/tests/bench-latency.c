// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/bench_latency.h"

#include <cmocka.h>

static void percentiles_are_within_one_percent_at_any_scale(void **state)
{
	for (u64 scale = 1; scale <= UINT64_MAX / 7000; scale *= 7) {
		struct latencies *latencies = xzalloc(sizeof(*latencies));

		for (u64 i = 1000; i; i--)
			latencies_add(latencies, i * scale);
		for (u32 per_mille = 1; per_mille <= 1000; per_mille++) {
			const u64 exact = per_mille * scale;

			assert_in_range(
				latencies_percentile(latencies, per_mille),
				exact, exact + exact / 100);
		}
		assert_int_equal(latencies_percentile(latencies, 0), scale);
		assert_int_equal(latencies_percentile(latencies, 1000),
				 1000 * scale);
		free(latencies);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			percentiles_are_within_one_percent_at_any_scale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
