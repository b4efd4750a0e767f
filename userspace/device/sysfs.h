/* SPDX-License-Identifier: GPL-2.0 */
/* What sysfs says of disks. What it does not say counts as 0. */
#ifndef DEVICE_SYSFS_H
#define DEVICE_SYSFS_H

#include "base/base.h"

/*
 * From the queue of the disk that @fd is, is a partition of, or is a file on.
 */
u64 sysfs_queue_number(int fd, const char *name);

#endif
