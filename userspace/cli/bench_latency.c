// SPDX-License-Identifier: GPL-2.0
#include "cli/bench_latency.h"

#define STEPS (1U << LATENCY_BITS)

static u32 bucket_of(u64 latency)
{
	const u32 shift = 63 - __builtin_clzll(latency | STEPS) - LATENCY_BITS;

	return shift * STEPS + (latency >> shift);
}

static u64 bucket_top(u32 bucket)
{
	const u32 shift = MAX(bucket / STEPS, 1) - 1;

	return ((bucket - shift * STEPS + 1ULL) << shift) - 1;
}

void latencies_add(struct latencies *latencies, u64 latency)
{
	if (!latencies->count++ || latency < latencies->min)
		latencies->min = latency;
	latencies->max = MAX(latencies->max, latency);
	latencies->sum += latency;
	latencies->buckets[bucket_of(latency)]++;
}

u64 latencies_percentile(const struct latencies *latencies, u32 per_mille)
{
	const u64 rank = DIV_ROUND_UP(latencies->count * per_mille, 1000);
	u64 seen = latencies->buckets[0];
	u32 bucket = 0;

	while (seen < rank)
		seen += latencies->buckets[++bucket];
	return CLAMP(bucket_top(bucket), latencies->min, latencies->max);
}
