/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What `rm` does: it removes an image, or if the options say so, moves it to
 * the trash. These follow the rules of image/catalog.h.
 */
#ifndef IMAGE_RETIRE_H
#define IMAGE_RETIRE_H

#include "image/catalog.h"

struct retirement {
	bool to_trash;
	u64 kept_seconds; /* in the trash, with @to_trash */
	/* One that only its clones need waits there, and goes with the last. */
	bool parent_to_trash;
};

/* What the options of its pool say. All is 0 if there is no such image. */
struct retirement retirement_of(struct catalog *catalog, const char *spec);

/* @now is in seconds since 1970. */
void image_retire(struct catalog *catalog, const char *spec,
		  struct retirement how, u64 now, struct error *error,
		  store_done_fn *done, void *arg);

#endif
