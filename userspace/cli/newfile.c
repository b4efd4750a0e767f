// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/newfile.h"

#define MODE 0644

/*
 * Where a filesystem has no nameless files (NFS, FAT), the file's first name.
 */
static char partial[PATH_MAX];

struct fd_path {
	char text[32];
};

static struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int reopen(int fd, int flags)
{
	return open(fd_path(fd).text, flags | O_CLOEXEC);
}

static void remove_and_die(int number)
{
	unlink(partial);
	raise(number);
}

static int create_partial(const char *folder)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = remove_and_die,
					  .sa_flags = SA_RESETHAND };
	struct sigaction old;

	snprintf(partial, sizeof(partial), "%s/.urbd-partial-%08x%08x", folder,
		 arc4random(), arc4random());
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (!sigaction(fatal[i], NULL, &old) &&
		    old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
	return open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE);
}

int newfile_create(const char *path)
{
	char *copy = xstrdup(path);
	const char *folder = dirname(copy);
	int fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, MODE);

	if (fd < 0 && errno == EOPNOTSUPP)
		fd = create_partial(folder);
	fd = fd < 0 ? -errno : fd;
	free(copy);
	return fd;
}

static int give_name(int fd, const char *path)
{
	if (!*partial)
		return linkat(AT_FDCWD, fd_path(fd).text, AT_FDCWD, path,
			      AT_SYMLINK_FOLLOW);
	if (!renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_NOREPLACE))
		return 0;
	if (errno != EINVAL || link(partial, path))
		return -1;
	return unlink(partial);
}

/* A folder that may be written but not read cannot be synced alone. */
static int sync_name(int fd, const char *path)
{
	char *copy = xstrdup(path);
	const int folder = open(dirname(copy), O_RDONLY | O_CLOEXEC);
	const bool failed =
		folder < 0 ? syncfs(fd) : fsync(folder) && errno != EINVAL;
	const int err = failed ? -errno : 0;

	if (folder >= 0)
		close(folder);
	free(copy);
	return err;
}

int newfile_publish(int fd, const char *path)
{
	int err;

	if (give_name(fd, path))
		return -errno;
	/* The second sync is for the file's count of links. */
	err = sync_name(fd, path) ?: fsync(fd) ? -errno : 0;
	if (err)
		unlink(path);
	return err;
}

void newfile_end(void)
{
	if (*partial)
		unlink(partial);
}
