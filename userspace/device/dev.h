/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device under a store. Offsets, lengths and buffers are multiples of
 * BLOCK_BYTES. This layer continues short transfers and makes a failed barrier
 * stick, so that back ends (a file, the simulator) only move bytes.
 */
#ifndef DEVICE_DEV_H
#define DEVICE_DEV_H

#include <stdatomic.h>
#include <sys/uio.h>

#include "base/loop.h"

enum dev_op {
	DEV_READ,
	DEV_WRITE,
	/* Makes durable each write that finished before it began. */
	DEV_BARRIER,
};

/* How soon what is written to a device will be replaced. */
enum dev_lifetime {
	DEV_LIFE_UNKNOWN,
	DEV_LIFE_SHORT, /* logs */
	DEV_LIFE_MEDIUM, /* RocksDB's tables */
	DEV_LIFE_LONG, /* images' data */
};

struct dev_io {
	enum dev_op op;
	u32 nr_iov; /* at most IOV_MAX */
	struct iovec *iov; /* consumed: the entries may be changed */
	u64 offset;
	/* A barrier that will be quick, with nothing else to do meanwhile. */
	bool may_block;
	/* Called with 0 or a negative errno, never from within dev_submit(). */
	void (*done)(struct dev_io *io, int err);

	/* Private to the device. */
	struct dev *dev;
	u64 submitted;
	struct queue *queue;
	struct list link;
	struct loop_op ring;
	struct task blocking;
	struct job job;
	int result;
};

#define DEV_READS_MAX 32

/* One of several blocking reads. */
struct dev_read {
	void *buf;
	size_t len;
	u64 offset;
	int result;
};

struct dev_ops {
	/* Starts @io, and later calls dev_io_end(). On the I/O thread. */
	void (*submit)(struct dev *dev, struct dev_io *io);
	/* One blocking transfer; gives bytes moved or -errno. Any thread. */
	ssize_t (*transfer)(struct dev *dev, enum dev_op op, void *buf,
			    size_t len, u64 offset);
	/* Tries reads side by side, and sets the bytes moved. May be NULL. */
	void (*gather)(struct dev *dev, struct dev_read *reads, size_t count);
	/*
	 * Makes at least @size bytes usable, durably, and updates dev->size;
	 * with 0, takes what there is now. Blocks. Any thread.
	 */
	int (*grow)(struct dev *dev, u64 size, struct error *error);
	/*
	 * Opens and locks another device of the same store, at @path, to be
	 * used in the same way and on the same thread. Blocks.
	 */
	int (*open_beside)(struct dev *dev, const char *path, struct dev **out,
			   struct error *error);
	/*
	 * Lets the device forget a range, which may then read as anything.
	 * Needed only with dev->discards. Blocks. Any thread.
	 */
	int (*discard)(struct dev *dev, u64 offset, u64 len);
	/* May be NULL. */
	void (*expect)(struct dev *dev, enum dev_lifetime lifetime);
	void (*close)(struct dev *dev);
};

struct dev {
	const struct dev_ops *ops;
	const char *name; /* for messages */
	bool discards; /* it wants to be told of freed space */
	bool sparse; /* grow() leaves a file's new part unallocated */
	_Atomic u64 size;
	/* Once a barrier has failed, so do all later ones. */
	_Atomic int barrier_error;
};

/* On the I/O thread. The caller owns @io and keeps it until done(). */
void dev_submit(struct dev *dev, struct dev_io *io);
/* For back ends: @result is the bytes moved or a negative errno. */
void dev_io_end(struct dev_io *io, int result);

/* These block, on any thread, and return 0 or a negative errno. */
int dev_read(struct dev *dev, void *buf, size_t len, u64 offset);
int dev_write(struct dev *dev, const void *buf, size_t len, u64 offset);
int dev_barrier(struct dev *dev);
/*
 * As dev_read() for each, with up to DEV_READS_MAX at once. Sets each result.
 */
void dev_read_many(struct dev *dev, struct dev_read *reads, size_t count);

#endif
