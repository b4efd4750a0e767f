/* SPDX-License-Identifier: GPL-2.0 */
/* The methods for images and the store. Only the I/O thread may call. */
#ifndef CONTROL_METHODS_H
#define CONTROL_METHODS_H

#include "control/call.h"
#include "control/settings.h"
#include "image/catalog.h"

/* The context of these methods. */
struct served {
	struct sched *sched;
	struct store *store;
	struct catalog *catalog;
	const struct settings *settings;
	const char *path; /* the store's, with no symbolic link */
	/* The store's counters when a scrub of everything last found no fault.
	 */
	u64 cleared_bad_reads;
	u64 cleared_retries;
};

extern const struct method diff_methods[];
extern const struct method image_methods[];
extern const struct method scrub_methods[];
extern const struct method store_methods[];

#endif
