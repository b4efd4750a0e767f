/* SPDX-License-Identifier: GPL-2.0 */
/* A store on a simulated device, driven one request at a time. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "store/store.h"
#include "tests/sim/sim.h"

#define RIG_ORDER 22

struct rig {
	struct sim sim;
	struct dev *dev;
	struct store_config config;
	struct store *store;
	struct error error;
	u64 layer;
	struct volume *volume; /* of @layer alone */
};

/* cmocka's set-up and tear-down: an open store of the least size and memory. */
int rig_setup(void **state);
int rig_teardown(void **state);

/* Crashes and closes the store. rig_open() gives store_open()'s result. */
void rig_crash(struct rig *rig, enum sim_crash crash);
int rig_open(struct rig *rig);

/* Offsets count through the objects, end to end. */
struct rig_io {
	struct io io;
	bool done;
	int err;
};

void rig_start(struct volume *volume, struct rig_io *io, enum io_op op,
	       u64 offset, u64 length, void *buf);
int rig_wait(struct rig *rig, struct rig_io *io);
int rig_io(struct rig *rig, enum io_op op, u64 offset, u64 length, void *buf);

/* Block-aligned ranges of one byte value; the check also gives read errors. */
#define RIG_DIFFERS 1
int rig_fill(struct rig *rig, u64 offset, u64 length, u8 value);
int rig_check(struct rig *rig, u64 offset, u64 length, u8 value);

/* Waits for a checkpoint and for reclaiming, and gives the figures. */
struct store_stats rig_settle(struct rig *rig);

#endif
