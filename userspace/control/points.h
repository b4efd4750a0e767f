/* SPDX-License-Identifier: GPL-2.0 */
/* The points in an image's history that a call names. Each sets its error. */
#ifndef CONTROL_POINTS_H
#define CONTROL_POINTS_H

#include "control/methods.h"

/* Opens the call's "spec" for the daemon's own reading. */
int open_to_read(struct call *call, const struct served *served,
		 struct opener *opener);

/*
 * Finds the call's "from_snap", or gives NULL if it has none. With a "from_id"
 * that is not 0, the name serves only in messages.
 */
int find_from_snap(struct call *call, const struct image_info *to,
		   const struct image_info **from);

/*
 * Does both, for a call that gives one page of many. Each reply's "ends" names
 * the two beyond doubt, and the next call is refused if they are no longer what
 * it brings back.
 */
int open_for_page(struct call *call, const struct served *served,
		  struct opener *opener, const struct image_info **from);

#endif
