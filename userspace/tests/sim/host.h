/* SPDX-License-Identifier: GPL-2.0 */
/* An array's threads and devices, simulated. */
#ifndef TESTS_SIM_HOST_H
#define TESTS_SIM_HOST_H

#include "array/array.h"
#include "tests/sim/sim.h"

#define SIM_STORES 4

/* Messages between its threads take a seeded time. */
struct sim_host {
	struct array_host host;
	struct sim *sim;
	/* They stay the caller's. Those that are NULL cannot be opened. */
	struct dev *devs[SIM_STORES];
};

extern const char *const sim_paths[SIM_STORES];

/* Starts with @dev as the first. Each store may use @memory. */
void sim_host_init(struct sim_host *host, struct sim *sim, struct dev *dev,
		   u64 memory);

/* The id of the array's store at sim_paths[@index], or -ENOENT. */
int sim_store_id(struct array *array, u32 index);

#endif
