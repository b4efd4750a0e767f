// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/pager.h"
#include "image/spec.h"

void pager_start(struct snapshot_pager *pager, const struct image_info *info)
{
	pager->catalog = image_catalog(info);
	pager->image = info_id_spec(image_head(info));
	pager->after = 0;
}

/* An image that has gone has no snapshots left. */
static const struct image_info *first_left(const struct snapshot_pager *pager)
{
	const struct image_info *info;
	struct error error;

	if (!pager->image ||
	    catalog_find(pager->catalog, pager->image, &info, &error))
		return NULL;
	if (pager->after)
		info = image_snapshot_by_id(info, pager->after) ?: info;
	do
		info = image_next_snapshot(info, pager->all);
	while (info && info->snap_id <= pager->after);
	return info;
}

bool pager_fill(struct snapshot_pager *pager, json_object *list)
{
	const struct image_info *info = first_left(pager);

	for (u32 i = 0; info && i < PAGE_ROWS; i++) {
		pager->describe(list, info);
		pager->after = info->snap_id;
		info = image_next_snapshot(info, pager->all);
	}
	if (!info) {
		free(pager->image);
		pager->image = NULL;
	}
	return info;
}
