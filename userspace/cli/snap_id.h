/* SPDX-License-Identifier: GPL-2.0 */
/* Snapshots that are named by their ids. */
#ifndef CLI_SNAP_ID_H
#define CLI_SNAP_ID_H

#include "cli/command.h"
#include "control/message.h"

#define SNAP_ID_FLAG \
	FLAG("snap-id", 0, "N", "the snapshot's id, in place of its name")

/*
 * Finds the snapshot of @image that SNAP_ID_FLAG names. Gives its entry in
 * urbd.snap.List, to json_object_put().
 */
int args_snap_by_id(const struct args *args, const char *image,
		    json_object **snap, struct error *error);

#endif
