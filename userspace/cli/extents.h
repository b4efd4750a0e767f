/* SPDX-License-Identifier: GPL-2.0 */
/* Asking the daemon for a diff. See image/diff.h for what one holds. */
#ifndef CLI_EXTENTS_H
#define CLI_EXTENTS_H

#include "image/diff.h"

struct diff_query {
	const char *spec; /* anything that opens, as an NBD export does */
	const char *from_snap; /* or NULL */
	u64 from_id; /* that snapshot's, or 0 to go by its name */
	bool without_parent;
	bool whole_object;

	/* Set before the first visit. */
	u64 size;
	struct urbd_layout layout;
};

/*
 * Visits the extents in ascending order until a non-zero result, which is
 * returned. The daemon holds nothing meanwhile, so @visit may take any time.
 * The diff fails if either of its ends is removed or replaced.
 */
int diff_each(struct diff_query *query,
	      int (*visit)(void *arg, const struct diff_extent *extent),
	      void *arg, struct error *error);

#endif
