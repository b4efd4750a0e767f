// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <linux/nvme_ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/endian.h"
#include "device/nvme.h"
#include "device/sysfs.h"

#define OPCODE_WRITE 0x01
#define OPCODE_READ 0x02
#define OPCODE_IDENTIFY 0x06

/* The start of what Identify says of a namespace. */
struct identity {
	u8 unused[26];
	u8 format; /* the index's low four bits, and from bit 5 its high two */
	u8 unused_too[101];
	struct sector_format {
		__le16 metadata_bytes;
		u8 shift;
		u8 speed;
	} formats[64];
};

struct nvme {
	int fd;
	u32 id;
	u32 sector_shift;
	size_t max_bytes; /* of one command */
};

/* Gives whether @path is a node of @type, and then its place in sysfs. */
static bool find_in_sysfs(const char *path, mode_t type, char place[PATH_MAX])
{
	struct stat st;
	char link[64];

	if (stat(path, &st) || (st.st_mode & S_IFMT) != type)
		return false;
	snprintf(link, sizeof(link), "/sys/dev/%s/%u:%u",
		 type == S_IFCHR ? "char" : "block", major(st.st_rdev),
		 minor(st.st_rdev));
	return realpath(link, place);
}

bool nvme_is_generic(const char *path)
{
	char place[PATH_MAX], link[PATH_MAX + 16];

	if (!find_in_sysfs(path, S_IFCHR, place))
		return false;
	snprintf(link, sizeof(link), "%s/subsystem", place);
	return realpath(link, place) &&
	       !strcmp(basename(place), "nvme-generic");
}

/*
 * The two lie side by side in sysfs, and their names end alike. The number
 * before that may differ: one counts controllers, and the other subsystems.
 */
int nvme_block_node(const char *path, char node[PATH_MAX], struct error *error)
{
	char place[PATH_MAX], pattern[PATH_MAX + 32];
	bool found = false;
	glob_t disks = { 0 };

	if (find_in_sysfs(path, S_IFCHR, place)) {
		const char *name = basename(place);

		snprintf(pattern, sizeof(pattern), "%.*snvme*%s",
			 (int)(name - place), place, strrchr(name, 'n'));
		glob(pattern, 0, NULL, &disks);
	}
	for (size_t i = 0; i < disks.gl_pathc && !found; i++) {
		snprintf(node, PATH_MAX, "/dev/%s",
			 basename(disks.gl_pathv[i]));
		found = find_in_sysfs(node, S_IFBLK, place) &&
			!strcmp(place, disks.gl_pathv[i]);
	}
	globfree(&disks);
	if (found)
		return 0;
	return fail(
		error, -ENODEV,
		"%s has no block device in /dev, which urbd needs to keep other users out; in a container, pass that in too",
		path);
}

static int identify(const struct nvme *nvme, struct sector_format *format)
{
	struct identity *identity = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	struct nvme_admin_cmd command = {
		.opcode = OPCODE_IDENTIFY,
		.nsid = nvme->id,
		.addr = (uintptr_t)identity,
		.data_len = BLOCK_BYTES,
	};
	const int status = ioctl(nvme->fd, NVME_IOCTL_ADMIN_CMD, &command);
	const int err = status < 0 ? -errno : 0;

	*format = identity->formats[(identity->format & 0x0f) |
				    (identity->format & 0x60) >> 1];
	free(identity);
	return status > 0 ? -EIO : err;
}

/* The kernel splits no passed command, and each page may be a segment. */
static size_t transfer_limit(int block_fd)
{
	const u64 blocks =
		MIN(sysfs_queue_number(block_fd, "max_segments"),
		    sysfs_queue_number(block_fd, "max_hw_sectors_kb") /
			    (BLOCK_BYTES / KiB));

	return CLAMP(blocks * BLOCK_BYTES, BLOCK_BYTES, MiB);
}

static int examine(struct nvme *nvme, const char *path, struct error *error)
{
	struct sector_format format;
	int err;

	if (nvme->fd < 0)
		return fail(error, -errno, "cannot open %s: %m", path);
	nvme->id = ioctl(nvme->fd, NVME_IOCTL_ID);
	err = identify(nvme, &format);
	if (err)
		return fail(
			error, err,
			"cannot identify %s: %s; run as root, or name its block device instead",
			path, strerror(-err));
	if (format.metadata_bytes)
		return fail(
			error, -EINVAL,
			"%s has metadata with each sector, which passthrough does not supply; name its block device instead",
			path);
	nvme->sector_shift = format.shift;
	return 0;
}

int nvme_open(const char *path, int block_fd, struct nvme **out,
	      struct error *error)
{
	struct nvme *nvme = xzalloc(sizeof(*nvme));
	int err;

	nvme->max_bytes = transfer_limit(block_fd);
	nvme->fd = open(path, O_RDWR | O_CLOEXEC);
	err = examine(nvme, path, error);
	if (err)
		nvme_close(nvme);
	else
		*out = nvme;
	return err;
}

void nvme_close(struct nvme *nvme)
{
	if (nvme && nvme->fd >= 0)
		close(nvme->fd);
	free(nvme);
}

/* Takes whole buffers while they fit, or else a part of the first. */
static size_t fit(const struct nvme *nvme, const struct dev_io *io, u32 *count)
{
	size_t bytes = io->iov[0].iov_len;

	for (*count = 1; *count < io->nr_iov; ++*count) {
		if (bytes + io->iov[*count].iov_len > nvme->max_bytes)
			break;
		bytes += io->iov[*count].iov_len;
	}
	return MIN(bytes, nvme->max_bytes);
}

int nvme_prepare(const struct nvme *nvme, struct io_uring_sqe *sqe,
		 const struct dev_io *io)
{
	const u64 sector = io->offset >> nvme->sector_shift;
	u32 count;
	const size_t bytes = fit(nvme, io, &count);
	const struct nvme_uring_cmd command = {
		.opcode = io->op == DEV_READ ? OPCODE_READ : OPCODE_WRITE,
		.nsid = nvme->id,
		.addr = (uintptr_t)(count > 1 ? io->iov : io->iov->iov_base),
		.data_len = count > 1 ? count : bytes,
		.cdw10 = (u32)sector,
		.cdw11 = sector >> 32,
		.cdw12 = (bytes >> nvme->sector_shift) - 1,
	};

	io_uring_prep_rw(IORING_OP_URING_CMD, sqe, nvme->fd, NULL, 0, 0);
	sqe->cmd_op = count > 1 ? NVME_URING_CMD_IO_VEC : NVME_URING_CMD_IO;
	memcpy((u8 *)sqe + offsetof(struct io_uring_sqe, cmd), &command,
	       sizeof(command));
	return (int)bytes;
}
