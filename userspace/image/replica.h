/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the image layer knows of mirroring: a replica takes no writes, and a
 * mirror's snapshots are not the user's. Both follow from the image's notes,
 * which mirror/role.h changes. Only the I/O thread may call.
 */
#ifndef IMAGE_REPLICA_H
#define IMAGE_REPLICA_H

#include "image/image.h"

/* Keys of NOTE_MIRROR on an image. */
#define MIRROR_ID "id" /* the same at all sites */
#define MIRROR_REPLICA "replica" /* empty, as is the next */
#define MIRROR_RESYNC "resync"

/* A mirror's snapshots start with this, the id and a dot. */
#define MIRROR_PREFIX ".mirror."

/* Any thread may call this one. */
bool mirror_owns_name(const char *id, const char *name);

/* Here @info is the image or any of its snapshots. */
const char *image_mirror_note(const struct image_info *info, const char *key);
bool image_is_replica(const struct image_info *info);
bool is_mirror_name(const struct image_info *info, const char *name);
/* As image_next_snapshot(), but only the mirror's. */
const struct image_info *next_mirror_snapshot(const struct image_info *info);
const struct image_info *last_mirror_snapshot(const struct image_info *info);

int image_check_unmirrored(const struct image_info *info, struct error *error);
int image_check_not_replica(const struct image_info *info, struct error *error);
/* Whether a user may give a snapshot the @name, or change one that has it. */
int image_check_own_name(const struct image_info *info, const char *name,
			 struct error *error);

#endif
