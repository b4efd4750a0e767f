// SPDX-License-Identifier: GPL-2.0
/*
 * The pid that /proc/locks shows for a flock() is that of the caller, which may
 * have forked and gone. So a holder also takes a record lock, which ends with
 * its process, and one that has none is looked for among open descriptors.
 */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/attribute.h"
#include "device/holder.h"

/* A task's flag in /proc/PID/stat: a signal has killed it, or it is exiting. */
#define TASK_ENDING (0x400 | 0x4)

static const struct flock announcement = { .l_type = F_WRLCK, .l_len = 1 };

/* @text is empty if the process has gone. */
static void read_proc(pid_t pid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	attribute_read(AT_FDCWD, path, text, size);
}

static bool is_killed(pid_t pid)
{
	static const char key[] = "\nShdPnd:";
	const char *pending;
	char text[4096];

	read_proc(pid, "status", text, sizeof(text));
	pending = strstr(text, key);
	return pending &&
	       strtoull(pending + strlen(key), NULL, 16) & 1 << (SIGKILL - 1);
}

static bool is_exiting(pid_t pid)
{
	const char *field;
	char text[1024];

	read_proc(pid, "stat", text, sizeof(text));
	/* The flags are the seventh field after the command's name. */
	field = strrchr(text, ')');
	for (int i = 0; field && i < 7; i++)
		field = strchr(field + 1, ' ');
	return field && strtoul(field, NULL, 10) & TASK_ENDING;
}

static bool name_if_alive(pid_t pid, struct holder *holder)
{
	char command[32];

	holder->pid = pid;
	if (!pid) {
		strcpy(holder->name, "a process in another container");
		return true;
	}
	read_proc(pid, "comm", command, sizeof(command));
	snprintf(holder->name, sizeof(holder->name), "process %d (%s)", pid,
		 command);
	return !is_killed(pid) && !is_exiting(pid);
}

/* @link is /proc/PID/fd/N. Gives PID if that descriptor has locked @file. */
static pid_t locker(const char *link, const struct stat *file)
{
	const pid_t pid = (pid_t)strtol(link + strlen("/proc/"), NULL, 10);
	char name[32], text[1024];
	struct stat st;

	snprintf(name, sizeof(name), "fdinfo%s", strrchr(link, '/'));
	read_proc(pid, name, text, sizeof(text));
	/* Last, since stat() can hang on another's network filesystem. */
	if (!strstr(text, " FLOCK ") || stat(link, &st))
		return 0;
	return st.st_dev == file->st_dev && st.st_ino == file->st_ino ? pid : 0;
}

static bool search_descriptors(int fd, struct holder *holder)
{
	bool found = false;
	struct stat file;
	glob_t links;

	if (fstat(fd, &file) ||
	    glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links))
		return false;
	for (size_t i = 0; i < links.gl_pathc && !found; i++) {
		const pid_t pid = locker(links.gl_pathv[i], &file);

		found = pid && name_if_alive(pid, holder);
	}
	globfree(&links);
	return found;
}

void holder_announce(int fd)
{
	fcntl(fd, F_SETLK, &announcement);
}

bool holder_find(int fd, struct holder *holder)
{
	struct flock lock = announcement;

	if (!fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK &&
	    lock.l_pid >= 0)
		return name_if_alive(lock.l_pid, holder);
	return search_descriptors(fd, holder);
}
