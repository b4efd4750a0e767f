/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Advisory locks, with which scripts agree on who uses an image. They are
 * durable, stop no I/O, and follow the rules of image/catalog.h.
 */
#ifndef IMAGE_ADVISORY_H
#define IMAGE_ADVISORY_H

#include "image/catalog.h"

#define IMAGE_MAX_LOCKS 256

struct advisory_lock {
	const char *id;
	u64 locker; /* with @id, it names the lock */
	u64 pid; /* of the command that took it */
	const char *tag; /* of a shared lock; NULL for an exclusive one */
};

/* Gives -EBUSY unless all other locks are shared with the same tag. */
void advisory_add(struct catalog *catalog, const char *spec,
		  const struct advisory_lock *lock, struct error *error,
		  store_done_fn *done, void *arg);
void advisory_remove(struct catalog *catalog, const char *spec, const char *id,
		     u64 locker, struct error *error, store_done_fn *done,
		     void *arg);

/* Visits the locks of @info's image. */
void advisory_for_each(const struct image_info *info,
		       void (*visit)(void *arg,
				     const struct advisory_lock *lock),
		       void *arg);

#endif
