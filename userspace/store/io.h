/* SPDX-License-Identifier: GPL-2.0 */
/* An object request, as it travels from a front end down to the store. */
#ifndef STORE_IO_H
#define STORE_IO_H

#include <stdatomic.h>

#include "base/checksum.h"
#include "base/sched.h"

enum io_op {
	IO_READ,
	IO_WRITE,
	/* Discard and write-zeroes: exactly the range reads as zeros after. */
	IO_ZERO,
	/* Makes durable every write to the store that has completed. */
	IO_FLUSH,
	/* Tells whether the range starts with data or a hole, and how much. */
	IO_EXTENT,
};

/* What a request waits for. */
enum io_stage {
	STAGE_QOS,
	STAGE_PAUSE,
	STAGE_LOCK,
	STAGE_STORE,
	STAGE_REMOTE,
	STAGE_OVERLAP,
	STAGE_INDEX,
	STAGE_ROOM,
	STAGE_DEVICE,
	STAGE_BARRIER,
};

/* The longest read or write. Front ends split longer ones. */
#define IO_MAX_BYTES (1 * MiB)

struct io {
	enum io_op op;
	bool fua; /* a write or zero that is durable when it completes */
	u8 csum_type; /* for the blocks that a write or zero stores */
	u64 object;
	u32 offset;
	/*
	 * Not 0, but for a flush. Reads and writes stay within the object; zero
	 * and extent may run on through any number of following ones.
	 */
	u64 length;
	/*
	 * Must not change during a write. Data is not copied if the address,
	 * offset and length are multiples of BLOCK_BYTES.
	 */
	void *buf;
	/*
	 * NULL, or one for each block if data is not copied. A read fills them,
	 * so that a write of the same bytes need not hash them again. Those of
	 * zeros mean nothing.
	 */
	struct block_sum *sums;
	/*
	 * NULL, or where to keep its stage. The parts of a request share one.
	 */
	_Atomic u8 *stage;
	/* Called with 0 or a negative errno, never from within the submit. */
	void (*done)(struct io *io, int err);

	/* The result of IO_EXTENT. The next run may be of the same kind. */
	struct {
		u64 length; /* from 1 to the length asked for */
		bool hole;
	} run;
};

static inline void io_enter(const struct io *io, enum io_stage stage)
{
	if (io->stage)
		atomic_store_explicit(io->stage, stage, memory_order_relaxed);
}

#endif
