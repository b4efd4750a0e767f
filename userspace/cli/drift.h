/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A diff gives its source's contents only on top of its start snapshot, or of
 * nothing if it has none. This finds where the target's head has drifted from
 * that start and the diff does not overwrite it.
 */
#ifndef CLI_DRIFT_H
#define CLI_DRIFT_H

#include "stream/format.h"

struct range {
	u64 start, end;
};

/* Starts zeroed but for the first part. Nobody may write the image. */
struct drift {
	const char *image; /* a spec */
	const struct diff_header *diff;
	const char *image_id; /* needed only by drift_start() */
	u64 start_id;
	u64 head_size;
	u64 start_size;
	struct error *error;

	/* Private. What the diff overwrites is noted only if it can matter. */
	char *start_spec; /* NULL if the diff starts from nothing */
	bool suspect;
	struct range *covered;
	size_t nr_covered, room;
};

int drift_start(struct drift *drift);
/* For each extent of the diff. */
void drift_cover(struct drift *drift, const struct stream_extent *extent);
/* With 0 for @err, gives -EINVAL if the result would be wrong. */
int drift_end(struct drift *drift, int err);

#endif
