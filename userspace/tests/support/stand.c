// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "store/super.h"
#include "tests/support/stand.h"

int stand_open(struct stand *stand)
{
	const int err =
		store_open(stand->dev, &stand->sim.sched, &stand->config,
			   &stand->store, &stand->error);

	if (err)
		return err;
	stand->layer = stand->layer ?: store_new_layer(stand->store);
	stand->volume =
		volume_open(stand->store, STAND_ORDER, &stand->layer, 1);
	return 0;
}

void stand_crash(struct stand *stand, enum sim_crash crash)
{
	sim_dev_freeze(stand->dev);
	sim_drain(&stand->sim);
	volume_close(stand->volume);
	while (!store_stop(stand->store))
		sim_step(&stand->sim);
	store_close(stand->store);
	stand->store = NULL;
	sim_dev_restart(stand->dev, crash);
}

static void ignore(enum report_level level, const char *line)
{
}

int stand_setup(void **state)
{
	struct stand *stand = xzalloc(sizeof(*stand));

	*state = stand;
	report_to(ignore);
	sim_init(&stand->sim, 1);
	stand->dev = sim_dev_new(&stand->sim, STORE_MIN_SIZE);
	stand->config.memory = STORE_MIN_MEMORY;
	stand->config.single_threaded = true;
	return store_format(stand->dev, STORE_MIN_SIZE, NULL, 0, &stand->error) ?:
		       stand_open(stand);
}

int stand_teardown(void **state)
{
	struct stand *stand = *state;

	if (stand->store)
		stand_crash(stand, SIM_POWER_CUT);
	stand->dev->ops->close(stand->dev);
	free(stand);
	return 0;
}

static void io_done(struct io *io, int err)
{
	struct stand_io *own = container_of(io, struct stand_io, io);

	own->done = true;
	own->err = err;
}

void stand_start(struct volume *volume, struct stand_io *io, enum io_op op,
		 u64 offset, u64 length, void *buf)
{
	*io = (struct stand_io){ .io = { .op = op,
					 .object = offset >> STAND_ORDER,
					 .offset = offset % (1 << STAND_ORDER),
					 .length = length,
					 .buf = buf,
					 .done = io_done } };
	volume_submit(volume, &io->io);
}

int stand_wait(struct stand *stand, struct stand_io *io)
{
	return sim_run_until(&stand->sim, &io->done) ? io->err : -ETIMEDOUT;
}

int stand_io(struct stand *stand, enum io_op op, u64 offset, u64 length,
	     void *buf)
{
	struct stand_io io;

	stand_start(stand->volume, &io, op, offset, length, buf);
	return stand_wait(stand, &io);
}

static int transfer(struct stand *stand, enum io_op op, u64 offset, u64 length,
		    u8 value)
{
	static u8 buf[IO_MAX_BYTES] __attribute__((aligned(BLOCK_BYTES)));
	int err = 0;

	while (length && !err) {
		const u64 part =
			MIN(length, IO_MAX_BYTES - offset % IO_MAX_BYTES);

		memset(buf, op == IO_WRITE ? value : ~value, part);
		err = stand_io(stand, op, offset, part, buf);
		if (!err &&
		    (buf[0] != value || memcmp(buf, buf + 1, part - 1) != 0))
			err = STAND_DIFFERS;
		offset += part;
		length -= part;
	}
	return err;
}

int stand_fill(struct stand *stand, u64 offset, u64 length, u8 value)
{
	return transfer(stand, IO_WRITE, offset, length, value);
}

int stand_check(struct stand *stand, u64 offset, u64 length, u8 value)
{
	return transfer(stand, IO_READ, offset, length, value);
}

static void settled(void *arg, int err)
{
	*(bool *)arg = true;
}

struct store_stats stand_settle(struct stand *stand)
{
	struct store_stats stats;
	bool done = false;

	store_settle(stand->store, true, settled, &done);
	sim_run_until(&stand->sim, &done);
	store_stats(stand->store, &stats);
	return stats;
}
