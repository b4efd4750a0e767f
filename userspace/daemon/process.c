// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "base/resident.h"
#include "control/manager.h"
#include "daemon/process.h"

static int ready_fd = -1;
static atomic_bool detached;

/*
 * Drops the line if the logger is behind. syslog() would wait, for ever if the
 * logger is writing to a device that this thread serves.
 */
static void send_to_syslog(enum report_level level, const char *line)
{
	static const struct sockaddr_un logger = { AF_UNIX, _PATH_LOG };
	const int fd =
		socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return;
	if (!connect(fd, (const struct sockaddr *)&logger, sizeof(logger)))
		dprintf(fd, "<%d>urbdd[%d]: %s", LOG_DAEMON | level, getpid(),
			line);
	close(fd);
}

static void log_line(enum report_level level, const char *line)
{
	if (detached)
		send_to_syslog(level, line);
	else if (level != REPORT_INFO || ready_fd < 0)
		fprintf(stderr, "urbdd: %s\n", line);
}

static int await_child(pid_t child, int fd)
{
	int status;
	char byte;

	if (read(fd, &byte, 1) == 1)
		return 0;
	if (waitpid(child, &status, 0) < 0)
		return EXIT_FAILURE;
	if (WIFEXITED(status))
		return WEXITSTATUS(status) ?: EXIT_FAILURE;
	report(REPORT_ERROR, "died while starting: %s",
	       strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int process_fork(struct error *error)
{
	int ends[2];
	pid_t child;

	/* Do not keep the caller's pipes and locks alive. */
	closefrom(STDERR_FILENO + 1);
	if (pipe2(ends, O_CLOEXEC) || (child = fork()) < 0)
		return fail(error, -errno, "cannot fork: %s", strerror(errno));
	if (child) {
		close(ends[1]);
		_exit(await_child(child, ends[0]));
	}
	close(ends[0]);
	ready_fd = ends[1];
	return 0;
}

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

int process_prepare(struct error *error)
{
	sigset_t stop;
	int fd;

	report_to(log_line);
	/* What one thread's cache gives up must be of use to another's. */
	mallopt(M_ARENA_MAX, 1);
	umask(0077);
	raise_limit(RLIMIT_NOFILE);
	/*
	 * Reclaiming memory must never wait for a device that this process
	 * serves. Both need the privilege that mapping such a device needs.
	 */
	prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0);
	resident_lock();
	raise_limit(RLIMIT_MEMLOCK);

	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	fd = signalfd(-1, &stop, SFD_CLOEXEC);
	if (fd < 0)
		return fail(error, -errno, "cannot watch for signals: %s",
			    strerror(errno));
	return fd;
}

void process_ready(void)
{
	int null;

	/* The journal reads stderr, but would make its writer wait. */
	detached = manager_ready();
	if (ready_fd < 0)
		return;
	setsid();
	if (chdir("/"))
		report(REPORT_WARNING, "cannot leave the working directory");
	detached = true;
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	if (write(ready_fd, "", 1) != 1)
		report(REPORT_INFO, "the starting command did not wait");
	close(ready_fd);
}
