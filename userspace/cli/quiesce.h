/* SPDX-License-Identifier: GPL-2.0 */
/* Taking a snapshot with the images' filesystems frozen. */
#ifndef CLI_QUIESCE_H
#define CLI_QUIESCE_H

#include "cli/command.h"
#include "control/message.h"

/* clang-format off */
#define QUIESCE_FLAGS \
	FLAG("skip-quiesce", 0, NULL, "freeze nothing"), \
	FLAG("ignore-quiesce-error", 0, NULL, "go on if freezing fails")
/* clang-format on */

/*
 * Calls @method with @params, which stay the caller's. @images is an array of
 * specs; the options are those of the first.
 */
int quiesced_call(const struct args *args, json_object *images,
		  const char *method, json_object *params, struct error *error);

#endif
