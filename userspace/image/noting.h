/* SPDX-License-Identifier: GPL-2.0 */
/* A change that sets or removes one note, under the rules of image/change.h. */
#ifndef IMAGE_NOTING_H
#define IMAGE_NOTING_H

#include "image/change.h"

struct noting {
	struct change change;
	struct shelf shelf; /* an image's needs no owner */
	const char *value; /* NULL removes it */
	char key[];
};

/* As change_new(). It copies the texts. */
struct noting *noting_new(void (*start)(struct change *change),
			  struct shelf shelf, const char *key,
			  const char *value, struct error *error,
			  store_done_fn *done, void *arg);
/* From start(): checks and commits it, or finishes the change. */
void noting_commit(struct noting *noting,
		   void (*committed)(struct change *change, int err));

#endif
