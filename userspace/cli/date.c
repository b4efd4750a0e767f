// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/date.h"

#define DATE "/bin/date"

/* Gives a positive errno, as posix_spawn() does. */
static int spawn_date(const char *text, int output, pid_t *pid)
{
	char *const argv[] = { (char *)DATE, (char *)"--date", (char *)text,
			       (char *)"+%s", NULL };
	posix_spawn_file_actions_t actions;
	int err;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
					 O_WRONLY, 0);
	err = posix_spawn(pid, DATE, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return err;
}

/* @answer stays empty if @text is no date. */
static int ask_date(const char *text, char *answer, size_t room)
{
	int ends[2], err;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	err = spawn_date(text, ends[1], &pid);
	close(ends[1]);
	if (!err) {
		waitpid(pid, NULL, 0);
		if (read(ends[0], answer, room - 1) < 0)
			err = errno;
	}
	close(ends[0]);
	return -err;
}

int args_date(const struct args *args, const char *name, u64 *out,
	      struct error *error)
{
	const char *text = args_value(args, name);
	char answer[32] = "";
	long long seconds;
	int err;

	if (!text)
		return 0;
	/* date(1) would take a blank text for the last midnight. */
	err = text[strspn(text, " \t\n\v\f\r")] ?
		      ask_date(text, answer, sizeof(answer)) :
		      0;
	if (err)
		return fail(error, err, "cannot run " DATE ": %s",
			    strerror(-err));
	if (!*answer)
		return fail(
			error, -EINVAL,
			"--%s: '%s' is no date: write one such as '2030-01-31 18:00' or '2 weeks'",
			name, text);
	seconds = strtoll(answer, NULL, 10);
	*out = MAX(seconds, 0);
	return 0;
}
