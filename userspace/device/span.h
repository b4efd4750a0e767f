/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Many short reads that lie close together go to the device as one, with the
 * gaps between them, and are then copied out. Only the I/O thread may call.
 */
#ifndef DEVICE_SPAN_H
#define DEVICE_SPAN_H

#include "device/dev.h"

#define SPANS 8

/* A read into one buffer. The caller fills @io, which names @iov. */
struct span_part {
	struct dev_io io;
	struct iovec iov;

	/* Private. */
	struct span_part *next;
	struct list link; /* the first of a span that waits for memory */
};

struct span {
	struct dev_io io;
	struct iovec iov;
	struct spans *spans;
	struct span_part *parts; /* NULL while it is idle */
};

struct spans {
	struct dev *dev;
	u8 *memory; /* taken when it is first needed */
	struct span slots[SPANS];
	struct list waiting;
};

void spans_init(struct spans *spans, struct dev *dev);
/* Nothing may be in flight. */
void spans_destroy(struct spans *spans);

/* As dev_submit() for each of @parts, which do not overlap. It sorts them. */
void spans_submit(struct spans *spans, struct span_part **parts, u32 count);

#endif
