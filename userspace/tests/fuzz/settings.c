// SPDX-License-Identifier: GPL-2.0
/*
 * The input is a file of settings, and also the value of one of them: RocksDB
 * must understand whatever the annex lets through.
 */
#include <rocksdb/c.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "control/settings.h"
#include "store/kv/annex.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t len);

static void try_on_rocksdb(const char *text)
{
	rocksdb_options_t *base = rocksdb_options_create();
	rocksdb_options_t *options = rocksdb_options_create();
	char *problem = NULL;

	rocksdb_get_options_from_string(base, text, options, &problem);
	if (problem)
		abort();
	rocksdb_options_destroy(options);
	rocksdb_options_destroy(base);
}

static void try_as_file(const u8 *data, size_t len)
{
	const int fd = memfd_create("urbdd.conf", 0);
	char *path = format_text("/proc/self/fd/%d", fd);
	struct settings settings;
	struct error error;

	if (write(fd, data, len) != (ssize_t)len)
		abort();
	settings_init(&settings);
	if (settings_load(&settings, path, &error) && !strstr(error.text, path))
		abort();
	settings_destroy(&settings);
	free(path);
	close(fd);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	char *text = memcpy(xzalloc(len + 1), data, len);
	struct error error;
	char *options;

	if (!annex_parse(text, &options, &error)) {
		if (*options)
			try_on_rocksdb(options);
		free(options);
	}
	free(text);
	try_as_file(data, len);
	return 0;
}
