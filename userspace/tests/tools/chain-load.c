// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: chain-load STOP URI...
 *
 * Writes 1 to the first 8 bytes of each image in turn, then 2, and so on, until
 * the file STOP exists. Each write waits for the one before it, so at any
 * instant no image is ahead of an earlier one, or the last behind by two.
 */
#include <err.h>
#include <libnbd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base.h"

int main(int argc, char **argv)
{
	struct nbd_handle **images;
	u64 block[512] = { 0 };

	if (argc < 3)
		errx(2, "usage: chain-load STOP URI...");
	images = xzalloc(argc * sizeof(struct nbd_handle *));
	for (int i = 2; i < argc; i++) {
		images[i] = nbd_create();
		if (!images[i] || nbd_connect_uri(images[i], argv[i]))
			errx(1, "%s", nbd_get_error());
	}
	while (access(argv[1], F_OK)) {
		block[0]++;
		for (int i = 2; i < argc; i++) {
			if (nbd_pwrite(images[i], block, sizeof(block), 0, 0))
				errx(1, "%s", nbd_get_error());
		}
	}
	for (int i = 2; i < argc; i++)
		nbd_close(images[i]);
	free(images);
	return 0;
}
