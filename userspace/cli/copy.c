// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "cli/draft.h"
#include "cli/image.h"
#include "cli/metadata.h"
#include "cli/operands.h"
#include "cli/origin.h"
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
	struct diff_query query = { .without_parent = keeps_parent && !i };
	int err = draft_resize(&copy->draft, points[i].size);

	origin_since_previous(&copy->origin, i, &query);
	err = err   ?:
		      origin_send(&copy->origin, i, &query, &copy->draft.taker,
				  &copy->progress);
	if (err || !copy->deep || !points[i].name)
		return err;
	return draft_snapshot(&copy->draft, points[i].name,
			      points[i].protected);
}

/* Gives a pinned spec to free(), or NULL. A removed one cannot be cloned. */
static char *parent_to_keep(const struct copy *copy, const char *dest)
{
	json_object *parent = json_get(copy->origin.info, "parent");

	if (!parent || !copy->deep || args_value(copy->args, "flatten"))
		return NULL;
	if (is_ceph_spec(copy->origin.spec.pool) || is_ceph_spec(dest)) {
		report(REPORT_WARNING,
		       "a copy to or from Ceph cannot keep its parent, so it is flattened");
		return NULL;
	}
	if (!json_get_bool(parent, "trash"))
		return spec_pin(json_get_string(parent, "spec"),
				json_get_string(parent, "id"),
				json_get_u64(parent, "snapshot_id"));
	report(REPORT_WARNING,
	       "the parent snapshot has been removed, so the copy is flattened");
	return NULL;
}

/* Once flattened, an image no longer tells where it hid its parent's data. */
static int check_parent(struct copy *copy)
{
	const struct origin *origin = &copy->origin;
	json_object *info = NULL;
	int err = image_fetch(origin->points[origin->nr_points - 1].spec, &info,
			      copy->error);

	if (!err && !json_get(info, "parent"))
		err = fail(
			copy->error, -EAGAIN,
			"the image's parent changed during the copy: copy it again");
	json_object_put(info);
	return err;
}

static int copy_metadata(struct copy *copy)
{
	const struct origin *origin = &copy->origin;
	json_object *pairs = NULL;
	int err = metadata_fetch(origin->points[origin->nr_points - 1].spec,
				 &pairs, copy->error);

	err = err ?: metadata_carry(&copy->draft, pairs);
	json_object_put(pairs);
	return err;
}

static int fill(struct copy *copy, const char *dest)
{
	char *parent = parent_to_keep(copy, dest);
	struct shape shape = shape_of(copy->origin.info);
	int err = args_shape(copy->args, &shape, copy->error);

	shape.size = copy->origin.points[0].size;
	err = err ?: draft_create(&copy->draft, dest, &shape, parent);
	for (size_t i = 0; i < copy->origin.nr_points && !err; i++)
		err = copy_point(copy, i, parent);
	if (!err && parent)
		err = check_parent(copy);
	free(parent);
	return err ?: copy_metadata(copy);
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
