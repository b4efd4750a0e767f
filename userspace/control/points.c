// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/text.h"
#include "control/points.h"
#include "image/diff.h"
#include "image/family.h"

int open_to_read(struct call *call, const struct served *served,
		 struct opener *opener)
{
	*opener = (struct opener){ .kind = OPENER_DAEMON, .read_only = true };
	return image_open(served->catalog, call_spec(call), opener,
			  &call->error);
}

int find_from_snap(struct call *call, const struct image_info *to,
		   const struct image_info **from)
{
	const char *name = json_get_string(call->params, "from_snap");
	const u64 id = json_get_u64(call->params, "from_id");

	*from = NULL;
	if (!name)
		return 0;
	if (!id)
		return diff_origin(to, name, from, &call->error);
	*from = image_snapshot_by_id(to, id);
	if (*from)
		return diff_check_order(to, *from, &call->error);
	return fail(&call->error, -ESTALE,
		    "snapshot '%s/%s%s%s@%s' was removed meanwhile: try again",
		    to->pool, to->namespace, *to->namespace ? "/" : "",
		    to->name, name);
}

static int check_ends(struct call *call, const struct image_info *to,
		      const struct image_info *from)
{
	const char *before = json_get_string(call->params, "ends");
	char uuid[UUID_STR_LEN], *ends;
	int err = 0;

	uuid_unparse(to->uuid, uuid);
	ends = format_text("%s %llu %llu %llu", uuid, to->lineage, to->size,
			   from ? from->snap_id : 0);
	if (before && strcmp(before, ends) != 0)
		err = fail(
			&call->error, -ESTALE,
			"'%s' was resized, rolled back or replaced meanwhile, or the snapshot to start from was replaced: try again",
			call_spec(call));
	json_set_string(call->result, "ends", ends);
	free(ends);
	return err;
}

int open_for_page(struct call *call, const struct served *served,
		  struct opener *opener, const struct image_info **from)
{
	int err = open_to_read(call, served, opener);

	if (err)
		return err;
	err = find_from_snap(call, image_info(opener), from);
	err = err ?: check_ends(call, image_info(opener), *from);
	if (err)
		image_close(opener);
	return err;
}
