// SPDX-License-Identifier: GPL-2.0
/* The commands that go through images' data: scrub, defrag and sparsify. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/output.h"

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
	json_object *params = NULL;
	int err = 0;

	if (args->nr_operands || args_value(args, "image") ||
	    args_value(args, "pool") || args_value(args, "namespace"))
		err = spec_params(args, &params, error);
	return err   ?:
		       call_with_progress(args, activity, method, params,
					  result, error);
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

static int sparsify(const struct args *args, struct error *error)
{
	u64 size = BLOCK_BYTES;
	json_object *params;
	int err = args_size(args, "sparse-size", 1, &size, error);

	err = err ?: spec_params(args, &params, error);
	if (err)
		return err;
	json_set_u64(params, "sparse_size", size);
	return call_with_progress(args, "Image sparsify", "urbd.image.Sparsify",
				  params, NULL, error);
}

const struct command upkeep_commands[] = {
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
	{
		.name = "sparsify",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Discard the objects that hold only zeros",
		.example = "urbd sparsify disk",
		.flags = FLAGS(
			IMAGE_FLAGS,
			FLAG("sparse-size", 0, "SIZE",
			     "checked as rbd does; runs of 4K are always freed"),
			PROGRESS_FLAG),
		.run = sparsify,
	},
	{ 0 },
};
