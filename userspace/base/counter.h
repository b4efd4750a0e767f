/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the daemon counts, times and holds in memory, each declared once here
 * for `urbd perf dump`, `metrics` and `mempools`. Any thread may call. Each
 * thread adds to a tally of its own, so counting costs one addition.
 */
#ifndef BASE_COUNTER_H
#define BASE_COUNTER_H

#include "base/base.h"

/* clang-format off */
/* X(layer, name, help); the constant is COUNT_layer_name. */
#define COUNTERS(X) \
	X(image, read_bytes, "Bytes read from images") \
	X(image, write_bytes, "Bytes written to images") \
	X(image, zero_bytes, "Bytes discarded or zeroed in images") \
	X(image, errors, "Object requests that failed") \
	X(image, slow_requests, "Object requests that were logged as slow") \
	X(nbd, copied_bytes, "Bytes of writes that were copied after they were received") \
	X(store, read_retries, "Reads repeated after a wrong checksum or an error") \
	X(store, bad_reads, "Blocks that stayed bad after their retries") \
	X(store, copied_bytes, "Bytes copied for requests that are not in whole blocks") \
	X(store, defrag_bytes, "Bytes that defragmentation has moved") \
	X(store, xxh3_blocks, "Blocks of data hashed with XXH3") \
	X(store, crc32c_blocks, "Blocks of data hashed with crc32c") \
	X(store, xxhash32_blocks, "Blocks of data hashed with xxHash32") \
	X(store, xxhash64_blocks, "Blocks of data hashed with xxHash64") \
	X(device, read_bytes, "Bytes read from devices") \
	X(device, write_bytes, "Bytes written to devices") \
	X(device, errors, "Device requests that failed") \
	X(device, queue_full, "Requests that waited because of bdev_aio_max_queue_depth") \
	X(device, submit_retries, "Pauses after libaio gave EAGAIN") \
	X(device, nvme_commands, "Reads and writes passed straight to an NVMe namespace") \
	X(device, nvme_failures, "Passed commands that failed, and went through the block device") \
	X(device, discard_bytes, "Bytes of freed space discarded on devices")

/* Likewise, with TIME_layer_name. */
#define LATENCIES(X) \
	X(image, read, "Object reads, from the front end and back") \
	X(image, write, "Object writes, from the front end and back") \
	X(image, zero, "Discards and zeroings") \
	X(image, flush, "Flushes") \
	X(store, lookup, "Index misses") \
	X(store, checkpoint, "Checkpoints") \
	X(store, catalog_commit, "Commits of the catalog") \
	X(device, read, "Reads of data") \
	X(device, write, "Writes of data and of the log") \
	X(device, barrier, "Barriers for data and the log")
/* clang-format on */

#define COUNTER_CONSTANT(layer, name, help) COUNT_##layer##_##name,
#define LATENCY_CONSTANT(layer, name, help) TIME_##layer##_##name,

enum counter {
	COUNTERS(COUNTER_CONSTANT) NR_COUNTERS
};

enum latency {
	LATENCIES(LATENCY_CONSTANT) NR_LATENCIES
};

struct counter_name {
	const char *layer, *name, *help;
};

extern const struct counter_name counter_names[NR_COUNTERS];
extern const struct counter_name latency_names[NR_LATENCIES];

/* Bucket n holds times up to 2^n microseconds, and the last one the rest. */
#define LATENCY_BUCKETS 26

struct histogram {
	u64 nanoseconds;
	u64 buckets[LATENCY_BUCKETS];
};

struct tally {
	u64 counts[NR_COUNTERS];
	struct histogram latencies[NR_LATENCIES];
};

void count_up(enum counter counter, u64 amount);
void count_time(enum latency latency, u64 nanoseconds);

/* Adds up all threads' tallies. */
void tally_read(struct tally *sum);

#endif
