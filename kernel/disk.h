/* SPDX-License-Identifier: GPL-2.0 */
/* A device's gendisk. These may wait for I/O, so only work items call them. */
#ifndef URBD_DISK_H
#define URBD_DISK_H

#include "device.h"

int urbd_disk_add(struct urbd_device *dev);

/* These do nothing if there is no disk. */
void urbd_disk_resize(struct urbd_device *dev);
void urbd_disk_announce(struct urbd_device *dev); /* with its partitions */
void urbd_disk_remove(struct urbd_device *dev);

#endif
