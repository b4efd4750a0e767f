// SPDX-License-Identifier: GPL-2.0
#include "image/private.h"

void face_submit(struct face *face, struct io *io)
{
	io_enter(io, face->detour ? STAGE_REMOTE : STAGE_STORE);
	io->csum_type = face->image->csum_type;
	if (face->detour)
		face->detour->submit(face->detour, io,
				     (io->object << face->info.storage.order) +
					     io->offset);
	else
		array_submit(face_volume(face), io);
}

bool image_is_remote(const struct opener *opener)
{
	return opener->face->detour || opener->image->pinned;
}

int image_check_whole(const struct image_info *info, struct error *error)
{
	const struct face *face = face_of(info);

	if (!face->detour || face->detour->whole)
		return 0;
	return fail(
		error, -EBUSY,
		"the data of '%s' is still elsewhere: finish its migration first, with 'urbd migration execute' and 'commit'",
		face->image->spec);
}

int image_check_not_migrating(const struct image_info *info,
			      struct error *error)
{
	const struct image *image = face_of(info)->image;

	if (!image->migration)
		return 0;
	return fail(
		error, -EBUSY,
		"image '%s' is being migrated: use 'urbd migration commit' or 'abort' first",
		image->spec);
}
