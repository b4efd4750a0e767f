// SPDX-License-Identifier: GPL-2.0
#include "cli/image.h"
#include "cli/output.h"
#include "cli/shape.h"
#include "control/client.h"

static int create(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Thick provisioning");
	const bool thick = args_value(args, "thick-provision");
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
	json_set_bool(params, "thick", thick);
	err = client_call("urbd.image.Create", params, NULL, error);
	return thick ? progress_end(&progress, err) : err;
}

const struct command create_commands[] = {
	{
		.name = "create",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Create an empty image",
		.example = "urbd create disk --size 10G",
		.flags = FLAGS(IMAGE_FLAGS, SIZE_FLAG, SHAPE_FLAGS,
			       FLAG("thick-provision", 0, NULL,
				    "keep room in the store for all of it"),
			       PROGRESS_FLAG),
		.run = create,
	},
	{ 0 },
};
