// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <unistd.h>

#include "base/attribute.h"

int attribute_read(int dir, const char *path, char *text, size_t size)
{
	const int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	const ssize_t len = fd < 0 ? -1 : read(fd, text, size - 1);
	const int err = len < 0 ? -errno : 0;

	if (fd >= 0)
		close(fd);
	text[len > 0 ? len - (text[len - 1] == '\n') : 0] = '\0';
	return err;
}
