// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "control/listener.h"
#include "daemon/rundir.h"

static int cannot(const char *what, const char *path, struct error *error)
{
	return fail(error, -errno,
		    "cannot %s %s: %s; URBD_RUN_DIR chooses another run folder",
		    what, path, strerror(errno));
}

static int find_folder(struct run_dir *dir, struct error *error)
{
	char *wanted = run_dir_path();
	struct stat st;
	int err = 0;

	if (mkdir(wanted, 0700) && errno != EEXIST)
		err = cannot("create", wanted, error);
	else if (!(dir->path = realpath(wanted, NULL)) || stat(dir->path, &st))
		err = cannot("use", wanted, error);
	else if (!S_ISDIR(st.st_mode))
		err = fail(error, -ENOTDIR, "the run folder %s is not a folder",
			   wanted);
	else if (st.st_uid != geteuid() || st.st_mode & S_IWOTH)
		err = fail(
			error, -EACCES,
			"the run folder %s belongs to another user or is open to all: set URBD_RUN_DIR to a folder of this user's own",
			wanted);
	free(wanted);
	return err;
}

/* Gives -ESTALE if a daemon that was leaving got in the way. */
static int lock_pid_file(struct run_dir *dir, struct error *error)
{
	struct flock lock = { .l_type = F_WRLCK };
	struct stat st;

	if (!fcntl(dir->pid_fd, F_SETLK, &lock))
		return fstat(dir->pid_fd, &st) || st.st_nlink ? 0 : -ESTALE;
	if (fcntl(dir->pid_fd, F_GETLK, &lock))
		return cannot("lock", dir->pid_path, error);
	if (lock.l_type == F_UNLCK)
		return -ESTALE;
	return fail(
		error, -EBUSY,
		"another urbdd (process %d) uses the run folder %s: stop it, or set URBD_RUN_DIR to another folder",
		lock.l_pid, dir->path);
}

static int write_pid_file(struct run_dir *dir, struct error *error)
{
	int err;

	dir->pid_path = format_text("%s/" PID_FILE, dir->path);
	do {
		dir->pid_fd =
			open(dir->pid_path,
			     O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (dir->pid_fd < 0)
			return cannot("create", dir->pid_path, error);
		err = lock_pid_file(dir, error);
		if (err) {
			close(dir->pid_fd);
			dir->pid_fd = -1;
		}
	} while (err == -ESTALE);
	if (!err && (ftruncate(dir->pid_fd, 0) ||
		     dprintf(dir->pid_fd, "%d\n", getpid()) < 0))
		err = cannot("write", dir->pid_path, error);
	return err;
}

static bool holds_other_files(const char *path)
{
	static const char *const ours[] = {
		".", "..", CONTROL_SOCKET, FREEZE_LOCKS, NBD_SOCKET, PID_FILE
	};
	DIR *folder = opendir(path);
	const struct dirent *entry;
	bool known = true;

	if (!folder)
		return true;
	while (known && (entry = readdir(folder))) {
		known = false;
		for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
			known |= !strcmp(entry->d_name, ours[i]);
	}
	closedir(folder);
	return !known;
}

/* A folder that also holds the user's files keeps the access that it has. */
static int set_access(const char *path, gid_t group, struct error *error)
{
	struct stat st;

	if (!holds_other_files(path)) {
		if (chown(path, (uid_t)-1, group))
			return fail(
				error, -errno,
				"cannot give %s to nbd_group: %s; the daemon's user must be in that group",
				path, strerror(errno));
		if (chmod(path, group == NO_GROUP ? 0700 : 0710))
			return cannot("protect", path, error);
		return 0;
	}
	if (group == NO_GROUP ||
	    (!stat(path, &st) &&
	     st.st_mode & (st.st_gid == group ? S_IXGRP : S_IXOTH)))
		return 0;
	return fail(
		error, -EACCES,
		"nbd_group cannot enter %s, and opening it would expose the other files there: set URBD_RUN_DIR to a folder of its own",
		path);
}

int run_dir_claim(struct run_dir *dir, gid_t group, struct error *error)
{
	int err;

	*dir = (struct run_dir){ .pid_fd = -1 };
	err = find_folder(dir, error);
	err = err ?: write_pid_file(dir, error);
	err = err ?: set_access(dir->path, group, error);
	if (err)
		run_dir_release(dir);
	return err;
}

void run_dir_release(struct run_dir *dir)
{
	if (dir->pid_fd >= 0) {
		unlink(dir->pid_path);
		close(dir->pid_fd);
	}
	free(dir->pid_path);
	free(dir->path);
}
