// SPDX-License-Identifier: GPL-2.0
/* A raw file or a block device, for reading. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "remote/sample.h"

struct file {
	int fd;
	struct stat opened;
};

/* A write to a block device leaves no trace. */
static u64 stamp_of(const struct stat *st)
{
	return S_ISREG(st->st_mode) ?
		       st->st_mtim.tv_sec * SEC + st->st_mtim.tv_nsec :
		       0;
}

static int close_file(struct remote *remote, struct remote_call *call)
{
	struct file *file = remote->state;

	if (file->fd >= 0)
		close(file->fd);
	free(file);
	return 0;
}

static int measure(struct remote *remote, struct error *error)
{
	struct file *file = remote->state;

	if (file->fd < 0 && errno == EBUSY)
		return fail(
			error, -EBUSY,
			"'%s' is mounted or in use, and a source must not change: unmount it, or use a snapshot of it",
			remote->address);
	if (file->fd < 0 || fstat(file->fd, &file->opened))
		return fail(error, -errno, "cannot open '%s': %s",
			    remote->address, strerror(errno));
	if (!S_ISREG(file->opened.st_mode) && !S_ISBLK(file->opened.st_mode))
		return fail(error, -EINVAL,
			    "'%s' is neither a file nor a block device",
			    remote->address);
	remote->info.size = lseek(file->fd, 0, SEEK_END);
	return remote_identify(remote, stamp_of(&file->opened), error);
}

static int open_file(struct remote *remote, struct remote_call *call)
{
	struct file *file = xzalloc(sizeof(*file));
	int err;

	remote->state = file;
	/* A FIFO would block. O_EXCL claims a block device, and no file. */
	file->fd = open(remote->address,
			O_RDONLY | O_EXCL | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	err = measure(remote, call->error);
	if (err)
		close_file(remote, call);
	return err;
}

static int read_all(const struct file *file, const struct remote_io *io)
{
	for (u64 done = 0; done < io->io.length;) {
		const ssize_t got =
			pread(file->fd, (u8 *)io->io.buf + done,
			      io->io.length - done, (off_t)(io->at + done));

		if (got <= 0)
			return got ? -errno : -ESTALE;
		done += got;
	}
	return 0;
}

/* What cannot tell holes has none. */
static void find_run(const struct file *file, struct remote_io *io)
{
	const off_t at = (off_t)io->at;
	off_t end = lseek(file->fd, at, SEEK_DATA);

	io->io.run.hole = end > at || (end < 0 && errno == ENXIO);
	if (end == at)
		end = lseek(file->fd, at, SEEK_HOLE);
	io->io.run.length =
		end > at ? MIN((u64)(end - at), io->io.length) : io->io.length;
}

/* A write changes the time before the data, so this comes after the read. */
static int check_unchanged(const struct file *file)
{
	struct stat now;

	if (fstat(file->fd, &now))
		return -errno;
	return stamp_of(&now) == stamp_of(&file->opened) &&
			       now.st_size == file->opened.st_size ?
		       0 :
		       -ESTALE;
}

static int transfer(struct remote *remote, struct remote_io *io)
{
	const struct file *file = remote->state;
	int err = 0;

	if (io->io.op == IO_READ)
		err = read_all(file, io);
	else if (io->io.op == IO_EXTENT)
		find_run(file, io);
	else
		return -EROFS;
	return err ?: check_unchanged(file);
}

const struct remote_ops file_remote = {
	.call = { [REMOTE_OPEN] = open_file, [REMOTE_CLOSE] = close_file },
	.transfer = transfer,
};
