/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A hold opens a ceph: spec, which takes time, and keeps the image at hand
 * under a local spec, which image_open() takes at once. Only the I/O thread may
 * call.
 */
#ifndef IMAGE_HOLD_H
#define IMAGE_HOLD_H

#include "image/catalog.h"

struct hold;

/* @connection is as in struct remote_options. */
struct hold *hold_new(struct catalog *catalog, const char *spec,
		      const char *connection, store_done_fn *done, void *arg);
/* At any time; @done is then not called. @hold may be NULL. */
void hold_free(struct hold *hold);

/* Gives what @done got, and its reason, or -EINPROGRESS before that. */
int hold_outcome(const struct hold *hold, struct error *error);

/* These are for one that has succeeded. */
const char *hold_spec(const struct hold *hold);
const struct image_info *hold_info(const struct hold *hold);

#endif
