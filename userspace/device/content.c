// SPDX-License-Identifier: GPL-2.0
#include <blkid.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "device/content.h"
#include "device/label.h"

#define SCAN_BYTES (1 * MiB)

static int occupied(const struct dev *dev, const char *what,
		    struct error *error)
{
	return fail(
		error, -EEXIST,
		"%s already holds %s; choose another path, or destroy what is there with --force",
		dev->name, what);
}

static int unreadable(const struct dev *dev, int err, struct error *error)
{
	return fail(error, err, "cannot tell what %s holds: %s", dev->name,
		    strerror(-err));
}

static bool has_room_for_label(const struct dev *dev, u32 copy)
{
	return copy < LABEL_COPIES && label_offset(copy) < dev->size;
}

static int refuse_store(struct dev *dev, struct error *error)
{
	void *block = xalloc_blocks(1);
	int err = 0;

	for (u32 copy = 0; !err && has_room_for_label(dev, copy); copy++) {
		err = dev_read(dev, block, BLOCK_BYTES, label_offset(copy));
		if (err)
			unreadable(dev, err, error);
		else if (!memcmp(block, LABEL_MAGIC, sizeof(LABEL_MAGIC)))
			err = occupied(dev, "a urbd store", error);
	}
	free(block);
	return err;
}

static blkid_probe start_probe(int fd)
{
	blkid_probe probe = blkid_new_probe();

	if (!probe || blkid_probe_set_device(probe, fd, 0, 0)) {
		blkid_free_probe(probe);
		return NULL;
	}
	blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE |
							 BLKID_SUBLKS_MAGIC |
							 BLKID_SUBLKS_BADCSUM);
	blkid_probe_enable_partitions(probe, true);
	blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC |
							BLKID_PARTS_FORCE_GPT);
	return probe;
}

static int refuse_signature(struct dev *dev, int fd, struct error *error)
{
	blkid_probe probe = start_probe(fd);
	const int result = probe ? blkid_do_probe(probe) : -1;
	const char *type = "unknown";
	char what[128];
	int err = 0;

	if (result < 0) {
		err = unreadable(dev, -EIO, error);
	} else if (!result) {
		const bool table =
			!blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL);

		if (!table)
			blkid_probe_lookup_value(probe, "TYPE", &type, NULL);
		snprintf(what, sizeof(what), "%s of type %s",
			 table ? "a partition table" : "data", type);
		err = occupied(dev, what, error);
	}
	blkid_free_probe(probe);
	return err;
}

/* Gives 1 if the file has a byte that is not zero. Holes are not read. */
static int find_data(int fd, u8 *buf)
{
	off_t at = 0;

	while ((at = lseek(fd, at, SEEK_DATA)) >= 0) {
		const ssize_t len = pread(fd, buf, SCAN_BYTES, at);

		if (len <= 0)
			return len ? -errno : 0;
		memset(buf + len, 0, SCAN_BYTES - len);
		for (size_t i = 0; i < SCAN_BYTES; i += BLOCK_BYTES) {
			if (!block_is_zero(buf + i))
				return 1;
		}
		at += len;
	}
	return errno == ENXIO ? 0 : -errno;
}

/* A disk is rarely all zeros, so there only a signature counts. */
static int refuse_data(struct dev *dev, int fd, struct error *error)
{
	struct stat st;
	u8 *buf;
	int found;

	if (!fstat(fd, &st) && S_ISBLK(st.st_mode))
		return 0;
	buf = xalloc_blocks(SCAN_BYTES / BLOCK_BYTES);
	found = find_data(fd, buf);
	free(buf);
	if (found < 0)
		return unreadable(dev, found, error);
	return found ? occupied(dev, "data", error) : 0;
}

/* libblkid's reads and writes are not aligned. */
static void set_direct(int fd, bool direct)
{
	const int flags = fcntl(fd, F_GETFL) & ~O_DIRECT;

	fcntl(fd, F_SETFL, flags | (direct ? O_DIRECT : 0));
}

int content_refuse(struct dev *dev, int fd, struct error *error)
{
	int err = refuse_store(dev, error);

	if (err)
		return err;
	set_direct(fd, false);
	err = refuse_signature(dev, fd, error) ?: refuse_data(dev, fd, error);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	set_direct(fd, true);
	return err;
}

static int erase_signatures(int fd)
{
	blkid_probe probe;
	int result;

	set_direct(fd, false);
	probe = start_probe(fd);
	result = probe ? 0 : -1;
	while (!result)
		result = blkid_do_probe(probe) ?: blkid_do_wipe(probe, false);
	blkid_free_probe(probe);
	set_direct(fd, true);
	return result < 0 ? -EIO : 0;
}

static int erase_labels(struct dev *dev)
{
	void *zeros = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	int err = 0;

	for (u32 copy = 0; !err && has_room_for_label(dev, copy); copy++)
		err = dev_write(dev, zeros, BLOCK_BYTES, label_offset(copy));
	free(zeros);
	return err;
}

int content_erase(struct dev *dev, int fd, struct error *error)
{
	const int err = erase_signatures(fd)	  ?:
				erase_labels(dev) ?:
						    dev_barrier(dev);

	if (err)
		return fail(error, err, "cannot erase what %s holds: %s",
			    dev->name, strerror(-err));
	return 0;
}
