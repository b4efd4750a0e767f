// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/fd.h"
#include "cli/newfile.h"
#include "cli/outfile.h"
#include "device/content.h"
#include "device/file.h"

#define OUTFILE_BUFFER (2 * MiB)
/*
 * Long writes bypass the page cache, which is several times faster than filling
 * and then syncing it. Short ones would each wait for the disk.
 */
#define DIRECT_MIN (256 * KiB)

static int unwritable(const struct outfile *out, int err, struct error *error)
{
	if (err == -EEXIST)
		return fail(
			error, err,
			"%s already exists: remove it, or choose another name",
			out->name);
	if (err == -EBUSY && out->kind == OUTFILE_DEVICE)
		return fail(error, err, "%s is a device that is in use",
			    out->name);
	return fail(error, err, "cannot write %s: %s", out->name,
		    strerror(-err));
}

static bool suits_direct(const struct outfile *out, const void *data,
			 size_t len, u64 position)
{
	return out->direct_fd >= 0 && len >= DIRECT_MIN &&
	       !(((uintptr_t)data | len | (out->base + position)) %
		 BLOCK_BYTES);
}

static ssize_t put_some(struct outfile *out, const void *data, size_t len,
			u64 position)
{
	const off_t offset = (off_t)(out->base + position);

	if (out->kind == OUTFILE_PIPE)
		return write(out->fd, data, len);
	if (suits_direct(out, data, len, position)) {
		const ssize_t done = pwrite(out->direct_fd, data, len, offset);

		/* The filesystem may want a larger alignment. */
		if (done >= 0 || errno != EINVAL)
			return done;
	}
	return pwrite(out->fd, data, len, offset);
}

/* Writes the @len bytes that come just before the position. */
static int put(struct outfile *out, const u8 *data, size_t len,
	       struct error *error)
{
	while (len) {
		const ssize_t done =
			put_some(out, data, len, out->position - len);

		if (!done)
			return unwritable(out, -ENOSPC, error);
		if (done < 0 && !fd_retry(out->fd, POLLOUT))
			return unwritable(out, -errno, error);
		data += MAX(done, 0);
		len -= MAX(done, 0);
	}
	return 0;
}

static int flush(struct outfile *out, struct error *error)
{
	const size_t len = out->buffered;

	out->buffered = 0;
	return put(out, out->buffer, len, error);
}

/* With NULL for @data, adds zeros. */
static int append(struct outfile *out, const u8 *data, u64 len,
		  struct error *error)
{
	int err = 0;

	while (len && !err) {
		const size_t part = MIN(len, OUTFILE_BUFFER - out->buffered);

		if (data)
			memcpy(out->buffer + out->buffered, data, part);
		else
			memset(out->buffer + out->buffered, 0, part);
		data = data ? data + part : NULL;
		len -= part;
		out->buffered += part;
		out->position += part;
		if (out->buffered == OUTFILE_BUFFER)
			err = flush(out, error);
	}
	return err;
}

static int outfile_write(struct stream_sink *sink, const void *data, size_t len,
			 struct error *error)
{
	struct outfile *out = container_of(sink, struct outfile, sink);
	int err;

	if (out->kind == OUTFILE_PIPE ?
		    len < DIRECT_MIN :
		    !suits_direct(out, data, len, out->position))
		return append(out, data, len, error);
	err = flush(out, error);
	out->position += len;
	return err ?: put(out, data, len, error);
}

/* A device may have no cheaper way to make zeros than being sent them. */
static bool make_hole(const struct outfile *out, u64 len)
{
	return out->kind == OUTFILE_FILE ||
	       (len >= DIRECT_MIN &&
		!fallocate(out->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			   (off_t)(out->base + out->position), (off_t)len));
}

int outfile_skip_to(struct outfile *out, u64 position, struct error *error)
{
	const u64 start = ROUND_UP(out->position, BLOCK_BYTES);
	const u64 end = ROUND_DOWN(position, BLOCK_BYTES);
	int err = 0;

	if (out->kind != OUTFILE_PIPE && start < end) {
		err = append(out, NULL, start - out->position, error);
		err = err ?: flush(out, error);
		if (!err && make_hole(out, end - start))
			out->position = end;
	}
	return err ?: append(out, NULL, position - out->position, error);
}

int outfile_expect(struct outfile *out, u64 size, struct error *error)
{
	if (out->kind != OUTFILE_DEVICE || size <= out->room)
		return 0;
	return fail(error, -ENOSPC,
		    "%s is too small: it has %llu bytes, and the image %llu",
		    out->name, out->room, size);
}

static int refuse_content(const struct outfile *out, struct error *error)
{
	struct dev *dev;
	int fd, err = dev_file_open(out->name, NULL, &dev, error);

	if (err)
		return err;
	fd = open(out->name, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		err = unwritable(out, -errno, error);
	} else {
		err = content_refuse(dev, fd, error);
		close(fd);
	}
	dev->ops->close(dev);
	if (err != -EEXIST)
		return err;
	return fail(
		error, err,
		"%s already holds data: to overwrite it, give '-' as the path and redirect the output to the device",
		out->name);
}

static int open_path(struct outfile *out, struct error *error)
{
	const char *path = out->name;
	struct stat st;
	int err;

	if (lstat(path, &st)) {
		out->is_new = errno == ENOENT && path[strlen(path) - 1] != '/';
		out->fd = out->is_new ? newfile_create(path) : -errno;
		return out->fd < 0 ? unwritable(out, out->fd, error) : 0;
	}
	if (stat(path, &st) || S_ISREG(st.st_mode) || S_ISDIR(st.st_mode))
		return unwritable(out, -EEXIST, error);
	err = S_ISBLK(st.st_mode) ? refuse_content(out, error) : 0;
	if (err)
		return err;
	out->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	return out->fd < 0 ? unwritable(out, -errno, error) : 0;
}

static int claim_device(struct outfile *out, struct error *error)
{
	out->kind = OUTFILE_DEVICE;
	out->room = lseek(out->fd, 0, SEEK_END) - out->base;
	out->claim_fd = reopen(out->fd, O_RDONLY | O_EXCL);
	if (out->claim_fd < 0 && errno == EBUSY)
		return unwritable(out, -EBUSY, error);
	return 0;
}

static int examine(struct outfile *out, struct error *error)
{
	const off_t position = lseek(out->fd, 0, SEEK_CUR);
	struct stat st;

	if (fstat(out->fd, &st))
		return unwritable(out, -errno, error);
	if (isatty(out->fd))
		return fail(error, -EINVAL,
			    "%s is a terminal: redirect it to a file or a pipe",
			    out->name);
	out->base = position;
	if (S_ISBLK(st.st_mode))
		return claim_device(out, error);
	if (S_ISREG(st.st_mode) && position >= st.st_size &&
	    !(fcntl(out->fd, F_GETFL) & O_APPEND))
		out->kind = OUTFILE_FILE;
	else
		fd_widen_pipe(out->fd);
	return 0;
}

int outfile_open(struct outfile *out, const char *path, struct error *error)
{
	const bool standard = !strcmp(path, "-");
	int err = 0;

	*out = (struct outfile){
		.sink.write = outfile_write,
		.name = standard ? "the standard output" : path,
		.fd = -1,
		.direct_fd = -1,
		.claim_fd = -1,
	};
	/* The write then fails, and the user is told. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (standard)
		out->fd = dup(STDOUT_FILENO);
	else
		err = open_path(out, error);
	err = err ?: examine(out, error);
	if (err)
		return outfile_close(out, err, error);
	if (out->kind != OUTFILE_PIPE)
		out->direct_fd = reopen(out->fd, O_WRONLY | O_DIRECT);
	out->buffer = xalloc_blocks(OUTFILE_BUFFER / BLOCK_BYTES);
	return 0;
}

static int complete(struct outfile *out)
{
	const off_t end = (off_t)(out->base + out->position);

	if (out->kind == OUTFILE_FILE && ftruncate(out->fd, end))
		return -errno;
	/* Whoever shares the standard output goes on from here. */
	if (out->kind != OUTFILE_PIPE && lseek(out->fd, end, SEEK_SET) < 0)
		return -errno;
	if (fsync(out->fd) && (out->kind != OUTFILE_PIPE || errno != EINVAL))
		return -errno;
	return out->is_new ? newfile_publish(out->fd, out->name) : 0;
}

int outfile_close(struct outfile *out, int err, struct error *error)
{
	const int fds[] = { out->fd, out->direct_fd, out->claim_fd };

	err = err ?: flush(out, error);
	if (!err) {
		err = complete(out);
		if (err)
			unwritable(out, err, error);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	newfile_end();
	free(out->buffer);
	return err;
}
