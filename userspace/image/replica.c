// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/text.h"
#include "image/private.h"
#include "image/replica.h"

const char *image_mirror_note(const struct image_info *info, const char *key)
{
	return note_find(image_catalog(info),
			 image_shelf(info->uuid, NOTE_MIRROR), key);
}

bool image_is_replica(const struct image_info *info)
{
	return face_of(info)->image->demoting ||
	       image_mirror_note(info, MIRROR_REPLICA);
}

bool is_mirror_name(const struct image_info *info, const char *name)
{
	const char *id = has_prefix(name, MIRROR_PREFIX) ?
				 image_mirror_note(info, MIRROR_ID) :
				 NULL;

	return id && mirror_owns_name(id, name);
}

const struct image_info *next_mirror_snapshot(const struct image_info *info)
{
	do
		info = image_next_snapshot(info, true);
	while (info && (info->removed || !is_mirror_name(info, info->snap)));
	return info;
}

const struct image_info *last_mirror_snapshot(const struct image_info *info)
{
	const struct image_info *last = NULL;

	for (info = image_head(info); (info = next_mirror_snapshot(info));)
		last = info;
	return last;
}

int image_check_unmirrored(const struct image_info *info, struct error *error)
{
	if (!image_mirror_note(info, MIRROR_ID))
		return 0;
	return fail(
		error, -EBUSY,
		"image '%s' is mirrored: use 'urbd mirror image disable' first",
		face_of(info)->image->spec);
}

int image_check_not_replica(const struct image_info *info, struct error *error)
{
	if (!image_is_replica(info))
		return 0;
	return fail(
		error, -EROFS,
		"image '%s' is a mirror's replica: change its primary, or see 'urbd help mirror image promote'",
		face_of(info)->image->spec);
}

int image_check_own_name(const struct image_info *info, const char *name,
			 struct error *error)
{
	if (!is_mirror_name(info, name))
		return 0;
	return fail(
		error, -EINVAL,
		"a snapshot of this name is the mirror's, which removes it when no site needs it");
}
