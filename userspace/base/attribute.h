/* SPDX-License-Identifier: GPL-2.0 */
/* The small files of /sys and /proc. Any thread may call. */
#ifndef BASE_ATTRIBUTE_H
#define BASE_ATTRIBUTE_H

#include <fcntl.h>

#include "base/base.h"

/*
 * Reads what fits of the file at @path, which is as for openat(), without a
 * last newline. Gives 0, or a negative errno and an empty @text.
 */
int attribute_read(int dir, const char *path, char *text, size_t size);

#endif
