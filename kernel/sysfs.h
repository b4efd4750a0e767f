/* SPDX-License-Identifier: GPL-2.0 */
/* The attributes in /sys/block/urbdN/urbd, which anyone may read. */
#ifndef URBD_SYSFS_H
#define URBD_SYSFS_H

#include <linux/sysfs.h>

extern const struct attribute_group *urbd_sysfs_groups[];

#endif
