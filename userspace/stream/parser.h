/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads and checks streams. It does no I/O of its own, and its memory does not
 * depend on the input. A wrong banner gives -EINVAL, and any other damage
 * -EBADMSG; after an error, call nothing more.
 */
#ifndef STREAM_PARSER_H
#define STREAM_PARSER_H

#include "stream/format.h"

/* For one key and its value together. */
#define STREAM_METADATA_MAX (16 * MiB)

/* Starts zeroed but for the first two. */
struct parser {
	struct stream_source *source;
	struct error *error;
	struct diff_header diff; /* the current one */

	/* Private. */
	u64 position;
	u64 record_start;
	u64 record_length; /* as version 2 states it */
	u64 data_left;
	u64 diffs_left; /* of an image, with the current one */
	bool version2;
	bool tag_waits;
	u8 tag;
};

/* If @start is that of a stream, says what it is and how to import it. */
const char *stream_recognise(struct slice start);

/*
 * Starts an image, whose header->diffs diffs follow. What it does not state
 * stays as it is in @header. Each key and value is lent to @metadata.
 */
int parse_image(struct parser *parser, struct image_header *header,
		void (*metadata)(void *arg, struct slice key,
				 struct slice value),
		void *arg);

/* Starts a diff, alone or of an image, and fills parser->diff. */
int parse_diff(struct parser *parser);

/*
 * Gives 1 and the next extent, or 0 at the diff's end. An extent is not empty
 * and lies within the size. They may come in any order, and later ones win.
 */
int parse_extent(struct parser *parser, struct stream_extent *extent);

/* Reads on in an extent's data. All of it must be read before the next. */
int parse_data(struct parser *parser, void *buf, size_t len);

/* Checks that nothing follows the last diff. */
int parse_end(struct parser *parser);

#endif
