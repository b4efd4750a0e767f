// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cli/image.h"
#include "cli/snap_id.h"
#include "control/client.h"

int args_snap_by_id(const struct args *args, const char *image,
		    json_object **snap, struct error *error)
{
	json_object *params, *result, *entry;
	u64 id = 0;
	int err = args_number(args, "snap-id", &id, error);

	*snap = NULL;
	if (err)
		return err;
	if (strchr(image, '@'))
		return fail(error, -EINVAL,
			    "give the snapshot's name or its id, not both");
	params = params_about(image);
	json_set_bool(params, "all", true);
	err = client_call("urbd.snap.List", params, &result, error);
	if (err)
		return err;
	json_for_each(entry, json_get(result, "snapshots")) {
		if (json_get_u64(entry, "id") == id)
			*snap = json_object_get(entry);
	}
	json_object_put(result);
	if (*snap)
		return 0;
	return fail(error, -ENOENT,
		    "%s has no snapshot %llu: see 'urbd snap ls --all'", image,
		    id);
}
