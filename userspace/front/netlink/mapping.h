/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Mappings: the images that are open for the module's devices. The daemon has a
 * channel only while it has mappings, so it needs neither the module nor
 * privileges until then. Only the I/O thread may call.
 */
#ifndef FRONT_NETLINK_MAPPING_H
#define FRONT_NETLINK_MAPPING_H

#include "control/module.h"
#include "front/front.h"

/* Starts zeroed but for @env and an empty @all. */
struct mappings {
	const struct front_env *env;
	struct list all;
	/* By image_is_remote(): a lost cluster keeps only its own buffers. */
	struct shared_channel {
		struct module_channel *channel;
		u32 users;
	} shared[2];
	u32 channels; /* with those that are closing */
	u32 busy; /* mappings that wait for a lock or for the module */
};

struct map_request {
	const char *spec; /* of an image, or NULL_PREFIX and a size */
	bool read_only;
	bool no_trim;
	u32 queue_depth;
	u32 timeout;
};

/* Makes a device and finishes @call, whose parameters @request may point to. */
void mapping_add(struct mappings *mappings, const struct map_request *request,
		 struct call *call);

/*
 * Serves a device of this store that an earlier daemon left, or logs why not.
 */
void mapping_adopt(struct mappings *mappings,
		   const struct module_device *device);

/* Leaves all devices waiting. Call after each turn until it gives true. */
bool mappings_stop(struct mappings *mappings);

#endif
