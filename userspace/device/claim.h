/* SPDX-License-Identifier: GPL-2.0 */
/* Becoming the only user of a file or block device. */
#ifndef DEVICE_CLAIM_H
#define DEVICE_CLAIM_H

#include "base/report.h"

/*
 * Gives a locked descriptor for direct I/O, or a negative errno: -EBUSY if
 * @path is in use. Blocks while a dead holder's last writes land. For an
 * NVMe namespace's generic node, the descriptor is of its block device.
 */
int claim_path(const char *path, struct error *error);

#endif
