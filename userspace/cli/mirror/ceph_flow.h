/* SPDX-License-Identifier: GPL-2.0 */
/* An image's data to and from Ceph, with many requests in flight. It blocks. */
#ifndef CLI_MIRROR_CEPH_FLOW_H
#define CLI_MIRROR_CEPH_FLOW_H

#include "cli/mirror/mark.h"
#include "cli/pump.h"

/* Hands @taker, in order, where the snapshot @to differs from @from or NULL. */
int ceph_send(struct marked *image, const char *from, const char *to,
	      struct taker *taker);

/* Writes the head. What it is given must not overlap. @blank skips zeros. */
struct taker *ceph_writer_new(struct marked *image, bool blank);
/* Waits for all of it, frees the writer, and gives the first error. */
int ceph_writer_end(struct taker *writer);

#endif
