/* SPDX-License-Identifier: GPL-2.0 */
/* Writes streams, piece by piece. */
#ifndef STREAM_WRITER_H
#define STREAM_WRITER_H

#include "stream/format.h"

struct writer {
	struct stream_sink *sink;
	struct error *error;
	/* For write_image(): a key, its value and so on until NULL; or NULL. */
	const char *const *metadata;
	bool version2; /* write_image() sets it */
};

/* Starts an image. header->diffs diffs must follow. */
int write_image(struct writer *writer, const struct image_header *header);

int write_diff(struct writer *writer, const struct diff_header *header);
/* With NULL for @data, the extent is zeros. */
int write_extent(struct writer *writer, u64 offset, u64 length,
		 const void *data);
int write_diff_end(struct writer *writer);

#endif
