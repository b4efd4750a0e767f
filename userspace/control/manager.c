// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/text.h"
#include "control/manager.h"

int manager_take_socket(const char *path)
{
	const int end = SD_LISTEN_FDS_START + sd_listen_fds(false);

	for (int fd = SD_LISTEN_FDS_START; fd < end; fd++) {
		if (sd_is_socket_unix(fd, SOCK_STREAM, true, path, 0) <= 0)
			continue;
		if (!access(path, F_OK))
			return fd;
		/* Its file was removed, so nobody can reach it. */
		close(fd);
	}
	return -1;
}

bool manager_keep_socket(const char *name, int fd)
{
	char *message = format_text("FDSTORE=1\nFDNAME=%s", name);
	bool kept;

	sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
	kept = sd_pid_notify_with_fds(0, false, message, &fd, 1) > 0;
	free(message);
	return kept;
}

bool manager_ready(void)
{
	return sd_notify(true, "READY=1") > 0;
}
