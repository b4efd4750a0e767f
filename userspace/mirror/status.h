/* SPDX-License-Identifier: GPL-2.0 */
/* How mirrored images are doing. Only the I/O thread may call. */
#ifndef MIRROR_STATUS_H
#define MIRROR_STATUS_H

#include "mirror/mirrors.h"

/* Adds what `mirror image status` shows, with times as seconds. */
void mirror_describe(json_object *object, const struct mirrored *image,
		     const struct image_info *info);

/* Adds "mirroring", as `info` shows it, if the image is mirrored. */
void mirror_describe_role(json_object *object, const struct image_info *info);

/*
 * Whether any image has a split brain or, without @split, fails in another way.
 * @text says how many do, and tells of one.
 */
bool mirrors_trouble(struct mirrors *mirrors, bool split, struct error *text);

#endif
