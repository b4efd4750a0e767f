// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: nbd-status URI CONTEXT...
 *
 * Prints "ready" once it is connected. Then for each line "OFFSET LENGTH" of
 * its input it asks about all the contexts at once, and prints a line for each.
 */
#include <err.h>
#include <libnbd.h>
#include <stdio.h>
#include <stdlib.h>

static int print_extents(void *arg, const char *context, uint64_t offset,
			 uint32_t *entries, size_t count, int *error)
{
	fputs(context, stdout);
	for (size_t i = 0; i < count; i += 2)
		printf(" %u=%u", entries[i], entries[i + 1]);
	putchar('\n');
	return 0;
}

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", nbd_get_error());
}

int main(int argc, char **argv)
{
	const nbd_extent_callback callback = { .callback = print_extents };
	struct nbd_handle *nbd = nbd_create();
	char line[64], *rest;

	if (argc < 3)
		errx(2, "usage: nbd-status URI CONTEXT...");
	setlinebuf(stdout);
	for (int i = 2; i < argc; i++)
		check(nbd_add_meta_context(nbd, argv[i]));
	check(nbd_connect_uri(nbd, argv[1]));
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		const uint64_t offset = strtoull(line, &rest, 0);

		check(nbd_block_status(nbd, strtoull(rest, NULL, 0), offset,
				       callback, 0));
	}
	nbd_close(nbd);
	return 0;
}
