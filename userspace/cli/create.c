// SPDX-License-Identifier: GPL-2.0
#include "cli/image.h"
#include "cli/shape.h"
#include "control/client.h"

static int create(const struct args *args, struct error *error)
{
	struct shape shape = { 0 };
	json_object *params;
	int err = args_image_size(args, &shape.size, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	err = default_shape(args, json_get_string(params, "spec"), &shape,
			    error);
	err = err ?: args_shape(args, &shape, error);
	if (err) {
		json_object_put(params);
		return err;
	}
	shape_params(params, &shape);
	return client_call("urbd.image.Create", params, NULL, error);
}

const struct command create_commands[] = {
	{
		.name = "create",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Create an empty image",
		.example = "urbd create disk --size 10G",
		.flags = FLAGS(IMAGE_FLAGS, SIZE_FLAG, SHAPE_FLAGS,
			       FLAG("no-progress", 0, NULL, NULL)),
		.run = create,
	},
	{ 0 },
};
