/* SPDX-License-Identifier: GPL-2.0 */
/* A file, block device or pipe that a command reads from start to end. */
#ifndef CLI_INFILE_H
#define CLI_INFILE_H

#include <sys/stat.h>

#include "stream/format.h"

struct infile {
	struct stream_source source;
	bool sized; /* not a pipe */
	u64 size; /* if sized */
	u64 position;

	/* Private. */
	int fd;
	u64 base; /* where in the file the input starts */
	struct stat opened;
	u8 *buffer;
	struct slice buffered;
};

/* "-" is the standard input. @path must last. */
int infile_open(struct infile *in, const char *path, struct error *error);
void infile_close(struct infile *in);

/* Lends the first bytes, before any read. */
int infile_peek(struct infile *in, struct slice *start, struct error *error);

/*
 * Moves past any hole of a sized input, and tells where the data that follows
 * ends. Both places are multiples of BLOCK_BYTES, or the size.
 */
int infile_skip_hole(struct infile *in, u64 *data_end, struct error *error);

/* Fails if a file has been written since it was opened. */
int infile_check_unchanged(const struct infile *in, struct error *error);

#endif
