// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "cli/origin.h"
#include "cli/draft.h"
#include "cli/output.h"
#include "cli/transfer.h"

struct copy {
	const struct args *args;
	struct error *error;
	struct progress progress;
	bool deep;
	struct origin origin;
	struct draft draft;
};

static int copy_point(struct copy *copy, size_t i, bool keeps_parent)
{
	const struct point *points = copy->origin.points;
	struct diff_query query = { .from_snap = i ? points[i - 1].name : NULL,
				    .without_parent = keeps_parent && !i };
	int err = draft_resize(&copy->draft, points[i].size);

	err = err   ?:
		      origin_send(&copy->origin, i, &query, &copy->draft.taker,
				  &copy->progress);
	if (err || !copy->deep || !points[i].name)
		return err;
	return draft_snapshot(&copy->draft, points[i].name,
			      points[i].protected);
}

/* A removed snapshot has no name to clone it by. */
static const char *parent_of(json_object *info)
{
	json_object *parent = json_get(info, "parent");

	return json_get_bool(parent, "trash") ? NULL :
						json_get_string(parent, "spec");
}

static const char *parent_to_keep(const struct copy *copy)
{
	json_object *info = copy->origin.info;

	if (!copy->deep || args_value(copy->args, "flatten"))
		return NULL;
	if (json_get(info, "parent") && !parent_of(info))
		report(REPORT_WARNING,
		       "the parent snapshot has been removed, so the copy is flattened");
	return parent_of(info);
}

/*
 * The name may have come to mean another snapshot. And once flattened, an image
 * no longer tells where it hid its parent's data.
 */
static int check_parent(struct copy *copy, const char *parent)
{
	json_object *params = json_object_new_object(), *info = NULL;
	int err;

	json_set_string(params, "spec", copy->origin.points[0].spec);
	err = client_call("urbd.image.Get", params, &info, copy->error);
	if (!err && strcmp(parent_of(info) ?: "", parent) != 0)
		err = fail(
			copy->error, -EAGAIN,
			"the image's parent changed during the copy: copy it again");
	json_object_put(info);
	return err;
}

static int fill(struct copy *copy, const char *dest)
{
	const char *parent = parent_to_keep(copy);
	struct shape shape = shape_of(copy->origin.info);
	int err = args_shape(copy->args, &shape, copy->error);

	shape.size = copy->origin.points[0].size;
	err = err ?: draft_create(&copy->draft, dest, &shape, parent);
	for (size_t i = 0; i < copy->origin.nr_points && !err; i++)
		err = copy_point(copy, i, parent);
	return err || !parent ? err : check_parent(copy, parent);
}

static int copy_image(const struct args *args, bool deep, struct error *error)
{
	struct copy copy = {
		.args = args,
		.error = error,
		.progress = new_progress(args, deep ? "Image deep copy" :
						      "Image copy"),
		.deep = deep,
		.draft.error = error,
	};
	struct operands operands = { args, error, 0 };
	char *source = NULL, *dest = NULL;
	int err = take_spec(&operands, &source);

	err = err ?: take_dest_spec(&operands, NULL, &dest);
	err = err ?: take_no_more(&operands);
	err = err ?: args_sparse_size(args, &copy.draft.sparse_size, error);
	err = err ?: origin_open(&copy.origin, source, deep, error);
	err = draft_end(&copy.draft, err ?: fill(&copy, dest), NULL);
	origin_close(&copy.origin);
	free(dest);
	free(source);
	return progress_end(&copy.progress, err);
}

int run_copy(const struct args *args, struct error *error)
{
	return copy_image(args, false, error);
}

int run_deep_copy(const struct args *args, struct error *error)
{
	return copy_image(args, true, error);
}
