/* SPDX-License-Identifier: GPL-2.0 */
/* A local image behind the interface of remote/remote.h. */
#ifndef IMAGE_LOCAL_REMOTE_H
#define IMAGE_LOCAL_REMOTE_H

#include "image/catalog.h"
#include "remote/remote.h"

/*
 * As remote_new(), with a spec for the address. It cannot be created or
 * removed, and no read or write may cross a multiple of IO_MAX_BYTES.
 */
struct remote *local_remote_new(struct catalog *catalog,
				const struct remote_options *options);

#endif
