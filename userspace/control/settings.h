/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's settings. Each is declared once, in the table in settings.c. */
#ifndef CONTROL_SETTINGS_H
#define CONTROL_SETTINGS_H

#include <stdio.h>
#include <sys/types.h>

#include "base/report.h"

struct settings {
	u64 memory_target;
	u64 spin_us;
	u64 scrub_rate; /* bytes a second */
	gid_t nbd_group; /* NO_GROUP for none */
};

void settings_init(struct settings *settings);

/* Applies KEY=VALUE. */
int settings_assign(struct settings *settings, const char *assignment,
		    struct error *error);

/* Applies an INI file. After an error, some of it may have been applied. */
int settings_load(struct settings *settings, const char *path,
		  struct error *error);

/* Lists the settings with their defaults. */
void settings_describe(FILE *out);

#endif
