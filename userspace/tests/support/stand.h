/* SPDX-License-Identifier: GPL-2.0 */
/* A store on a simulated device, driven one request at a time. */
#ifndef TESTS_SUPPORT_STAND_H
#define TESTS_SUPPORT_STAND_H

#include "store/store.h"
#include "tests/sim/sim.h"

#define STAND_ORDER 22

struct stand {
	struct sim sim;
	struct dev *dev;
	struct store_config config;
	struct store *store;
	struct error error;
	u64 layer;
	struct volume *volume; /* of @layer alone */
};

/* cmocka's set-up and tear-down: an open store of the least size and memory. */
int stand_setup(void **state);
int stand_teardown(void **state);

/* Crashes and closes the store. stand_open() gives store_open()'s result. */
void stand_crash(struct stand *stand, enum sim_crash crash);
int stand_open(struct stand *stand);

/* Offsets count through the objects, end to end. */
struct stand_io {
	struct io io;
	bool done;
	int err;
};

void stand_start(struct volume *volume, struct stand_io *io, enum io_op op,
		 u64 offset, u64 length, void *buf);
int stand_wait(struct stand *stand, struct stand_io *io);
int stand_io(struct stand *stand, enum io_op op, u64 offset, u64 length,
	     void *buf);

/* Block-aligned ranges of one byte value; the check also gives read errors. */
#define STAND_DIFFERS 1
int stand_fill(struct stand *stand, u64 offset, u64 length, u8 value);
int stand_check(struct stand *stand, u64 offset, u64 length, u8 value);

/* Waits for a checkpoint and for reclaiming, and gives the figures. */
struct store_stats stand_settle(struct stand *stand);

#endif
