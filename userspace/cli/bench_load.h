/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark's load: reads and writes of one image, through nbd.sock. */
#ifndef CLI_BENCH_LOAD_H
#define CLI_BENCH_LOAD_H

#include "base/report.h"
#include "cli/bench_latency.h"

enum pattern {
	PATTERN_SEQ, /* a stream for each request in flight, evenly spaced */
	PATTERN_RAND,
	PATTERN_FULL_SEQ, /* one stream */
};

struct load {
	u64 io_size;
	u64 depth;
	u64 total; /* bytes, rounded up to whole requests */
	u64 read_percent;
	enum pattern pattern;
};

/* Starts zeroed. It counts completed requests. */
struct load_result {
	u64 elapsed; /* nanoseconds, with the flush after writes */
	u64 reads;
	u64 writes;
	struct latencies latencies;
};

/*
 * Calls @progress, if given, every second. SIGINT ends the load early
 * with -EINTR and a valid @result.
 */
int load_run(const char *spec, const struct load *load,
	     void (*progress)(const struct load *load,
			      const struct load_result *result),
	     struct load_result *result, struct error *error);

#endif
