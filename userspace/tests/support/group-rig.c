// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "image/family.h"
#include "image/group.h"
#include "image/place.h"
#include "image/spec.h"
#include "tests/support/group-rig.h"

#include <cmocka.h>

struct group_rig *group_rig_new(u64 seed)
{
	struct group_rig *group = xzalloc(sizeof(*group));
	struct rig *rig = group->rig = rig_new(seed);

	assert_int_equal(RIG_RUN(rig, group_create, "g"), 0);
	assert_int_equal(RIG_RUN(rig, pool_create, "other"), 0);
	assert_int_equal(RIG_RUN(rig, namespace_create, "other/ns"), 0);
	for (u32 i = 0; i < IMAGES; i++) {
		struct image_options options = rig_options(rig, MiB);
		char name[32];

		options.thick = seed % 2 && !i;
		sprintf(name, "rbd/i%u", i);
		assert_int_equal(rig_create(rig, name, &options), 0);
		assert_int_equal(RIG_RUN(rig, group_add_image, "g", name), 0);
		group->id_specs[i] = info_id_spec(rig_find(rig, name));
	}
	return group;
}

void group_rig_free(struct group_rig *group)
{
	for (u32 i = 0; i < IMAGES; i++)
		free(group->id_specs[i]);
	rig_free(group->rig);
	free(group);
}

struct snap_spec snap_spec(u32 number)
{
	struct snap_spec spec;

	sprintf(spec.text, "rbd/g@s%u", number);
	return spec;
}

void read_numbers(struct rig *rig, const struct image_info *info,
		  u64 numbers[NUMBERS])
{
	static u64 blocks[NUMBERS][BLOCK_BYTES / sizeof(u64)];
	char *spec;

	assert_non_null(info);
	spec = info_id_spec(info);
	assert_int_equal(
		rig_transfer(rig, spec, IO_READ, 0, sizeof(blocks), blocks), 0);
	for (u32 i = 0; i < NUMBERS; i++)
		numbers[i] = blocks[i][0];
	free(spec);
}

static void count_name(void *count, const char *name)
{
	++*(u32 *)count;
}

u32 group_snapshots(struct rig *rig)
{
	u32 count = 0;

	assert_int_equal(group_for_each_snapshot(rig->catalog, "g", count_name,
						 &count, &rig->error),
			 0);
	return count;
}

u32 live_snapshots(struct rig *rig, const char *image)
{
	u32 count = 0;

	for (const struct image_info *info = rig_find(rig, image);
	     (info = image_next_snapshot(info, true));)
		count += !info->removed;
	return count;
}
