// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/content.h"
#include "device/fd.h"
#include "device/file.h"

static int sync_directory_of(const char *path, struct error *error)
{
	char *copy = xstrdup(path);
	const int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = 0;

	if (fd < 0 || fsync(fd))
		err = fail(error, -errno, "cannot sync the directory of %s: %m",
			   path);
	if (fd >= 0)
		close(fd);
	free(copy);
	return err;
}

static int needs_size(const char *path, struct error *error)
{
	return fail(error, -EINVAL,
		    "%s is a new file, so it needs a size, such as --size 20G",
		    path);
}

static int make_file(const char *path, u64 size, bool *created,
		     struct error *error)
{
	int fd;

	if (!access(path, F_OK))
		return 0;
	/* That is memory, and a disk's name with a typing error. */
	if (!strncmp(path, "/dev/", strlen("/dev/")) &&
	    strncmp(path, "/dev/shm/", strlen("/dev/shm/")))
		return fail(error, -ENOENT,
			    "there is no device %s; lsblk lists the disks",
			    path);
	if (!size)
		return needs_size(path, error);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return fail(
			error, -errno,
			"cannot create %s: %m; choose a path in a directory that you can write to",
			path);
	close(fd);
	*created = true;
	return sync_directory_of(path, error);
}

/* Nothing is erased until all else has succeeded. */
static int prepare(struct dev *dev, int fd, u64 size, bool force,
		   struct error *error)
{
	int err = force ? 0 : content_refuse(dev, fd, error);

	if (err)
		return err;
	if (!size && !dev->size)
		return needs_size(dev->name, error);
	err = dev->ops->grow(dev, size, error);
	return !err && force ? content_erase(dev, fd, error) : err;
}

static int claim_and_prepare(const char *path, u64 size, u32 flags,
			     struct dev **out, struct error *error)
{
	struct dev *dev;
	int err = dev_file_open(path, NULL, &dev, error);

	if (err)
		return err;
	dev->sparse = flags & CREATE_SPARSE;
	err = prepare(dev, dev_fd(dev), size, flags & CREATE_FORCE, error);
	if (err)
		dev->ops->close(dev);
	else
		*out = dev;
	return err;
}

int dev_file_create(const char *path, u64 size, u32 flags, bool *created,
		    struct dev **out, struct error *error)
{
	int err;

	*created = false;
	err = make_file(path, size, created, error) ?:
		      claim_and_prepare(path, size, flags, out, error);
	if (err && *created) {
		/* With these two, another process got to the new file first. */
		if (err != -EBUSY && err != -EEXIST)
			unlink(path);
		*created = false;
	}
	return err;
}
