/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the log after a crash. It writes nothing, and blocks. */
#ifndef STORE_REPLAY_H
#define STORE_REPLAY_H

#include "store/record.h"
#include "store/state.h"

struct replay {
	struct dev *dev;
	const struct super *super;
	/* The checkpoint's. Afterwards, @seq is where the log ends. */
	struct log_position position;
	/* Accept a damaged log, and lose the writes from the damage on. */
	bool salvage;
	/* Gets the writes that happened, in order. Non-zero ends the replay. */
	int (*apply)(void *arg, const struct record *record);
	void *arg;
};

/*
 * Records below the watermark are trusted, so damage to their data shows as
 * EIO and never as the older data. Later ones count, block by block, if their
 * data is there. A gap below the watermark is damage: -EUCLEAN.
 */
int log_replay(struct replay *replay, struct error *error);

#endif
