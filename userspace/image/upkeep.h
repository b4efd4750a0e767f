/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Defragmentation in idle time, of the ranges that clients have read in order.
 * Others would gain nothing from it. Only the I/O thread may call.
 */
#ifndef IMAGE_UPKEEP_H
#define IMAGE_UPKEEP_H

#include "image/defrag.h"

/* What was read in order from one image, since its last turn. */
struct read_trail {
	u64 next; /* where the latest read ended */
	u64 bytes;
	u64 first, end; /* blocks */
	struct list link; /* once it is worth a turn */
};

struct upkeep {
	u64 period; /* how long clients must be quiet; 0 turns it off */
	struct list wanted;
	struct timer timer;
	u64 since, requests; /* as of the last look */

	bool running;
	struct defragment job;
	u8 uuid[16]; /* of the job's image */
	struct error error;
};

void upkeep_start(struct catalog *catalog, u64 period);
/* Call until it gives true, and run the thread's events in between. */
bool upkeep_stop(struct catalog *catalog);

/* For each read of a client. */
void upkeep_note_read(const struct image_io *io);

#endif
