/* SPDX-License-Identifier: GPL-2.0 */
/* Asking ahead of a removal. Only the I/O thread may call. */
#ifndef IMAGE_REMOVE_H
#define IMAGE_REMOVE_H

#include "image/change.h"

/* What would refuse change_remove_image() now. @change need not be begun. */
int change_check_removable(const struct change *change);

#endif
