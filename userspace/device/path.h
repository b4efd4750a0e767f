/* SPDX-License-Identifier: GPL-2.0 */
/* The names of files and devices that a store records. Any thread may call. */
#ifndef DEVICE_PATH_H
#define DEVICE_PATH_H

#include "base/base.h"

/* @a may be NULL. */
bool same_file(const char *a, const char *b);

/*
 * A name to free() that leads to the same place from any folder, and after a
 * reboot if there is such a one of under @limit bytes.
 */
char *lasting_path(const char *path, size_t limit);

#endif
