/* SPDX-License-Identifier: GPL-2.0 */
/* Finding out why a disk is busy. */
#ifndef CLI_DEVICE_USERS_H
#define CLI_DEVICE_USERS_H

#include <sys/types.h>

#include "base/report.h"

/* Whether @path is the node of the disk @name or of one of its partitions. */
bool is_node_of(const char *path, const char *name);

/* Whether @dev is one of those, or is stacked on one, as by LVM or LUKS. */
bool rests_on(dev_t dev, const char *name);

/*
 * These look at the disk @name (such as "urbd0") and its partitions. They give
 * a phrase to free(), such as "mounted on /mnt", or NULL if they find nothing.
 */

/* A mount in any namespace, swap, or a device that is stacked on it. */
char *disk_claimant(const char *name);
/* A process that has it open, which may be udev for a moment. */
char *disk_opener(const char *name);

#endif
