/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A mirrored image in Ceph. Its part in the mirror is its mark: JSON in the
 * attribute urbd.mirror of its header, which no copy or clone takes along.
 *
 *   global_id, primary, resync   as in struct mirror_state
 *   receiving   until it has this snapshot, its head may be torn
 *   rolling_back   and its object map may lack objects that exist
 *   holds       for each site, the names of two snapshots
 *
 * A replica has the feature non-primary, so librbd lets nobody write to it. A
 * handle that was opened without the feature goes on writing until it next
 * reads the header, which each snapshot or resize makes it do.
 *
 * All of it blocks. A mark is only ever replaced if it is still as it was read,
 * and else the result is -EALREADY.
 */
#ifndef CLI_MIRROR_MARK_H
#define CLI_MIRROR_MARK_H

#include "remote/ceph/session.h"

/* Starts zeroed but for its session and error. */
struct marked {
	struct session session; /* open */
	struct error *error;
	/* Seconds after which SIGALRM ends the process; 0 for never. */
	u32 timeout;
	json_object *mark; /* NULL if it has none; to be edited, and saved */

	/* Private. */
	char *saved;
};

/* Before anything that may wait for the cluster. */
void marked_be_patient(const struct marked *image);
/* As session_fail(). */
int marked_fail(const struct marked *image, int err, const char *action);

int mark_read(struct marked *image);
/* With the feature as the mark has it. */
int mark_save(struct marked *image);
/* Takes the feature away, until the mark is next saved. */
int mark_lift(struct marked *image);
void mark_free(struct marked *image);

/* Opens the image anew, for writing if it is a primary. */
int marked_reopen(struct marked *image);
/*
 * Saves the mark, fences whichever urbd wrote before, and gives a handle that
 * has the lock and can write, though nobody else can, until its next snapshot,
 * resize or other such change.
 */
int marked_take(struct marked *image);

#endif
