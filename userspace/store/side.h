/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding a store's side devices, and making sure that they belong with it.
 *
 * A side's label is a copy of the superblock that names its place. It accepts
 * a superblock with either of its two stamps. The stamp changes whenever the
 * store is opened for writing or closed, so a device from another time is
 * known. All calls block.
 */
#ifndef STORE_SIDE_H
#define STORE_SIDE_H

#include "store/super.h"

/*
 * Reads the superblock of @dev, and opens and verifies each side that it names.
 * Sets @degraded if a copy of it or of a label is damaged or outdated. Only the
 * superblock's own damage gives -EUCLEAN.
 */
int sides_open(struct dev *dev, struct super *super, bool *degraded,
	       struct error *error);
void sides_close(struct super *super);

/*
 * Before the first write and after the last: makes what is in the devices'
 * caches durable, and gives them a new stamp. Mends a @degraded superblock.
 */
int sides_stamp(struct dev *dev, struct super *super, bool degraded);

enum side_kind {
	SIDE_FOREIGN, /* not this store's, or no longer */
	SIDE_ABANDONED, /* by a move that never came into force */
	SIDE_CURRENT,
};

/* What @side is to the store. For a current one, sets @place. */
enum side_kind side_examine(const struct super *super, struct dev *side,
			    enum place *place);

/* Records that the current @side is now at @path, and has @size bytes. */
int side_relocate(struct dev *dev, struct super *super, enum place place,
		  struct dev *side, const char *path, u64 size,
		  struct error *error);

/* Gives @super a new side, and labels that. It is abandoned until a stamp. */
int side_join(struct super *super, enum place place, struct dev *side,
	      const char *path, u64 size);
int side_erase_label(struct dev *side);

#endif
