/* SPDX-License-Identifier: GPL-2.0 */
/* Joins two diffs in one pass over each, with memory of a fixed size. */
#ifndef STREAM_MERGE_H
#define STREAM_MERGE_H

#include "stream/format.h"

/*
 * Writes a diff of version 1 that does what @first and then @second do. Gives
 * -EINVAL if @second does not start where @first ends, and -EOPNOTSUPP if the
 * extents of either are not in ascending order.
 */
int merge_diffs(struct stream_source *first, struct stream_source *second,
		struct stream_sink *sink, struct error *error);

#endif
