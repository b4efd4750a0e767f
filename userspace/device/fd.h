/* SPDX-License-Identifier: GPL-2.0 */
/* The back end for a descriptor that claim_path() gave. */
#ifndef DEVICE_FD_H
#define DEVICE_FD_H

#include "device/dev.h"

/* The device owns @fd from now on. @loop may be NULL, as in file.h. */
struct dev *dev_from_fd(int fd, const char *name, struct loop *loop);

#endif
