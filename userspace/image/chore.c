// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "image/chore.h"

struct array *image_array(const struct image_info *info)
{
	return catalog_array(image_catalog(info));
}

void image_hold(const struct image_info *info, struct opener *opener)
{
	*opener = (struct opener){ .kind = OPENER_DAEMON, .read_only = true };
	image_open_info(info, opener);
}

int index_failure(const struct image_info *info, int err, struct error *error)
{
	return fail(error, err,
		    "cannot use the index of '%s': %s; see 'urbd health'",
		    info->name, strerror(-err));
}

int interrupted(struct error *error)
{
	return fail(error, -ECANCELED, "the command was interrupted");
}
