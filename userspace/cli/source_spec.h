/* SPDX-License-Identifier: GPL-2.0 */
/* The sources of `migration prepare --import-only`. */
#ifndef CLI_SOURCE_SPEC_H
#define CLI_SOURCE_SPEC_H

#include "base/report.h"

#define SOURCE_SPEC_MAX_BYTES (16 * KiB)

/* Both are to free(). */
struct source {
	char *address; /* as remote/remote.h takes it */
	char *shown; /* as rbd's JSON, or a ceph: spec */
};

/* Reads rbd's JSON. A relative path in it starts from the folder @here. */
int source_from_json(const char *text, const char *here, struct source *source,
		     struct error *error);
/* Reads a path or an NBD URI. */
int source_from_word(const char *word, const char *here, struct source *source,
		     struct error *error);

#endif
