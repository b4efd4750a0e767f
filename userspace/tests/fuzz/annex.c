// SPDX-License-Identifier: GPL-2.0
/* RocksDB must understand whatever the annex lets through. */
#include <rocksdb/c.h>
#include <stdlib.h>
#include <string.h>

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
	return 0;
}
