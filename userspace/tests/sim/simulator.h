/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs the real images, store and RocksDB on a simulated device, crashes them
 * again and again, and checks all that they answer against a model.
 */
#ifndef TESTS_SIM_SIMULATOR_H
#define TESTS_SIM_SIMULATOR_H

#include "base/base.h"

/* Each seed makes one store, and crashes it so many times. */
#define CRASHES_PER_SEED 50

#define SIMULATOR_COUNTERS(X)                               \
	X(power_cuts, "power cuts")                         \
	X(deaths, "process deaths")                         \
	X(in_recovery, "crashes in recovery")               \
	X(in_jobs, "crashes in background jobs")            \
	X(clean_stops, "clean stops")                       \
	X(requests, "requests")                             \
	X(blocks_checked, "blocks read and checked")        \
	X(changes, "changes to the catalog")                \
	X(snapshots, "snapshots")                           \
	X(clones, "clones")                                 \
	X(rollbacks, "rollbacks")                           \
	X(flattens, "flattens")                             \
	X(end_snapshots, "end snapshots of stages")         \
	X(stage_commits, "commits of stages")               \
	X(diffs, "diffs")                                   \
	X(defragmented, "blocks defragmented")              \
	X(moves, "moves of the metadata")                   \
	X(csum_changes, "changes of csum_type")             \
	X(bytes_discarded, "bytes discarded on the device") \
	X(additions, "additions of stores")                 \
	X(removals, "removals of stores")                   \
	X(reliefs, "moves off a full store")                \
	X(missing_stores, "lives with a store missing")     \
	X(checkpoints, "checkpoints")                       \
	X(faults, "device faults")                          \
	X(damage_met, "requests that met damage")           \
	X(out_of_space, "writes that did not fit")          \
	X(offline_checks, "offline checks")

struct simulator_totals {
#define X(name, text) u64 name;
	SIMULATOR_COUNTERS(X)
#undef X
	u64 trace; /* of the last seed's device operations */
};

/* Adds to @totals. On a violation it says what happened and aborts. */
void simulate(u64 seed, bool verbose, struct simulator_totals *totals);

#endif
