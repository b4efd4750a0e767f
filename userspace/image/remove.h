/* SPDX-License-Identifier: GPL-2.0 */
/* What leads up to a removal. Only the I/O thread may call. */
#ifndef IMAGE_REMOVE_H
#define IMAGE_REMOVE_H

#include "image/change.h"

/* What would refuse change_remove_image() now. @change need not be begun. */
int change_check_removable(const struct change *change);
/* What would refuse image_remove(), but for the image's clones. */
int change_check_unneeded(const struct change *change);

/* Removes @image if it waits in the trash for clones, and has none left. */
void trash_review(struct image *image);

#endif
