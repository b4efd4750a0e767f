// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "device/claim.h"
#include "device/config.h"
#include "device/fd.h"
#include "device/file.h"
#include "device/gather.h"
#include "device/queue.h"

struct fd_dev {
	struct dev dev;
	struct loop *loop;
	struct queue *queue; /* only with a loop */
	int fd;
	bool has_ring; /* io_uring is allowed */
	pthread_mutex_t barrier_lock;
	int barrier_error;
	char name[];
};

static struct fd_dev *to_fd_dev(struct dev *dev)
{
	return container_of(dev, struct fd_dev, dev);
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
		queue_submit(file->queue, io);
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

static void fd_gather(struct dev *dev, struct dev_read *reads, size_t count)
{
	const struct fd_dev *file = to_fd_dev(dev);

	if (file->has_ring)
		gather_reads(file->fd, reads, count);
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

	if (file->dev.sparse || fstatvfs(file->fd, &fs) || !fs.f_blocks)
		return 0;
	room = (u64)fs.f_bavail * fs.f_frsize;
	if (missing <= room)
		return 0;
	return fail(
		error, -ENOSPC,
		"no room for %s: it needs %llu MiB and its filesystem has %llu MiB free; make room, choose a smaller size, or create the store with --sparse",
		file->name, DIV_ROUND_UP(missing, MiB), room / MiB);
}

static int extend(const struct fd_dev *file, const struct stat *st, off_t size)
{
	return size > st->st_size && ftruncate(file->fd, size) ? -errno : 0;
}

static int reserve(const struct fd_dev *file, const struct stat *st, off_t size)
{
	if (file->dev.sparse)
		return extend(file, st, size);
	if (!fallocate(file->fd, 0, 0, size))
		return 0;
	if (errno != EOPNOTSUPP)
		return -errno;
	report(REPORT_WARNING,
	       "the filesystem of %s cannot reserve space; do not let it fill up",
	       file->name);
	return extend(file, st, size);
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
	return dev_file_open(path, to_fd_dev(dev)->loop, out, error);
}

static int fd_discard(struct dev *dev, u64 offset, u64 len)
{
	const int fd = to_fd_dev(dev)->fd;
	const u64 range[2] = { offset, len };
	struct stat st;

	if (fstat(fd, &st))
		return -errno;
	if (S_ISBLK(st.st_mode))
		return ioctl(fd, BLKDISCARD, range) ? -errno : 0;
	return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			 (off_t)offset, (off_t)len) ?
		       -errno :
		       0;
}

/* Linux keeps one hint for a file or device, which outlasts the process. */
static void fd_expect(struct dev *dev, enum dev_lifetime lifetime)
{
	static const u64 hints[] = {
		[DEV_LIFE_UNKNOWN] = RWH_WRITE_LIFE_NOT_SET,
		[DEV_LIFE_SHORT] = RWH_WRITE_LIFE_SHORT,
		[DEV_LIFE_MEDIUM] = RWH_WRITE_LIFE_MEDIUM,
		[DEV_LIFE_LONG] = RWH_WRITE_LIFE_LONG,
	};

	fcntl(to_fd_dev(dev)->fd, F_SET_RW_HINT,
	      &hints[dev_config.write_hints ? lifetime : DEV_LIFE_UNKNOWN]);
}

static void fd_close(struct dev *dev)
{
	struct fd_dev *file = to_fd_dev(dev);

	if (file->queue)
		file->queue->close(file->queue);
	close(file->fd);
	free(file);
}

static const struct dev_ops fd_ops = {
	.submit = fd_submit,
	.transfer = fd_transfer,
	.gather = fd_gather,
	.grow = fd_grow,
	.open_beside = fd_open_beside,
	.discard = fd_discard,
	.expect = fd_expect,
	.close = fd_close,
};

int dev_file_open(const char *path, struct loop *loop, struct dev **out,
		  struct error *error)
{
	const size_t name_bytes = strlen(path) + 1;
	const int fd = claim_path(path, error);
	struct fd_dev *file;
	int err;

	if (fd < 0)
		return fd;
	file = xzalloc(sizeof(*file) + name_bytes);
	file->dev.ops = &fd_ops;
	file->dev.name = memcpy(file->name, path, name_bytes);
	file->dev.size = current_size(fd);
	file->dev.discards = dev_config.discard;
	file->loop = loop;
	file->has_ring = loop && loop_has_ring(loop);
	file->fd = fd;
	pthread_mutex_init(&file->barrier_lock, NULL);
	err = loop ? queue_open(fd, path, loop, &file->queue, error) : 0;
	if (err)
		fd_close(&file->dev);
	else
		*out = &file->dev;
	return err;
}

int dev_fd(struct dev *dev)
{
	return to_fd_dev(dev)->fd;
}
