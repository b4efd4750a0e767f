// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "cli/defaults.h"
#include "cli/image.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "control/client.h"
#include "image/spec.h"

int args_image_size(const struct args *args, u64 *size, struct error *error)
{
	if (!args_value(args, "size"))
		return fail(error, -EINVAL,
			    "must specify --size, such as --size 10G");
	return args_size(args, "size", MiB, size, error);
}

json_object *params_about(const char *spec)
{
	json_object *params = json_object_new_object();

	json_set_string(params, "spec", spec);
	return params;
}

int image_fetch(const char *spec, json_object **image, struct error *error)
{
	return client_call("urbd.image.Get", params_about(spec), image, error);
}

int spec_params(const struct args *args, json_object **params,
		struct error *error)
{
	char *spec;
	const int err = args_spec(args, &spec, error);

	if (err)
		return err;
	*params = params_about(spec);
	free(spec);
	return 0;
}

static int resize(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Resizing image");
	json_object *params;
	u64 size = 0;
	int err = args_image_size(args, &size, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	json_set_u64(params, "size", size);
	json_set_bool(params, "allow_shrink", args_value(args, "allow-shrink"));
	err = client_call("urbd.image.Resize", params, NULL, error);
	return progress_end(&progress, err);
}

/* Without any of these flags, the daemon applies the options. */
static int add_trash_options(const struct args *args, json_object *params,
			     struct error *error)
{
	json_object *defaults;
	int err;

	if (!args->options[OPTION_TO_TRASH] &&
	    !args->options[OPTION_TRASH_SECONDS] &&
	    !args->options[OPTION_PARENT_TO_TRASH])
		return 0;
	err = defaults_fetch(args, json_get_string(params, "spec"), &defaults,
			     error);
	if (err)
		return err;
	json_set_bool(params, "to_trash",
		      default_number(defaults, OPTION_TO_TRASH));
	json_set_u64(params, "kept_seconds",
		     default_number(defaults, OPTION_TRASH_SECONDS));
	json_set_bool(params, "parent_to_trash",
		      default_number(defaults, OPTION_PARENT_TO_TRASH));
	json_object_put(defaults);
	return 0;
}

static int remove_image(const struct args *args, struct error *error)
{
	struct progress progress = new_progress(args, "Removing image");
	json_object *params = NULL;
	int err = spec_params(args, &params, error);

	err = err ?: add_trash_options(args, params, error);
	err = err   ?:
		      client_call("urbd.image.Remove", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	return progress_end(&progress, err);
}

/* As in rbd, the new name is in the old one's place by default. */
static int take_new_spec(struct operands *operands, const char *old,
			 json_object *params)
{
	const struct args *args = operands->args;
	struct error *error = operands->error;
	struct spec from, to;
	const struct spec_defaults place = {
		.pool = args_value(args, "dest-pool") ?: from.pool,
		.namespace =
			args_value(args, "dest-namespace") ?: from.namespace,
	};
	const char *text;
	char *whole;
	int err = take_path(operands, "dest", "destination image name", &text);

	err = err ?: spec_parse(old, NULL, &from, error);
	err = err ?: spec_parse(text, &place, &to, error);
	if (err)
		return err;
	if (!same_place(&from, &to))
		return fail(
			error, -EINVAL,
			"rename keeps an image in its pool and namespace: to move it, see 'urbd help migration prepare'");
	whole = spec_text(&to);
	json_set_string(params, "dest", whole);
	free(whole);
	return 0;
}

static int rename_image(const struct args *args, struct error *error)
{
	struct operands operands = { args, error, 0 };
	char *spec = NULL;
	int err = take_image(&operands, &spec);
	json_object *params = params_about(spec);

	err = err ?: take_new_spec(&operands, spec, params);
	err = err ?: take_no_more(&operands);
	err = err   ?:
		      client_call("urbd.image.Rename", json_object_get(params),
				  NULL, error);
	json_object_put(params);
	free(spec);
	return err;
}

const struct command image_commands[] = {
	{
		.name = "resize",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Grow or shrink an image, even while it is in use",
		.example = "urbd resize disk --size 20G",
		.flags = FLAGS(IMAGE_FLAGS, SIZE_FLAG,
			       FLAG("allow-shrink", 0, NULL,
				    "destroy what lies beyond the new size"),
			       PROGRESS_FLAG),
		.run = resize,
	},
	{
		.name = "rename",
		.aliases = { "mv" },
		.operands = "SPEC DEST",
		.max_operands = 2,
		.summary = "Rename an image, even while it is in use",
		.example = "urbd rename disk old-disk",
		.flags = FLAGS(IMAGE_FLAGS, DEST_FLAGS),
		.run = rename_image,
	},
	{
		.name = "remove",
		.aliases = { "rm" },
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Delete an image that is not in use",
		.example = "urbd rm disk",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = remove_image,
	},
	{ 0 },
};
