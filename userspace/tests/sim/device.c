// SPDX-License-Identifier: GPL-2.0
/*
 * A submitted request takes effect at one seeded moment and completes at a
 * later one. A barrier covers no more than dev.h promises.
 */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/medium.h"
#include "tests/sim/sim.h"

/* The main device, or a side. */
struct unit {
	struct sim_dev_counts counts;
	struct dev dev;
	struct sim_dev *disk;
	struct unit *next;
	struct medium medium;
	bool stopped;
	bool open; /* of a side */
	char name[16];
};

struct sim_dev {
	struct sim *sim;
	pthread_mutex_t lock; /* for all below */
	struct unit main;
	u32 nr_sides;
	struct rng rng;
	struct sim_faults submitted;
	struct sim_faults blocking;
	struct list waiting; /* requests that have had no effect yet */
	u64 fuse; /* changes left until it freezes, or 0 */
	bool fuse_in_job;
	bool frozen; /* some unit has stopped */
	struct sim_dev_stats stats;
};

struct request {
	struct timer timer;
	struct list link;
	struct sim_dev *disk;
	struct dev_io *io;
	u64 began; /* on the medium's clock */
	int result;
};

static struct unit *unit_of(struct dev *dev)
{
	return container_of(dev, struct unit, dev);
}

static struct medium *medium_of(struct dev *dev)
{
	return &unit_of(dev)->medium;
}

static struct sim_dev *lock(struct dev *dev)
{
	struct sim_dev *disk = unit_of(dev)->disk;

	pthread_mutex_lock(&disk->lock);
	return disk;
}

static void unlock(struct sim_dev *disk)
{
	pthread_mutex_unlock(&disk->lock);
}

static size_t io_bytes(const struct dev_io *io)
{
	size_t bytes = 0;

	for (u32 i = 0; i < io->nr_iov; i++)
		bytes += io->iov[i].iov_len;
	return bytes;
}

/* Sectors and not blocks, since the rest of a short transfer comes here too. */
static void check_request(const struct dev *dev, const struct dev_io *io)
{
	if (io->op == DEV_BARRIER)
		return;
	assert(io->nr_iov && io->nr_iov <= IOV_MAX);
	assert(!(io->offset % SECTOR_BYTES));
	assert(io->offset < dev->size &&
	       io_bytes(io) <= dev->size - io->offset);
	for (u32 i = 0; i < io->nr_iov; i++) {
		assert(!((uintptr_t)io->iov[i].iov_base % SECTOR_BYTES));
		assert(io->iov[i].iov_len &&
		       !(io->iov[i].iov_len % SECTOR_BYTES));
	}
}

/* Moves bytes @from to @to of the request. */
static void move(struct sim_dev *disk, const struct dev_io *io, size_t from,
		 size_t to, const void *owner)
{
	size_t at = 0;

	for (const struct iovec *iov = io->iov; at < to; at += iov++->iov_len) {
		const size_t start = MAX(at, from);
		const size_t end = MIN(at + iov->iov_len, to);
		u8 *buf = iov->iov_base;

		if (start >= end)
			continue;
		if (io->op == DEV_READ)
			medium_read(medium_of(io->dev), buf + (start - at),
				    end - start, io->offset + start);
		else
			medium_write(medium_of(io->dev), buf + (start - at),
				     end - start, io->offset + start, owner);
	}
}

/* What is left of a write that did not complete: nothing, all, or a part. */
static void land_somehow(struct sim_dev *disk, const struct dev_io *io)
{
	u64 sectors, from;

	if (io->op != DEV_WRITE || rng_one_in(&disk->rng, 3))
		return;
	sectors = io_bytes(io) / SECTOR_BYTES;
	from = rng_one_in(&disk->rng, 4) ? rng_below(&disk->rng, sectors) : 0;
	if (rng_one_in(&disk->rng, 4))
		sectors = rng_range(&disk->rng, from + 1, sectors);
	move(disk, io, from * SECTOR_BYTES, sectors * SECTOR_BYTES, NULL);
}

static void stop_unit(struct unit *unit)
{
	struct sim_dev *disk = unit->disk;
	struct request *request;

	if (unit->stopped)
		return;
	if (!disk->frozen)
		disk->stats.froze_in_job = disk->sim->in_job;
	unit->stopped = disk->frozen = true;
	list_for_each_entry(request, &disk->waiting, link)
		if (request->io->dev == &unit->dev)
			land_somehow(disk, request->io);
}

static void freeze(struct sim_dev *disk)
{
	for (struct unit *unit = &disk->main; unit; unit = unit->next)
		stop_unit(unit);
}

static bool strikes(struct sim_dev *disk, u32 one_in)
{
	const bool struck = rng_one_in(&disk->rng, one_in);

	disk->stats.faults += struck;
	return struck;
}

static bool fails(struct sim_dev *disk, const struct dev_io *io,
		  const struct sim_faults *faults)
{
	const enum dev_op op = io->op;

	if (op == DEV_READ)
		return strikes(disk, faults->fail_read);
	disk->stats.changes++;
	if (disk->fuse &&
	    (!disk->fuse_in_job ||
	     (faults == &disk->blocking && disk->sim->in_job)) &&
	    !--disk->fuse) {
		if (disk->nr_sides && rng_one_in(&disk->rng, 2))
			stop_unit(unit_of(io->dev));
		else
			freeze(disk);
		return true;
	}
	return strikes(disk, op == DEV_WRITE ? faults->fail_write :
					       faults->fail_barrier);
}

static void flip_in_buffer(struct sim_dev *disk, const struct dev_io *io,
			   size_t len)
{
	const struct iovec *iov = io->iov;
	size_t at = rng_below(&disk->rng, len);

	while (at >= iov->iov_len)
		at -= iov++->iov_len;
	((u8 *)iov->iov_base)[at] ^= 1 << rng_below(&disk->rng, CHAR_BIT);
}

static void trace(struct sim_dev *disk, u64 value)
{
	struct rng mixer = { disk->stats.trace ^ value };

	disk->stats.trace = rng_next(&mixer);
}

static int transfer(struct sim_dev *disk, const struct dev_io *io,
		    const struct sim_faults *faults, const void *owner)
{
	size_t len = io_bytes(io);

	trace(disk, io->offset);
	trace(disk, len);
	if (rng_one_in(&disk->rng, faults->shorten))
		len = rng_below(&disk->rng, len / SECTOR_BYTES) * SECTOR_BYTES;
	if (!len)
		return rng_one_in(&disk->rng, 2) ? -EINTR : -EAGAIN;
	move(disk, io, 0, len, owner);
	if (io->op == DEV_READ) {
		disk->stats.bytes_read += len;
		unit_of(io->dev)->counts.bytes_read += len;
	} else {
		unit_of(io->dev)->counts.bytes_written += len;
	}
	if (io->op == DEV_READ && strikes(disk, faults->flip_read))
		flip_in_buffer(disk, io, len);
	return (int)len;
}

static int execute(const struct request *request,
		   const struct sim_faults *faults, const void *owner)
{
	struct sim_dev *disk = request->disk;
	const struct dev_io *io = request->io;

	if (unit_of(io->dev)->stopped)
		return -EIO;
	trace(disk, io->op);
	if (fails(disk, io, faults)) {
		land_somehow(disk, io);
		return -EIO;
	}
	if (io->op != DEV_BARRIER)
		return transfer(disk, io, faults, owner);
	if (rng_one_in(&disk->rng, faults->shorten))
		return -EINTR;
	medium_flush(medium_of(io->dev), request->began);
	unit_of(io->dev)->counts.barriers++;
	return 0;
}

static void complete_request(struct timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);
	struct dev_io *io = request->io;
	struct sim_dev *disk = lock(io->dev);
	const int result = unit_of(io->dev)->stopped ? -EIO : request->result;

	if (io->op == DEV_WRITE && request->result > 0)
		medium_acknowledge(medium_of(io->dev), request);
	unlock(disk);
	disk->sim->pending--;
	free(request);
	dev_io_end(io, result);
}

static void execute_request(struct timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);
	struct sim_dev *disk = lock(request->io->dev);

	list_del(&request->link);
	request->result = execute(request, &disk->submitted, request);
	unlock(disk);
	timer->fire = complete_request;
	sched_timer(&disk->sim->sched, timer, sim_latency(disk->sim));
}

static u64 queueing_time(struct sim *sim, enum dev_op op)
{
	if (op == DEV_READ && sim->read_delay && rng_one_in(&sim->rng, 64))
		return rng_range(&sim->rng, 1, sim->read_delay);
	return sim_latency(sim);
}

static void sim_submit(struct dev *dev, struct dev_io *io)
{
	struct request *request = xzalloc(sizeof(*request));
	struct sim_dev *disk = lock(dev);

	check_request(dev, io);
	request->timer.fire = execute_request;
	request->disk = disk;
	request->io = io;
	request->began = medium_of(dev)->clock;
	list_add_tail(&disk->waiting, &request->link);
	unlock(disk);
	disk->sim->pending++;
	sched_timer(&disk->sim->sched, &request->timer,
		    queueing_time(disk->sim, io->op));
}

static ssize_t sim_transfer(struct dev *dev, enum dev_op op, void *buf,
			    size_t len, u64 offset)
{
	struct iovec iov = { buf, len };
	struct dev_io io = {
		.dev = dev, .op = op, .nr_iov = 1, .iov = &iov, .offset = offset
	};
	struct sim_dev *disk = lock(dev);
	const struct request request = {
		.disk = disk,
		.io = &io,
		.began = medium_of(dev)->clock,
	};
	int result;

	check_request(dev, &io);
	unlock(disk);
	sim_yield(disk->sim);
	lock(dev);
	result = execute(&request, &disk->blocking, NULL);
	unlock(disk);
	return result;
}

static int sim_grow(struct dev *dev, u64 size, struct error *error)
{
	if (sim_dev_frozen(dev))
		return fail(error, -EIO, "%s has stopped", dev->name);
	dev->size = MAX(dev->size, size);
	return 0;
}

static int sim_discard(struct dev *dev, u64 offset, u64 len)
{
	struct sim_dev *disk = unit_of(dev)->disk;
	bool stopped;

	assert(len && !((offset | len) % BLOCK_BYTES));
	assert(offset + len <= dev->size);
	sim_yield(disk->sim);
	lock(dev);
	stopped = unit_of(dev)->stopped;
	if (!stopped) {
		trace(disk, offset);
		medium_discard(medium_of(dev), offset, len);
		disk->stats.bytes_discarded += len;
	}
	unlock(disk);
	return stopped ? -EIO : 0;
}

static int sim_open_beside(struct dev *dev, const char *path, struct dev **out,
			   struct error *error)
{
	struct unit *side = unit_of(dev)->next;

	while (side && strcmp(side->name, path) != 0)
		side = side->next;
	if (!side)
		return fail(error, -ENOENT, "there is no %s", path);
	assert(!side->open);
	side->open = true;
	*out = &side->dev;
	return 0;
}

static void sim_close(struct dev *dev)
{
	struct sim_dev *disk = unit_of(dev)->disk;
	struct unit *side;

	unit_of(dev)->open = false;
	if (dev != &disk->main.dev)
		return;
	while ((side = disk->main.next)) {
		assert(!side->open);
		disk->main.next = side->next;
		medium_free(&side->medium);
		free(side);
	}
	medium_free(&disk->main.medium);
	pthread_mutex_destroy(&disk->lock);
	free(disk);
}

static const struct dev_ops sim_ops = {
	.submit = sim_submit,
	.transfer = sim_transfer,
	.grow = sim_grow,
	.open_beside = sim_open_beside,
	.discard = sim_discard,
	.close = sim_close,
};

static void unit_init(struct unit *unit, struct sim_dev *disk, const char *name,
		      u64 size)
{
	unit->dev.ops = &sim_ops;
	unit->dev.name = name;
	unit->dev.size = size;
	unit->dev.discards = disk->sim->discards;
	unit->disk = disk;
	medium_init(&unit->medium);
}

struct dev *sim_dev_new(struct sim *sim, u64 size)
{
	struct sim_dev *disk = xzalloc(sizeof(*disk));

	disk->sim = sim;
	unit_init(&disk->main, disk, "the simulated device", size);
	disk->rng.state = rng_next(&sim->rng);
	pthread_mutex_init(&disk->lock, NULL);
	list_init(&disk->waiting);
	return &disk->main.dev;
}

struct dev *sim_dev_add_side(struct dev *dev, u64 size)
{
	struct unit *side = xzalloc(sizeof(*side));
	struct sim_dev *disk = lock(dev);

	snprintf(side->name, sizeof(side->name), "/side%u", ++disk->nr_sides);
	unit_init(side, disk, side->name, size);
	side->next = disk->main.next;
	disk->main.next = side;
	unlock(disk);
	return &side->dev;
}

int sim_dev_barriers(struct dev *dev)
{
	int err = 0;

	for (struct unit *unit = unit_of(dev); unit && !err; unit = unit->next)
		err = dev_barrier(&unit->dev);
	return err;
}

void sim_dev_faults(struct dev *dev, const struct sim_faults *submitted,
		    const struct sim_faults *blocking)
{
	static const struct sim_faults none;
	struct sim_dev *disk = lock(dev);

	disk->submitted = *(submitted ?: &none);
	disk->blocking = *(blocking ?: &none);
	unlock(disk);
}

void sim_dev_freeze(struct dev *dev)
{
	struct sim_dev *disk = lock(dev);

	freeze(disk);
	unlock(disk);
}

static void light_fuse(struct dev *dev, u64 count, bool in_job)
{
	struct sim_dev *disk = lock(dev);

	disk->fuse = count;
	disk->fuse_in_job = in_job;
	unlock(disk);
}

void sim_dev_freeze_after(struct dev *dev, u64 count)
{
	light_fuse(dev, count, false);
}

void sim_dev_freeze_in_job(struct dev *dev, u64 count)
{
	light_fuse(dev, count, true);
}

bool sim_dev_frozen(struct dev *dev)
{
	struct sim_dev *disk = lock(dev);
	const bool frozen = disk->frozen;

	unlock(disk);
	return frozen;
}

void sim_dev_restart(struct dev *dev, enum sim_crash crash)
{
	struct sim_dev *disk = lock(dev);

	assert(list_empty(&disk->waiting));
	for (struct unit *unit = &disk->main; unit; unit = unit->next) {
		if (crash == SIM_POWER_CUT &&
		    !(disk->nr_sides && rng_one_in(&disk->rng, 4)))
			medium_cut_power(&unit->medium, &disk->rng);
		unit->stopped = false;
		unit->dev.barrier_error = 0;
	}
	disk->frozen = false;
	disk->fuse = 0;
	unlock(disk);
}

void sim_dev_flip(struct dev *dev, u64 offset, u32 bit)
{
	struct sim_dev *disk = lock(dev);

	medium_flip(medium_of(dev), offset, bit);
	unlock(disk);
}

bool sim_dev_find(struct dev *dev, const void *block, u64 *offset)
{
	struct sim_dev *disk = lock(dev);
	const bool found = medium_find(medium_of(dev), block, offset);

	unlock(disk);
	return found;
}

struct sim_dev_stats sim_dev_stats(struct dev *dev)
{
	struct sim_dev *disk = lock(dev);
	const struct sim_dev_stats stats = disk->stats;

	unlock(disk);
	return stats;
}

struct sim_dev_counts *sim_dev_counts(struct dev *dev)
{
	return &unit_of(dev)->counts;
}
