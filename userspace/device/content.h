/* SPDX-License-Identifier: GPL-2.0 */
/* What a file or disk holds before it becomes a store. @fd is that of @dev. */
#ifndef DEVICE_CONTENT_H
#define DEVICE_CONTENT_H

#include "device/dev.h"

/* Gives -EEXIST for a store, any signature, or a file that is not all zeros. */
int content_refuse(struct dev *dev, int fd, struct error *error);

/* Durably erases all signatures, so that no tool acts on a stale one. */
int content_erase(struct dev *dev, int fd, struct error *error);

#endif
