/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An NVMe namespace's generic node, /dev/ngXnY, which takes commands past the
 * block layer. It has no lock or size of its own: those are its block device's.
 */
#ifndef DEVICE_NVME_H
#define DEVICE_NVME_H

#include <limits.h>

#include "device/dev.h"

struct nvme;

bool nvme_is_generic(const char *path);

/* Finds the node of the same namespace's block device. */
int nvme_block_node(const char *path, char node[PATH_MAX], struct error *error);

/*
 * @block_fd is of that node. Refuses a format that plain commands do not fit.
 */
int nvme_open(const char *path, int block_fd, struct nvme **out,
	      struct error *error);
/* Takes NULL too. */
void nvme_close(struct nvme *nvme);

/*
 * Fills a 128-byte @sqe with a command for as much of @io as one can move, and
 * gives how many bytes that is.
 */
int nvme_prepare(const struct nvme *nvme, struct io_uring_sqe *sqe,
		 const struct dev_io *io);

#endif
