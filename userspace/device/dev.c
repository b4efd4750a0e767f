// SPDX-License-Identifier: GPL-2.0
#include "base/clock.h"
#include "base/counter.h"
#include "device/dev.h"

static bool interrupted(ssize_t result)
{
	return result == -EINTR || result == -EAGAIN;
}

/*
 * A device that fails a barrier may have dropped its cache, and the next
 * barrier would then succeed for writes that are gone.
 */
static int barrier_ended(struct dev *dev, int result)
{
	int none = 0;

	count_up(COUNT_device_errors, result < 0);
	if (result < 0)
		atomic_compare_exchange_strong(&dev->barrier_error, &none,
					       result);
	return dev->barrier_error;
}

/* Moving nothing means that the device ends early, and would never finish. */
static int transfer_ended(enum dev_op op, ssize_t result)
{
	if (result <= 0) {
		count_up(COUNT_device_errors, 1);
		return result ? (int)result : -EIO;
	}
	count_up(op == DEV_READ ? COUNT_device_read_bytes :
				  COUNT_device_write_bytes,
		 result);
	return 0;
}

static void advance(struct dev_io *io, size_t bytes)
{
	io->offset += bytes;
	while (io->nr_iov && bytes >= io->iov->iov_len) {
		bytes -= io->iov->iov_len;
		io->iov++;
		io->nr_iov--;
	}
	if (io->nr_iov) {
		io->iov->iov_base = (u8 *)io->iov->iov_base + bytes;
		io->iov->iov_len -= bytes;
	}
}

void dev_submit(struct dev *dev, struct dev_io *io)
{
	io->dev = dev;
	io->submitted = clock_now();
	dev->ops->submit(dev, io);
}

static void complete(struct dev_io *io, int err)
{
	static const enum latency latencies[] = {
		[DEV_READ] = TIME_device_read,
		[DEV_WRITE] = TIME_device_write,
		[DEV_BARRIER] = TIME_device_barrier,
	};

	count_time(latencies[io->op], clock_now() - io->submitted);
	io->done(io, err);
}

void dev_io_end(struct dev_io *io, int result)
{
	struct dev *dev = io->dev;
	int err;

	if (interrupted(result)) {
		dev->ops->submit(dev, io);
		return;
	}
	if (io->op == DEV_BARRIER) {
		complete(io, barrier_ended(dev, result));
		return;
	}
	err = transfer_ended(io->op, result);
	if (!err)
		advance(io, result);
	if (err || !io->nr_iov)
		complete(io, err);
	else
		dev->ops->submit(dev, io);
}

static ssize_t transfer_some(struct dev *dev, enum dev_op op, void *buf,
			     size_t len, u64 offset)
{
	ssize_t result;

	do
		result = dev->ops->transfer(dev, op, buf, len, offset);
	while (interrupted(result));
	return result;
}

static int transfer_all(struct dev *dev, enum dev_op op, u8 *buf, size_t len,
			u64 offset)
{
	for (size_t at = 0; at < len;) {
		const ssize_t moved =
			transfer_some(dev, op, buf + at, len - at, offset + at);
		const int err = transfer_ended(op, moved);

		if (err)
			return err;
		at += moved;
	}
	return 0;
}

int dev_read(struct dev *dev, void *buf, size_t len, u64 offset)
{
	return transfer_all(dev, DEV_READ, buf, len, offset);
}

void dev_read_many(struct dev *dev, struct dev_read *reads, size_t count)
{
	assert(count <= DEV_READS_MAX);
	for (size_t i = 0; i < count; i++)
		reads[i].result = 0;
	if (count > 1 && dev->ops->gather)
		dev->ops->gather(dev, reads, count);
	for (struct dev_read *read = reads; read < reads + count; read++)
		read->result = read->result == (int)read->len ?
				       transfer_ended(DEV_READ, read->result) :
				       dev_read(dev, read->buf, read->len,
						read->offset);
}

int dev_write(struct dev *dev, const void *buf, size_t len, u64 offset)
{
	return transfer_all(dev, DEV_WRITE, (u8 *)buf, len, offset);
}

int dev_barrier(struct dev *dev)
{
	return barrier_ended(dev,
			     (int)transfer_some(dev, DEV_BARRIER, NULL, 0, 0));
}
