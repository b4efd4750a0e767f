/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Images that are mapped through the kernel's nbd driver. The daemon hands the
 * driver one end of a socket pair, and keeps the image open and locked for as
 * long as the device exists. Only the I/O thread may call.
 */
#ifndef FRONT_NBD_MAPPING_H
#define FRONT_NBD_MAPPING_H

#include "front/nbd/connection.h"

struct nbd_mappings {
	/* Private. */
	const struct front_env *env;
	struct connections *connections;
	struct list all;
	bool stopping;
};

/* Takes over the devices that an earlier daemon of this store left waiting. */
void nbd_mappings_start(struct nbd_mappings *set, const struct front_env *env,
			struct connections *connections);

/*
 * Call after each turn of the loop until it gives true, and only then stop the
 * connections. The images stay locked, so no client writes under a device.
 */
bool nbd_mappings_stop(struct nbd_mappings *set);

/* Frees the mappings once every connection has gone. Their devices stay. */
void nbd_mappings_release(struct nbd_mappings *set);

/* Takes "spec", "read_only" and "timeout", and gives the device's "index". */
void nbd_mapping_create(struct nbd_mappings *set, struct call *call);

#endif
