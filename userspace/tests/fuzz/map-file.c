// SPDX-License-Identifier: GPL-2.0
/* The input is a line of a map file. Its words must lie in it, in order. */
#include <stdlib.h>
#include <string.h>

#include "cli/map_file.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *const line = memcpy(xzalloc(size + 1), data, size);
	char *words[MAP_FILE_WORDS];
	const char *end = line;
	struct error error;
	const int count = map_file_split(line, size, words, &error);

	for (int i = 0; i < count; i++) {
		if (words[i] < end || !*words[i])
			abort();
		end = words[i] + strlen(words[i]) + 1;
	}
	if (end > line + size + 1)
		abort();
	free(line);
	return 0;
}
