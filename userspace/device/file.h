/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A file or block device, through O_DIRECT. All I/O uses the one open file
 * description that holds the lock, so a killed process keeps the lock until its
 * last write has landed. Opening waits for such a holder and refuses a live
 * one. An NVMe namespace's generic node stands for its block device, but that
 * dev_submit() passes reads and writes straight to it.
 */
#ifndef DEVICE_FILE_H
#define DEVICE_FILE_H

#include "device/dev.h"

/* Without a @loop, only the blocking calls work. Release with ops->close(). */
int dev_file_open(const char *path, struct loop *loop, struct dev **out,
		  struct error *error);

enum {
	CREATE_FORCE = 1, /* erase what it holds */
	CREATE_SPARSE = 2, /* see dev->sparse */
};

/*
 * Opens @path for a new store of @size bytes (0: all of what exists), creating
 * and allocating a file if need be. Refuses what is in use or holds data.
 * Sets @created if it made the file.
 */
int dev_file_create(const char *path, u64 size, u32 flags, bool *created,
		    struct dev **out, struct error *error);

#endif
