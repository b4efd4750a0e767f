// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "mirror/worker.h"

#define REAP_PAUSE MSEC
#define MAX_REAP_PAUSE SEC

struct worker {
	struct worker_job job;
	struct loop *loop;
	char *spec, *peer, *run_dir;
	struct job spawning;
	int err;
	pid_t pid;
	int fd;
	bool running, doomed;
	struct loop_op op;
	struct timer reaping;
	u64 pause;
	char packet[8 * KiB];
};

/* This process's, with @own for its run folder. To free(). */
static char **environment(char *own)
{
	size_t count = 0, kept = 1;
	char **all;

	while (environ[count])
		count++;
	all = xzalloc((count + 2) * sizeof(*all));
	all[0] = own;
	for (size_t i = 0; i < count; i++) {
		if (!has_prefix(environ[i], "URBD_RUN_DIR=") &&
		    !has_prefix(environ[i], "LISTEN_"))
			all[kept++] = environ[i];
	}
	return all;
}

static char *find_program(void)
{
	char own[PATH_MAX] = "";

	if (readlink("/proc/self/exe", own, sizeof(own) - 1) <= 0)
		return xstrdup("urbd");
	return format_text("%.*s/urbd", (int)(strrchr(own, '/') - own), own);
}

static int launch(struct worker *worker, int output)
{
	char *program = find_program();
	char *const words[] = {
		program,
		WORKER_FLAG,
		worker->spec,
		worker->peer,
		worker->job.snapshot ? WORKER_SNAPSHOT : NULL,
		NULL,
	};
	char **variables = environment(worker->run_dir);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t all, none;
	int err;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setsigmask(&attr, &none);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID |
						POSIX_SPAWN_SETSIGDEF |
						POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null",
					 O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDERR_FILENO);
	err = posix_spawnp(&worker->pid, program, &files, &attr, words,
			   variables);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attr);
	free((void *)variables);
	free(program);
	return -err;
}

/* On a helper thread, since the program may lie on a device of this daemon. */
static void spawn(struct job *job)
{
	struct worker *worker = container_of(job, struct worker, spawning);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		worker->err = -errno;
		return;
	}
	worker->fd = ends[0];
	worker->err = launch(worker, ends[1]);
	close(ends[1]);
}

static void finish(struct worker *worker, int err, const char *why)
{
	const struct worker_job job = worker->job;

	if (worker->fd >= 0)
		close(worker->fd);
	free(worker->spec);
	free(worker->peer);
	free(worker->run_dir);
	free(worker);
	job.ended(job.arg, err, why);
}

static void reap(struct timer *timer)
{
	struct worker *worker = container_of(timer, struct worker, reaping);
	struct error why = { "" };
	int status = 0, err = 0;

	if (!waitpid(worker->pid, &status, WNOHANG)) {
		worker->pause =
			MIN(2 * worker->pause + REAP_PAUSE, MAX_REAP_PAUSE);
		sched_timer(loop_sched(worker->loop), timer, worker->pause);
		return;
	}
	if (WIFSIGNALED(status))
		err = fail(&why, WTERMSIG(status) == SIGALRM ? -ETIME : -EINTR,
			   "the transfer's process died: %s",
			   strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		err = fail(&why, -EIO,
			   "the transfer's process ended with status %d",
			   WEXITSTATUS(status));
	finish(worker, err, why.text);
}

static void listen_to(struct worker *worker)
{
	io_uring_prep_recv(loop_sqe(worker->loop, &worker->op), worker->fd,
			   worker->packet, sizeof(worker->packet) - 1, 0);
}

static void received(struct loop_op *op, int result)
{
	struct worker *worker = container_of(op, struct worker, op);
	json_object *packet;

	if (result <= 0) {
		/* Until it is reaped, its number is nobody else's. */
		worker_kill(worker);
		reap(&worker->reaping);
		return;
	}
	worker->packet[result] = '\0';
	packet = json_tokener_parse(worker->packet);
	worker->job.heard(worker->job.arg, packet);
	json_object_put(packet);
	listen_to(worker);
}

static void spawned(struct job *job)
{
	struct worker *worker = container_of(job, struct worker, spawning);
	struct error why;

	if (worker->err) {
		fail(&why, 0,
		     "cannot run urbd, which belongs next to urbdd: %s",
		     strerror(-worker->err));
		finish(worker, worker->err, why.text);
		return;
	}
	worker->running = true;
	if (worker->doomed)
		worker_kill(worker);
	listen_to(worker);
}

struct worker *worker_start(struct loop *loop, const struct worker_job *job)
{
	struct worker *worker = xzalloc(sizeof(*worker));

	worker->job = *job;
	worker->loop = loop;
	worker->spec = xstrdup(job->spec);
	worker->peer = xstrdup(job->peer);
	worker->run_dir = format_text("URBD_RUN_DIR=%s", job->run_dir);
	worker->fd = -1;
	worker->op.done = received;
	worker->reaping.fire = reap;
	worker->spawning = (struct job){ .work = spawn, .done = spawned };
	sched_job(loop_sched(loop), LANE_CONTROL, &worker->spawning);
	return worker;
}

void worker_kill(struct worker *worker)
{
	worker->doomed = true;
	if (worker->running)
		kill(-worker->pid, SIGKILL);
}
