/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Many reads at once from a thread that has no loop, through a ring of its own.
 */
#ifndef DEVICE_GATHER_H
#define DEVICE_GATHER_H

#include "device/dev.h"

/* As dev_ops.gather(). Does nothing if the thread cannot have a ring. */
void gather_reads(int fd, struct dev_read *reads, size_t count);

#endif
