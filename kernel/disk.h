/* SPDX-License-Identifier: GPL-2.0 */
/* A device's gendisk. These may wait for I/O, so only work items call them. */
#ifndef URBD_DISK_H
#define URBD_DISK_H

#include "device.h"

/* Partitions beyond a disk's own minors get numbers from the block layer. */
#define URBD_MINORS 16
#define URBD_MAX_INDEX (MINORMASK / URBD_MINORS)

int urbd_disk_add(struct urbd_device *dev);

/* These do nothing if there is no disk. */
void urbd_disk_resize(struct urbd_device *dev);
void urbd_disk_remove(struct urbd_device *dev);

#endif
