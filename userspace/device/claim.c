// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "device/claim.h"
#include "device/holder.h"
#include "device/nvme.h"

#define RETRY_PAUSE (5 * MSEC)
/* udev locks a block device for a moment whenever it probes it. */
#define LIVE_PATIENCE (300 * MSEC)
/* Twice the time after which the kernel gives up on a disk's request. */
#define DEAD_PATIENCE (60 * SEC)

/* @link leads to a block device in sysfs. */
static bool rests_on_urbd(const char *link)
{
	char path[PATH_MAX], pattern[PATH_MAX + 16];
	bool found = false;
	glob_t below;

	if (!realpath(link, path))
		return false;
	if (!strncmp(basename(path), "urbd", strlen("urbd")))
		return true;
	snprintf(pattern, sizeof(pattern), "%s/slaves/*", path);
	if (glob(pattern, GLOB_NOSORT, NULL, &below))
		return false;
	for (size_t i = 0; i < below.gl_pathc && !found; i++)
		found = rests_on_urbd(below.gl_pathv[i]);
	globfree(&below);
	return found;
}

static int check_place(const char *path, const struct stat *st,
		       struct error *error)
{
	const dev_t disk = S_ISBLK(st->st_mode) ? st->st_rdev : st->st_dev;
	char link[64];

	if (!S_ISREG(st->st_mode) && !S_ISBLK(st->st_mode))
		return fail(
			error, -EINVAL,
			"%s is %s; give the path of a file or a block device",
			path,
			S_ISDIR(st->st_mode) ? "a directory" :
					       "a special file");
	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major(disk),
		 minor(disk));
	if (rests_on_urbd(link))
		return fail(
			error, -EDEADLK,
			"%s is on a urbd device, where the daemon could wait for itself; keep the store on another disk",
			path);
	return 0;
}

static int check_disk(int fd, const char *path, struct error *error)
{
	int sector = 0, read_only = 0, skew = 0;

	if (!ioctl(fd, BLKROGET, &read_only) && read_only)
		return fail(
			error, -EROFS,
			"%s is read-only; make it writable (blockdev --setrw) or use a copy",
			path);
	if (!ioctl(fd, BLKSSZGET, &sector) && sector > (int)BLOCK_BYTES)
		return fail(
			error, -EINVAL,
			"%s has sectors of %d bytes; use a device with at most 4096",
			path, sector);
	if (!ioctl(fd, BLKALIGNOFF, &skew) && skew % (int)BLOCK_BYTES)
		report(REPORT_WARNING,
		       "%s does not start on a physical sector, so writes are slow and a power cut can damage their neighbours; start the partition at a multiple of 1 MiB",
		       path);
	return 0;
}

static int cannot_open(const char *path, int err, struct error *error)
{
	const char *advice = "";

	if (err == -EINVAL)
		return fail(
			error, err,
			"the filesystem of %s has no direct I/O; keep the store on one that has, such as ext4 or XFS",
			path);
	if (err == -ENOENT)
		advice =
			"; check the path, or make a store there with 'urbd store create'";
	else if (err == -EACCES)
		advice = "; run as its owner or as root";
	return fail(error, err, "cannot open %s: %s%s", path, strerror(-err),
		    advice);
}

static int try_claim(const char *path, bool disk)
{
	const int fd =
		open(path, O_RDWR | O_DIRECT | O_CLOEXEC | (disk ? O_EXCL : 0));
	int err;

	if (fd < 0)
		return -errno;
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	err = errno == EWOULDBLOCK ? -EBUSY : -errno;
	close(fd);
	return err;
}

/* Says why @path is busy, and gives how long that is worth waiting for. */
static u64 explain_busy(const char *path, struct error *error)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	u64 patience = LIVE_PATIENCE;
	struct holder holder;

	if (fd < 0 || !flock(fd, LOCK_SH | LOCK_NB)) {
		fail(error, -EBUSY,
		     "%s is in use: mounted, swap, or part of another device; release it first (lsblk shows its users)",
		     path);
	} else if (holder_find(fd, &holder)) {
		fail(error, -EBUSY, "%s is in use by %s; stop that first", path,
		     holder.name);
	} else {
		fail(error, -EBUSY,
		     "%s is still locked by a process that has died, or that cannot be seen from here; check that the disk responds, then try again",
		     path);
		patience = DEAD_PATIENCE;
	}
	if (fd >= 0)
		close(fd);
	return patience;
}

static int wait_and_claim(const char *path, bool disk, struct error *error)
{
	const u64 start = clock_now();
	bool told = false;
	int fd;

	while ((fd = try_claim(path, disk)) == -EBUSY) {
		const u64 waited = clock_now() - start;

		if (waited > LIVE_PATIENCE &&
		    waited > explain_busy(path, error)) {
			/* The holder may have let go just now. */
			fd = try_claim(path, disk);
			if (fd == -EBUSY)
				return fd;
			break;
		}
		if (waited > SEC && !told) {
			report(REPORT_INFO,
			       "waiting for the last writes of the process that had %s",
			       path);
			told = true;
		}
		usleep(RETRY_PAUSE / USEC);
	}
	return fd < 0 ? cannot_open(path, fd, error) : fd;
}

int claim_path(const char *path, struct error *error)
{
	char node[PATH_MAX];
	struct stat st;
	int fd, err;

	if (nvme_is_generic(path)) {
		err = nvme_block_node(path, node, error);
		if (err)
			return err;
		path = node;
	}
	if (stat(path, &st))
		return cannot_open(path, -errno, error);
	err = check_place(path, &st, error);
	if (err)
		return err;
	fd = wait_and_claim(path, S_ISBLK(st.st_mode), error);
	if (fd < 0)
		return fd;
	err = S_ISBLK(st.st_mode) ? check_disk(fd, path, error) : 0;
	if (err) {
		close(fd);
		return err;
	}
	holder_announce(fd);
	return fd;
}
