/* SPDX-License-Identifier: GPL-2.0 */
/* The back end for a descriptor that claim_path() gave. */
#ifndef DEVICE_FD_H
#define DEVICE_FD_H

#include "device/dev.h"

/* The descriptor of a device from dev_file_open(), which keeps it. */
int dev_fd(struct dev *dev);

#endif
