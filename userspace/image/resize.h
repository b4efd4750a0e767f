/* SPDX-License-Identifier: GPL-2.0 */
/* Resizing that nobody waits for. Only the I/O thread may call. */
#ifndef IMAGE_RESIZE_H
#define IMAGE_RESIZE_H

#include "image/image.h"

/*
 * As image_resize(), but it may have that @size by its turn, and then only
 * finishes a shrink. A failure is logged.
 */
void image_match_size(struct image *image, u64 size);

#endif
