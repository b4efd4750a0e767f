// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "cli/defaults.h"
#include "cli/image.h"
#include "cli/output.h"
#include "control/client.h"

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

static bool has_kind(json_object *fault, const char *kind)
{
	return !strcmp(json_get_string(fault, "kind"), kind);
}

static void print_fault(json_object *fault)
{
	const u64 offset = json_get_u64(fault, "offset");
	char *store = escape_text(json_get_string(fault, "store") ?: "");

	printf("%s: ", json_get_string(fault, "image"));
	if (has_kind(fault, "missing_store"))
		printf("not checked, since the store %s is missing\n", store);
	else if (has_kind(fault, "lost_store"))
		puts("not checked, since it has objects on a store that was given up");
	else if (has_kind(fault, "index"))
		printf("offset %llu: the index is unreadable, so the rest was not checked\n",
		       offset);
	else
		printf("offset %llu: %llu bytes are damaged\n", offset,
		       json_get_u64(fault, "length"));
	free(store);
}

/* What to do about the first fault. */
static const char *scrub_advice(json_object *fault)
{
	if (has_kind(fault, "missing_store"))
		return "a store is missing: bring it back and restart urbdd, or give it up with 'urbd store rm --force'";
	if (has_kind(fault, "lost_store"))
		return "objects are lost: copy what is left of those images, and remove them";
	return "found damage: rewrite or discard the damaged ranges; for a damaged index, run 'urbd store check'";
}

static void print_scrub(json_object *result)
{
	const u64 images = json_get_u64(result, "images");
	json_object *fault;

	json_for_each(fault, json_get(result, "errors"))
		print_fault(fault);
	if (json_get_u64(result, "unlisted_errors"))
		printf("and %llu more\n",
		       json_get_u64(result, "unlisted_errors"));
	printf("checked %s in %llu image%s: %s damaged\n",
	       size_text(json_get_u64(result, "checked_bytes")).text, images,
	       images == 1 ? "" : "s",
	       size_text(json_get_u64(result, "bad_bytes")).text);
}

/* Calls @method for the image that is named, or else for all. */
static int call_for_any(const struct args *args, const char *method,
			const char *activity, json_object **result,
			struct error *error)
{
	struct progress progress = new_progress(args, activity);
	json_object *params = NULL;
	int err = 0;

	if (args->nr_operands || args_value(args, "image") ||
	    args_value(args, "pool") || args_value(args, "namespace"))
		err = spec_params(args, &params, error);
	err = err   ?:
		      client_stream(method, params, progress_update, &progress,
				    result, error);
	return progress_end(&progress, err);
}

static int scrub(const struct args *args, struct error *error)
{
	json_object *result = NULL, *fault;
	int err = call_for_any(args, "urbd.image.Scrub", "Scrubbing", &result,
			       error);

	if (err)
		return err;
	if (!print_json(args, result))
		print_scrub(result);
	fault = json_item(json_get(result, "errors"), 0);
	if (fault)
		err = fail(error, -EIO, "%s", scrub_advice(fault));
	json_object_put(result);
	return err;
}

static int defrag(const struct args *args, struct error *error)
{
	json_object *result = NULL;
	int err = call_for_any(args, "urbd.image.Defrag", "Defragmenting",
			       &result, error);

	if (err)
		return err;
	if (!print_json(args, result))
		printf("moved %s; %s in %llu pieces, from %llu\n",
		       size_text(json_get_u64(result, "moved_bytes")).text,
		       size_text(json_get_u64(result, "data_bytes")).text,
		       json_get_u64(result, "pieces_after"),
		       json_get_u64(result, "pieces_before"));
	if (json_get_u64(result, "bad_bytes"))
		err = fail(
			error, -EIO,
			"%s is damaged, and stays where it is; 'urbd scrub' names the images",
			size_text(json_get_u64(result, "bad_bytes")).text);
	json_object_put(result);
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
		.name = "remove",
		.aliases = { "rm" },
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Delete an image that is not in use",
		.example = "urbd rm disk",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = remove_image,
	},
	{
		.name = "scrub",
		.operands = "[SPEC]",
		.max_operands = 1,
		.summary = "Verify the checksums of one image, or of all",
		.example = "urbd scrub",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, FORMAT_FLAGS,
			       PROGRESS_FLAG),
		.run = scrub,
	},
	{
		.name = "defrag",
		.operands = "[SPEC]",
		.max_operands = 1,
		.summary =
			"Put the blocks of one image, or of all, in order on the disk",
		.example = "urbd defrag disk",
		.flags = FLAGS(IMAGE_FLAGS, SNAP_FLAG, FORMAT_FLAGS,
			       PROGRESS_FLAG),
		.run = defrag,
	},
	{ 0 },
};
