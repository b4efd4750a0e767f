/* SPDX-License-Identifier: GPL-2.0 */
/* Images and snapshots as JSON, with rbd's keys where it has some. */
#ifndef CONTROL_DESCRIBE_H
#define CONTROL_DESCRIBE_H

#include "control/message.h"
#include "image/family.h"

void json_set_image_id(json_object *object, const struct image_info *info);

/* Adds all about @info to @object. */
void describe_image(json_object *object, const struct image_info *info);
/* Adds its "locks", or its writer as one, and their "tag" if they share one. */
void describe_locks(json_object *object, const struct image_info *info);

/* These append to an array. */
/* Its place, name and id. */
void describe_briefly(void *list, const struct image_info *info);
/* The same with its dates and parent. Gives the entry. */
json_object *describe_trashed(json_object *list, const struct image_info *info);
void describe_snapshot(json_object *list, const struct image_info *info);
/*
 * All those of its image. @params may have "all". With "from_snap" it lists
 * only the ends of a diff: the snapshot of that name, and that of "to_snap".
 */
void describe_snapshots(json_object *list, const struct image_info *info,
			json_object *params);
/* An image or a snapshot, as in a long listing. */
void describe_row(json_object *list, const struct image_info *info);
/* Of a snapshot, or of all those of an image. */
void describe_children(json_object *list, const struct image_info *info);

#endif
