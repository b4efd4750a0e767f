// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "store/super.h"
#include "tests/support/rig.h"

int rig_open(struct rig *rig)
{
	const int err = store_open(rig->dev, &rig->sim.sched, &rig->config,
				   &rig->store, &rig->error);

	if (err)
		return err;
	rig->layer = rig->layer ?: store_new_layer(rig->store);
	rig->volume = volume_open(rig->store, RIG_ORDER, &rig->layer, 1);
	return 0;
}

void rig_crash(struct rig *rig, enum sim_crash crash)
{
	sim_dev_freeze(rig->dev);
	sim_drain(&rig->sim);
	volume_close(rig->volume);
	while (!store_stop(rig->store))
		sim_step(&rig->sim);
	store_close(rig->store);
	rig->store = NULL;
	sim_dev_restart(rig->dev, crash);
}

static void ignore(enum report_level level, const char *line)
{
}

int rig_setup(void **state)
{
	struct rig *rig = xzalloc(sizeof(*rig));

	*state = rig;
	report_to(ignore);
	sim_init(&rig->sim, 1);
	rig->dev = sim_dev_new(&rig->sim, STORE_MIN_SIZE);
	rig->config.memory = STORE_MIN_MEMORY;
	rig->config.single_threaded = true;
	return store_format(rig->dev, STORE_MIN_SIZE, NULL, 0, &rig->error) ?:
		       rig_open(rig);
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;

	if (rig->store)
		rig_crash(rig, SIM_POWER_CUT);
	rig->dev->ops->close(rig->dev);
	free(rig);
	return 0;
}

static void io_done(struct io *io, int err)
{
	struct rig_io *own = container_of(io, struct rig_io, io);

	own->done = true;
	own->err = err;
}

void rig_start(struct volume *volume, struct rig_io *io, enum io_op op,
	       u64 offset, u64 length, void *buf)
{
	*io = (struct rig_io){ .io = { .op = op,
				       .object = offset >> RIG_ORDER,
				       .offset = offset % (1 << RIG_ORDER),
				       .length = length,
				       .buf = buf,
				       .done = io_done } };
	volume_submit(volume, &io->io);
}

int rig_wait(struct rig *rig, struct rig_io *io)
{
	return sim_run_until(&rig->sim, &io->done) ? io->err : -ETIMEDOUT;
}

int rig_io(struct rig *rig, enum io_op op, u64 offset, u64 length, void *buf)
{
	struct rig_io io;

	rig_start(rig->volume, &io, op, offset, length, buf);
	return rig_wait(rig, &io);
}

static int transfer(struct rig *rig, enum io_op op, u64 offset, u64 length,
		    u8 value)
{
	static u8 buf[IO_MAX_BYTES] __attribute__((aligned(BLOCK_BYTES)));
	int err = 0;

	while (length && !err) {
		const u64 part =
			MIN(length, IO_MAX_BYTES - offset % IO_MAX_BYTES);

		memset(buf, op == IO_WRITE ? value : ~value, part);
		err = rig_io(rig, op, offset, part, buf);
		if (!err &&
		    (buf[0] != value || memcmp(buf, buf + 1, part - 1) != 0))
			err = RIG_DIFFERS;
		offset += part;
		length -= part;
	}
	return err;
}

int rig_fill(struct rig *rig, u64 offset, u64 length, u8 value)
{
	return transfer(rig, IO_WRITE, offset, length, value);
}

int rig_check(struct rig *rig, u64 offset, u64 length, u8 value)
{
	return transfer(rig, IO_READ, offset, length, value);
}

static void settled(void *arg, int err)
{
	*(bool *)arg = true;
}

struct store_stats rig_settle(struct rig *rig)
{
	struct store_stats stats;
	bool done = false;

	store_settle(rig->store, true, settled, &done);
	sim_run_until(&rig->sim, &done);
	store_stats(rig->store, &stats);
	return stats;
}
