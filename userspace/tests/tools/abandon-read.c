// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: abandon-read FILE
 *
 * Starts a direct read through libaio and closes the file, so that the read
 * holds the last reference to it. Prints a line then, and waits for the read.
 */
#include <err.h>
#include <fcntl.h>
#include <libaio.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static _Alignas(4096) char block[4096];
	struct iocb request, *requests = &request;
	io_context_t context = NULL;
	struct io_event event;
	int fd;

	if (argc != 2)
		errx(2, "usage: abandon-read FILE");
	fd = open(argv[1], O_RDONLY | O_DIRECT);
	if (fd < 0)
		err(1, "%s", argv[1]);
	io_prep_pread(&request, fd, block, sizeof(block), 0);
	if (io_setup(1, &context) || io_submit(context, 1, &requests) != 1)
		errx(1, "cannot start the read");
	close(fd);
	puts("closed");
	fflush(stdout);
	if (io_getevents(context, 1, 1, &event, NULL) != 1 ||
	    event.res != sizeof(block))
		errx(1, "the read failed");
	return 0;
}
