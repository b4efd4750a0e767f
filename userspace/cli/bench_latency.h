/* SPDX-License-Identifier: GPL-2.0 */
/* A histogram of latencies in fixed memory, accurate to within 1%. */
#ifndef CLI_BENCH_LATENCY_H
#define CLI_BENCH_LATENCY_H

#include "base/base.h"

/* Each power of two has 2^LATENCY_BITS buckets. */
#define LATENCY_BITS 7

/* Starts zeroed. All times are in nanoseconds. */
struct latencies {
	u64 count;
	u64 sum;
	u64 min;
	u64 max;
	u64 buckets[(64 - LATENCY_BITS + 1) << LATENCY_BITS];
};

void latencies_add(struct latencies *latencies, u64 latency);

/* A time that at least @per_mille thousandths of them do not exceed. */
u64 latencies_percentile(const struct latencies *latencies, u32 per_mille);

#endif
