// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/slice.h"
#include "cli/fd.h"
#include "cli/infile.h"

/* For short reads; longer ones bypass it. */
#define INFILE_BUFFER (64 * KiB)

static int unreadable(const struct infile *in, struct error *error)
{
	const int err = errno;

	return fail(error, -err, "cannot read %s: %s", in->source.name,
		    strerror(err));
}

/* Reads at least @wanted bytes unless the input ends, and at most @room. */
static s64 receive(struct infile *in, u8 *buf, size_t wanted, size_t room,
		   struct error *error)
{
	size_t got = 0;

	while (got < wanted) {
		const ssize_t len = read(in->fd, buf + got, room - got);

		if (!len)
			break;
		if (len < 0 && !fd_retry(in->fd, POLLIN))
			return unreadable(in, error);
		got += MAX(len, 0);
	}
	return (s64)got;
}

static int refill(struct infile *in, size_t wanted, struct error *error)
{
	const s64 got = receive(in, in->buffer, wanted, INFILE_BUFFER, error);

	in->buffered = (struct slice){ in->buffer, MAX(got, 0) };
	return (int)MIN(got, 0);
}

static size_t take_buffered(struct infile *in, u8 *buf, size_t len)
{
	len = MIN(len, in->buffered.len);
	slice_take(&in->buffered, buf, len);
	return len;
}

static s64 infile_read(struct stream_source *source, void *buf, size_t len,
		       struct error *error)
{
	struct infile *in = container_of(source, struct infile, source);
	const size_t had = take_buffered(in, buf, len);
	u8 *rest = (u8 *)buf + had;
	s64 got = 0;

	len -= had;
	if (len >= INFILE_BUFFER)
		got = receive(in, rest, len, len, error);
	else if (len)
		got = refill(in, len, error) ?:
					       (s64)take_buffered(in, rest, len);
	if (got < 0)
		return got;
	in->position += had + got;
	return (s64)had + got;
}

static int measure(struct infile *in, struct error *error)
{
	off_t start, end;

	if (fstat(in->fd, &in->opened))
		return unreadable(in, error);
	if (S_ISDIR(in->opened.st_mode))
		return fail(error, -EISDIR, "%s is a directory",
			    in->source.name);
	/* Files that the kernel makes up claim to be empty. */
	in->sized = S_ISBLK(in->opened.st_mode) ||
		    (S_ISREG(in->opened.st_mode) && in->opened.st_size);
	if (!in->sized) {
		fd_widen_pipe(in->fd);
		return 0;
	}
	start = lseek(in->fd, 0, SEEK_CUR);
	end = lseek(in->fd, 0, SEEK_END);
	if (start < 0 || end < 0 || lseek(in->fd, start, SEEK_SET) < 0)
		return unreadable(in, error);
	in->base = start;
	in->size = MAX(end - start, 0);
	posix_fadvise(in->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	return 0;
}

int infile_open(struct infile *in, const char *path, struct error *error)
{
	const bool standard = !strcmp(path, "-");
	int err;

	*in = (struct infile){
		.source.name = standard ? "the standard input" : path,
		.source.read = infile_read,
	};
	in->fd = standard ? dup(STDIN_FILENO) :
			    open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (in->fd < 0)
		return unreadable(in, error);
	in->buffer = xzalloc(INFILE_BUFFER);
	in->buffered.data = in->buffer;
	err = measure(in, error);
	if (err)
		infile_close(in);
	return err;
}

void infile_close(struct infile *in)
{
	close(in->fd);
	free(in->buffer);
}

int infile_peek(struct infile *in, struct slice *start, struct error *error)
{
	const int err = refill(in, BLOCK_BYTES, error);

	*start = in->buffered;
	return err;
}

/* Whatever cannot tell where its holes are has none. */
static u64 find(const struct infile *in, u64 from, int whence)
{
	const off_t found = lseek(in->fd, (off_t)(in->base + from), whence);

	if (found >= 0)
		return MIN(found - in->base, in->size);
	return errno == ENXIO || whence == SEEK_HOLE ? in->size : from;
}

int infile_skip_hole(struct infile *in, u64 *data_end, struct error *error)
{
	const u64 data = find(in, in->position, SEEK_DATA);
	const u64 hole = MAX(find(in, data, SEEK_HOLE), data + 1);

	in->position = data < in->size ? ROUND_DOWN(data, BLOCK_BYTES) : data;
	*data_end = MIN(ROUND_UP(hole, BLOCK_BYTES), in->size);
	in->buffered.len = 0;
	if (lseek(in->fd, (off_t)(in->base + in->position), SEEK_SET) < 0)
		return unreadable(in, error);
	return 0;
}

int infile_check_unchanged(const struct infile *in, struct error *error)
{
	const struct stat *then = &in->opened;
	struct stat now;

	if (!in->sized || !S_ISREG(then->st_mode))
		return 0;
	if (fstat(in->fd, &now))
		return unreadable(in, error);
	if (now.st_size == then->st_size &&
	    now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	    now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
		return 0;
	return fail(
		error, -ESTALE,
		"%s changed while it was read: stop its writer, or pipe it in to take it as it comes",
		in->source.name);
}
