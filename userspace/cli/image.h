/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands for images share. */
#ifndef CLI_IMAGE_H
#define CLI_IMAGE_H

#include "cli/command.h"
#include "control/message.h"

#define SIZE_FLAG FLAG("size", 's', "SIZE", "such as 10G; a bare number is MiB")

/* Reads SIZE_FLAG, which must be there. */
int args_image_size(const struct args *args, u64 *size, struct error *error);

/* The parameters of a call, with @spec as their "spec". */
json_object *params_about(const char *spec);
/* Asks the daemon to describe it. *@image is to put. */
int image_fetch(const char *spec, json_object **image, struct error *error);

/* Makes the parameters of a call, with the "spec" that @args name. */
int spec_params(const struct args *args, json_object **params,
		struct error *error);

#endif
