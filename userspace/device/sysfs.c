// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/attribute.h"
#include "base/text.h"
#include "device/sysfs.h"

static u64 sysfs_number(const char *directory, const char *name)
{
	char *path = format_text("%s/%s", directory, name);
	char text[32];

	attribute_read(AT_FDCWD, path, text, sizeof(text));
	free(path);
	return strtoull(text, NULL, 10);
}

u64 sysfs_queue_number(int fd, const char *name)
{
	char device[64], queue[80];
	struct stat st;
	dev_t disk;

	if (fstat(fd, &st))
		return 0;
	disk = S_ISBLK(st.st_mode) ? st.st_rdev : st.st_dev;
	snprintf(device, sizeof(device), "/sys/dev/block/%u:%u", major(disk),
		 minor(disk));
	snprintf(queue, sizeof(queue), "%s%s/queue", device,
		 sysfs_number(device, "partition") ? "/.." : "");
	return sysfs_number(queue, name);
}
