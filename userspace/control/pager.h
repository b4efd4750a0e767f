/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lists an image's snapshots a page at a time, while they and the image may
 * change. Only the I/O thread may call.
 */
#ifndef CONTROL_PAGER_H
#define CONTROL_PAGER_H

#include "control/message.h"
#include "image/family.h"

/* A page is built on the I/O thread, so it must be short. */
#define PAGE_ROWS 250

struct snapshot_pager {
	bool all; /* as for image_next_snapshot() */
	void (*describe)(json_object *list, const struct image_info *info);

	/* Private. */
	struct catalog *catalog;
	char *image; /* by its id; NULL after the last page */
	u64 after;
};

/* It holds memory until pager_fill() has given false. */
void pager_start(struct snapshot_pager *pager, const struct image_info *info);
/* Appends up to a page to @list, and gives whether more are left. */
bool pager_fill(struct snapshot_pager *pager, json_object *list);

static inline bool pager_has_more(const struct snapshot_pager *pager)
{
	return pager->image;
}

#endif
