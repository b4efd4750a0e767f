/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's settings. Each is declared once, in the table in settings.c. */
#ifndef CONTROL_SETTINGS_H
#define CONTROL_SETTINGS_H

#include <stdio.h>
#include <sys/types.h>

#include "base/report.h"

#define DEFAULT_CONFIG "/etc/urbd/urbdd.conf"

/* How a setting came by its value. Both are printable. */
struct setting_origin {
	char *text;
	char *source; /* "default", "--set", "--store" or FILE:LINE */
};

/* Each line that sets one adds to it. */
struct path_list {
	char **paths;
	u32 count;
};

struct settings {
	struct setting_origin *origins; /* private */
	struct path_list store;
	bool bdev_ioring;
	bool bdev_ioring_hipri;
	bool bdev_ioring_sqthread_poll;
	bool bdev_enable_discard;
	bool bdev_write_hints;
	u64 bdev_aio_max_queue_depth;
	u64 cache_size; /* or 0 */
	u64 memory_target;
	char *rocksdb_options_annex;
	u64 defrag_idle_ms;
	u64 slow_request_ms;
	u64 spin_us;
	u64 scrub_rate; /* bytes a second */
	gid_t nbd_group; /* NO_GROUP for none */
};

void settings_init(struct settings *settings);
void settings_destroy(struct settings *settings);

/* Cuts off spaces, then a pair of quotes, in place. */
char *setting_unwrap(char *text);
/* Applies @value, unwrapped in place, and notes that it came from @source. */
int settings_set(struct settings *settings, const char *key, char *value,
		 const char *source, struct error *error);
/* Applies KEY=VALUE. */
int settings_assign(struct settings *settings, const char *assignment,
		    struct error *error);

/* Puts the paths of --store in the place of the 'store' lines. */
int settings_name_stores(struct settings *settings, const char *const *paths,
			 size_t count, struct error *error);

/* Applies an INI file. After an error, some of it may have been applied. */
int settings_load(struct settings *settings, const char *path,
		  struct error *error);

void settings_for_each(const struct settings *settings,
		       void (*visit)(void *arg, const char *name,
				     const struct setting_origin *origin),
		       void *arg);

/* Lists the settings with their defaults. */
void settings_describe(FILE *out);

#endif
