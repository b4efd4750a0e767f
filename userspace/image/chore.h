/* SPDX-License-Identifier: GPL-2.0 */
/* What the daemon's long jobs on an image share. Only the I/O thread may call.
 */
#ifndef IMAGE_CHORE_H
#define IMAGE_CHORE_H

#include "image/family.h"

struct array *image_array(const struct image_info *info);

/* Opens @info for the daemon's own reading. */
void image_hold(const struct image_info *info, struct opener *opener);

/* Explains the failure of array_settle() or of a scan, and gives @err back. */
int index_failure(const struct image_info *info, int err, struct error *error);

/* The end of a job that is no longer wanted. */
int interrupted(struct error *error);

#endif
