/* SPDX-License-Identifier: GPL-2.0 */
/* What `urbd map` and `urbd unmap` are asked for, with -o or with flags. */
#ifndef CLI_MAP_OPTIONS_H
#define CLI_MAP_OPTIONS_H

#include "cli/command.h"
#include "control/message.h"

struct map_options {
	bool read_only;
	bool exclusive;
	bool no_trim;
	bool no_udev; /* do not wait for its links */
	u32 timeout; /* seconds that I/O waits for a daemon; 0 for no limit */
	u32 queue_depth; /* 0 for the driver's own */
};

/* For a device of the type @type, as -t takes it, and the image @spec. */
int args_map_options(const struct args *args, const char *type,
		     const char *spec, struct map_options *options,
		     struct error *error);
int args_unmap_options(const struct args *args, bool *force,
		       struct error *error);

/* The parameters that the daemon's methods for mapping share. */
json_object *map_params(const char *spec, const struct map_options *options);

#endif
