/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An image that is being filled from a source, in chunks. Only the I/O thread
 * may call.
 *
 * A chunk is read from the source until a note says that it is filled, and that
 * note is saved only after the chunk's data is flushed. A write waits until its
 * chunks are filled, so the filling never lands on top of one.
 */
#ifndef MIGRATION_FILL_H
#define MIGRATION_FILL_H

#include "image/private.h"
#include "remote/tether.h"

/* No request of the filler's crosses an object this large. */
#define FILL_MIN_ORDER 20
#define FILL_MAX_SIZE (256 * 1024 * GiB)

struct filler;

/* Becomes the detour of @image, whose notes it reads. Takes over @tether. */
struct filler *filler_new(struct image *image, struct tether *tether);
/* Nothing may be filling all. @image is NULL if it has been removed. */
void filler_end(struct filler *filler, struct image *image);

/* The caller fills it, and keeps it until done(). */
struct fill_all {
	/* Asked often. An error ends the work with that error. */
	int (*proceed)(void *arg, u32 percent);
	store_done_fn *done; /* may run at once */
	void *arg;
	struct error *error;
};

void filler_fill_all(struct filler *filler, const struct fill_all *all);

/* Whether any write or discard may have reached the image. */
bool filler_written(const struct filler *filler);
const char *filler_trouble(const struct filler *filler);

#endif
