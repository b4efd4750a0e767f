/* SPDX-License-Identifier: GPL-2.0 */
/* From the side devices that a user names to a move of the metadata. */
#ifndef DAEMON_SIDES_H
#define DAEMON_SIDES_H

#include "store/move.h"

struct side_request {
	const char *path; /* or NULL */
	/* 0: all of what exists, or else a size that suits the store. */
	u64 size;
	bool remove;
};

struct sides {
	struct side_request requests[PLACES];
	bool force; /* destroy what the new devices hold */

	/* Filled by sides_prepare(). */
	struct store_move move;
	char *recorded_paths[PLACES];
	bool created[PLACES];
};

/* Refuses requests that contradict each other. Touches nothing. */
int sides_check(const struct sides *sides, struct error *error);

/*
 * Opens or makes each new device. One that already belongs to the store on
 * @dev only has its path and size recorded in @super.
 */
int sides_prepare(struct sides *sides, struct dev *dev, struct super *super,
		  struct error *error);
/* Closes them, and removes new files that the store does not use. */
void sides_release(struct sides *sides);

#endif
