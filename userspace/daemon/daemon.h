/* SPDX-License-Identifier: GPL-2.0 */
/* What urbdd does. Each call is the whole work of the process. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "control/settings.h"
#include "daemon/sides.h"
#include "store/check.h"

/* Serves the stores at @paths until SIGTERM. */
int daemon_serve(const char *const *paths, size_t count,
		 const struct settings *settings, struct error *error);

/* With a @size of 0, the store takes all of the file or device. */
int offline_create(const char *path, u64 size, bool sparse, struct sides *sides,
		   struct error *error);

int offline_migrate(const char *path, struct sides *sides, bool quiet,
		    struct error *error);

/* Copies RocksDB's files into @folder, which is new or empty. */
int offline_export_db(const char *path, const char *folder, bool quiet,
		      struct error *error);

/* Prints each fault. Of @options, the callbacks are ignored. */
int offline_check(const char *path, struct check_options options, bool quiet,
		  struct error *error);

#endif
