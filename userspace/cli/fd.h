/* SPDX-License-Identifier: GPL-2.0 */
/* Pipes that someone else has set up. */
#ifndef CLI_FD_H
#define CLI_FD_H

#include <fcntl.h>
#include <poll.h>

#include "base/base.h"

/* After a failed read or write: whether to try again. @fd may not block. */
static inline bool fd_retry(int fd, short events)
{
	struct pollfd wanted = { .fd = fd, .events = events };

	return (errno == EAGAIN && poll(&wanted, 1, -1) > 0) || errno == EINTR;
}

/* The default of 64 KiB makes both ends wait for each other all the time. */
static inline void fd_widen_pipe(int fd)
{
	fcntl(fd, F_SETPIPE_SZ, (int)MiB);
}

#endif
