/* SPDX-License-Identifier: GPL-2.0 */
/* A new file, block device or pipe that a command writes from start to end. */
#ifndef CLI_OUTFILE_H
#define CLI_OUTFILE_H

#include "stream/format.h"

enum outfile_kind {
	OUTFILE_PIPE, /* or anything else that takes every byte in order */
	OUTFILE_FILE, /* with nothing beyond the position */
	OUTFILE_DEVICE,
};

struct outfile {
	struct stream_sink sink;
	u64 position;

	/* Private. */
	const char *name;
	enum outfile_kind kind;
	bool is_new;
	int fd;
	int direct_fd; /* the same file for direct I/O, or -1 */
	int claim_fd; /* keeps others from mounting a device, or -1 */
	u64 base; /* where in the file the output starts */
	u64 room; /* of a device */
	u8 *buffer; /* what comes just before the position */
	size_t buffered;
};

/*
 * "-" is the standard output. Refuses a file that exists, and a device that is
 * in use or holds something. @path must last.
 */
int outfile_open(struct outfile *out, const char *path, struct error *error);

/* Fails at once if a device is too small for @size bytes. */
int outfile_expect(struct outfile *out, u64 size, struct error *error);

/* Adds zeros up to @position, as a hole if possible. */
int outfile_skip_to(struct outfile *out, u64 position, struct error *error);

/*
 * With 0 for @err, makes the output durable and names a new file. Otherwise
 * such a file vanishes. Gives the first error.
 */
int outfile_close(struct outfile *out, int err, struct error *error);

#endif
