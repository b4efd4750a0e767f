// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: migration-load URI MODEL STOP READY
 *
 * Over one connection, writes, zeroes and reads ranges of any alignment, does
 * the same to the file MODEL, and fails if the two differ or a request fails.
 * It makes the file READY now and then, and ends once the file STOP exists.
 */
#include <err.h>
#include <fcntl.h>
#include <libnbd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/base.h"

#define MAX_LENGTH (96 * KiB)
#define BURST 32
#define PAUSE_US 10000

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", nbd_get_error());
}

static void one_request(struct nbd_handle *nbd, u8 *model, u64 size)
{
	static u8 buffer[MAX_LENGTH];
	const u64 at = random() % size;
	const u64 wanted = 1 + random() % MAX_LENGTH;
	const u64 length = MIN(wanted, size - at);
	const long choice = random() % 8;

	if (choice < 3) {
		memset(model + at, (int)(1 + random() % 255), length);
		check(nbd_pwrite(nbd, model + at, length, at, 0));
	} else if (choice == 3) {
		memset(model + at, 0, length);
		check(nbd_zero(nbd, length, at, 0));
	} else {
		check(nbd_pread(nbd, buffer, length, at, 0));
		if (memcmp(buffer, model + at, length) != 0)
			errx(1, "wrong data in %llu bytes at %llu", length, at);
	}
}

int main(int argc, char **argv)
{
	struct nbd_handle *nbd = nbd_create();
	u8 *model;
	u64 size;

	if (argc != 5)
		errx(2, "usage: migration-load URI MODEL STOP READY");
	check(nbd_connect_uri(nbd, argv[1]));
	size = nbd_get_size(nbd);
	model = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
		     open(argv[2], O_RDWR), 0);
	if (model == MAP_FAILED)
		err(1, "%s", argv[2]);
	while (access(argv[3], F_OK)) {
		for (int i = 0; i < BURST; i++)
			one_request(nbd, model, size);
		close(creat(argv[4], 0600));
		usleep(PAUSE_US);
	}
	check(nbd_shutdown(nbd, 0));
	nbd_close(nbd);
	return 0;
}
