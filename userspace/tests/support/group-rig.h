/* SPDX-License-Identifier: GPL-2.0 */
/* The group "g" of the images rbd/i0, i1 and i2, and the empty other/ns. */
#ifndef TESTS_SUPPORT_GROUP_RIG_H
#define TESTS_SUPPORT_GROUP_RIG_H

#include "tests/support/image-rig.h"

#define IMAGES 3
#define NUMBERS 8 /* each starts one of an image's first blocks */
#define KEPT 3 /* group snapshots */

struct group_rig {
	struct rig *rig;
	char *id_specs[IMAGES];
};

/* With an odd @seed, the first image is thick. */
struct group_rig *group_rig_new(u64 seed);
void group_rig_free(struct group_rig *group);

struct snap_spec {
	char text[32];
};

/* Of the group's snapshot with that number. */
struct snap_spec snap_spec(u32 number);

void read_numbers(struct rig *rig, const struct image_info *info,
		  u64 numbers[NUMBERS]);
u32 group_snapshots(struct rig *rig);
/* An image's, but for the removed ones. */
u32 live_snapshots(struct rig *rig, const char *image);

#endif
