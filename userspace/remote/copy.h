/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Copying what changed between two snapshots from one remote to another. With
 * image/local_remote.h either may be a local image. Only the I/O thread may
 * call, and done() never runs from within remote_copy().
 */
#ifndef REMOTE_COPY_H
#define REMOTE_COPY_H

#include "remote/remote.h"

/* The caller fills it, and keeps it and what it points to until done(). */
struct remote_copy {
	struct remote *from; /* open at a snapshot */
	/*
	 * Open. It reads as the snapshot @since of @from does, or with NULL as
	 * zeros, but for what earlier tries of this very copy have written.
	 */
	struct remote *to;
	const char *since;

	/*
	 * Where to begin. After success @to has the size of @from, and durably
	 * reads the same up to here; the copy is whole when that is its size.
	 */
	u64 offset;
	u64 budget; /* it ends early after about so many bytes; 0 for never */
	u64 bytes; /* grows by the data that was read */

	/*
	 * Optional, and asked often. False ends the copy early, with success.
	 */
	bool (*proceed)(struct remote_copy *copy, u64 position);
	void (*done)(struct remote_copy *copy, int err);
	struct error *error;
};

void remote_copy(struct remote_copy *copy);

#endif
