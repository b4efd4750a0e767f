// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "device/claim.h"
#include "device/fd.h"

struct fd_dev {
	struct dev dev;
	struct loop *loop;
	int fd;
	pthread_mutex_t barrier_lock;
	int barrier_error;
	char name[];
};

static struct fd_dev *to_fd_dev(struct dev *dev)
{
	return container_of(dev, struct fd_dev, dev);
}

static void ring_done(struct loop_op *op, int result)
{
	dev_io_end(container_of(op, struct dev_io, ring), result);
}

static void prepare_transfer(const struct fd_dev *file,
			     struct io_uring_sqe *sqe, const struct dev_io *io)
{
	const bool read = io->op == DEV_READ;
	void *buf = io->iov->iov_base;
	const u32 len = io->iov->iov_len;
	int slot;

	if (io->nr_iov > 1) {
		(read ? io_uring_prep_readv : io_uring_prep_writev)(
			sqe, file->fd, io->iov, io->nr_iov, io->offset);
		return;
	}
	slot = loop_pinned(file->loop, buf, len);
	if (slot >= 0 && read)
		io_uring_prep_read_fixed(sqe, file->fd, buf, len, io->offset,
					 slot);
	else if (slot >= 0)
		io_uring_prep_write_fixed(sqe, file->fd, buf, len, io->offset,
					  slot);
	else if (read)
		io_uring_prep_read(sqe, file->fd, buf, len, io->offset);
	else
		io_uring_prep_write(sqe, file->fd, buf, len, io->offset);
}

/*
 * One at a time, with the failure kept under the same lock. Otherwise a barrier
 * could succeed, on a device that has just dropped its cache, before another
 * thread has told of its own failure.
 */
static int barrier(struct fd_dev *file)
{
	int err;

	pthread_mutex_lock(&file->barrier_lock);
	if (!file->barrier_error && fdatasync(file->fd))
		file->barrier_error = -errno;
	err = file->barrier_error;
	pthread_mutex_unlock(&file->barrier_lock);
	return err;
}

static void barrier_work(struct job *job)
{
	struct dev_io *io = container_of(job, struct dev_io, job);

	io->result = barrier(to_fd_dev(io->dev));
}

static void barrier_done(struct job *job)
{
	struct dev_io *io = container_of(job, struct dev_io, job);

	dev_io_end(io, io->result);
}

/* A helper thread would cost two wake-ups. */
static void barrier_inline(struct task *task)
{
	struct dev_io *io = container_of(task, struct dev_io, blocking);

	dev_io_end(io, barrier(to_fd_dev(io->dev)));
}

static void fd_submit(struct dev *dev, struct dev_io *io)
{
	const struct fd_dev *file = to_fd_dev(dev);

	if (io->op != DEV_BARRIER) {
		io->ring.done = ring_done;
		prepare_transfer(file, loop_sqe(file->loop, &io->ring), io);
	} else if (io->may_block) {
		io->blocking.run = barrier_inline;
		loop_block(file->loop, &io->blocking);
	} else {
		io->job.work = barrier_work;
		io->job.done = barrier_done;
		sched_job(loop_sched(file->loop), LANE_BARRIER, &io->job);
	}
}

static ssize_t fd_transfer(struct dev *dev, enum dev_op op, void *buf,
			   size_t len, u64 offset)
{
	const int fd = to_fd_dev(dev)->fd;
	ssize_t result;

	if (op == DEV_BARRIER)
		return barrier(to_fd_dev(dev));
	if (op == DEV_READ)
		result = pread(fd, buf, len, (off_t)offset);
	else
		result = pwrite(fd, buf, len, (off_t)offset);
	return result < 0 ? -errno : result;
}

static u64 current_size(int fd)
{
	const off_t end = lseek(fd, 0, SEEK_END);

	return end < 0 ? 0 : ROUND_DOWN((u64)end, BLOCK_BYTES);
}

/* A fallocate() that cannot succeed would fill the filesystem first. */
static int check_room(const struct fd_dev *file, const struct stat *st,
		      u64 size, struct error *error)
{
	const u64 missing = size - MIN(size, (u64)st->st_blocks * 512);
	struct statvfs fs;
	u64 room;

	if (fstatvfs(file->fd, &fs) || !fs.f_blocks)
		return 0;
	room = (u64)fs.f_bavail * fs.f_frsize;
	if (missing <= room)
		return 0;
	return fail(
		error, -ENOSPC,
		"no room for %s: it needs %llu MiB and its filesystem has %llu MiB free; make room or choose a smaller size",
		file->name, DIV_ROUND_UP(missing, MiB), room / MiB);
}

static int reserve(const struct fd_dev *file, const struct stat *st, off_t size)
{
	if (!fallocate(file->fd, 0, 0, size))
		return 0;
	if (errno != EOPNOTSUPP)
		return -errno;
	report(REPORT_WARNING,
	       "the filesystem of %s cannot reserve space; do not let it fill up",
	       file->name);
	return size > st->st_size && ftruncate(file->fd, size) ? -errno : 0;
}

static int allocate(struct fd_dev *file, const struct stat *st, u64 size,
		    struct error *error)
{
	int err = check_room(file, st, size, error);

	if (err)
		return err;
	err = reserve(file, st, (off_t)size) ?: dev_barrier(&file->dev);
	if (!err)
		return 0;
	if (ftruncate(file->fd, st->st_size))
		report(REPORT_WARNING, "cannot give back the space of %s: %m",
		       file->name);
	return fail(error, err, "cannot allocate %llu MiB for %s: %s%s",
		    size / MiB, file->name, strerror(-err),
		    err == -ENOSPC || err == -EFBIG || err == -EDQUOT ?
			    "; choose a smaller size or another filesystem" :
			    "");
}

static int fd_grow(struct dev *dev, u64 size, struct error *error)
{
	struct fd_dev *file = to_fd_dev(dev);
	const u64 present = current_size(file->fd);
	struct stat st;
	int err = 0;

	size = size ? ROUND_UP(MIN(size, INT64_MAX), BLOCK_BYTES) : present;
	if (fstat(file->fd, &st))
		return fail(error, -errno, "cannot examine %s: %m", dev->name);
	if (S_ISREG(st.st_mode) && size)
		err = allocate(file, &st, size, error);
	else if (size > present)
		err = fail(
			error, -ENOSPC,
			"%s has only %llu MiB; enlarge it first, or give no size to use all of it",
			dev->name, present / MiB);
	if (!err)
		dev->size = MAX(size, present);
	return err;
}

static int fd_open_beside(struct dev *dev, const char *path, struct dev **out,
			  struct error *error)
{
	const int fd = claim_path(path, error);

	if (fd < 0)
		return fd;
	*out = dev_from_fd(fd, path, to_fd_dev(dev)->loop);
	return 0;
}

static void fd_close(struct dev *dev)
{
	close(to_fd_dev(dev)->fd);
	free(to_fd_dev(dev));
}

static const struct dev_ops fd_ops = {
	.submit = fd_submit,
	.transfer = fd_transfer,
	.grow = fd_grow,
	.open_beside = fd_open_beside,
	.close = fd_close,
};

struct dev *dev_from_fd(int fd, const char *name, struct loop *loop)
{
	const size_t name_bytes = strlen(name) + 1;
	struct fd_dev *file = xzalloc(sizeof(*file) + name_bytes);

	file->dev.ops = &fd_ops;
	file->dev.name = memcpy(file->name, name, name_bytes);
	file->dev.size = current_size(fd);
	file->loop = loop;
	file->fd = fd;
	pthread_mutex_init(&file->barrier_lock, NULL);
	return &file->dev;
}
