// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: forbid WHAT[,WHAT...] refuse|kill COMMAND...
 *
 * Runs a command under a seccomp filter, as a container does. The system calls
 * that it names fail with EPERM, or end the process.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/base.h"

static const struct {
	const char *name;
	u32 number;
} calls[] = {
	{ "io_uring_setup", SYS_io_uring_setup },
	{ "io_uring_enter", SYS_io_uring_enter },
	{ "io_uring_register", SYS_io_uring_register },
	{ "io_setup", SYS_io_setup },
};

static void forbid(const char *name, u32 action)
{
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		struct sock_filter filter[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
				 offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0,
				 1),
			BPF_STMT(BPF_RET | BPF_K, action),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		const struct sock_fprog program = { ARRAY_SIZE(filter),
						    filter };

		if (strcmp(name, calls[i].name) != 0)
			continue;
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
			err(2, "cannot set the filter");
		return;
	}
	errx(2, "no system call '%s' is known here", name);
}

int main(int argc, char **argv)
{
	const char *name;

	if (argc < 4)
		errx(2, "usage: forbid WHAT[,WHAT...] refuse|kill COMMAND...");
	while ((name = strsep(&argv[1], ",")))
		forbid(name, strcmp(argv[2], "kill") ?
				     SECCOMP_RET_ERRNO | EPERM :
				     SECCOMP_RET_KILL_PROCESS);
	execvp(argv[3], argv + 3);
	err(2, "cannot run %s", argv[3]);
}
