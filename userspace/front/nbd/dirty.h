/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Dirty bitmaps: a diff from a snapshot, as the extents of a block status. Only
 * the I/O thread may call.
 */
#ifndef FRONT_NBD_DIRTY_H
#define FRONT_NBD_DIRTY_H

#include "front/nbd/handshake.h"
#include "image/diff.h"

/* Searches take turns, so that their memory does not grow with the clients. */
struct dirty_queue {
	struct list searches; /* the first is running */
	struct diff diff;
	struct error error;
};

/* The snapshots that one connection chose, which it holds open. */
struct dirty_origins {
	struct dirty_queue *queue;
	struct opener openers[NBD_MAX_BITMAPS];
	bool settled; /* the export is a snapshot, and was searched before */
};

/* The caller zeroes it, fills the first part, and keeps it until done(). */
struct dirty_search {
	struct opener *opener;
	struct dirty_origins *origins;
	u32 bitmap;
	u64 offset; /* it moves on */
	u64 end;
	struct nbd_wire_extent *extents;
	u32 capacity; /* if they do not suffice, the extents end early */
	/* Never called from within dirty_start(). */
	void (*done)(struct dirty_search *search, int err);

	u32 count;

	/* Private. */
	struct list link;
	u64 window;
	bool full;
};

void dirty_start(struct dirty_search *search);

/* As find_bitmaps() in struct handshake_ops. */
void dirty_find(struct catalog *catalog, const char *export, const char *snap,
		struct nbd_bitmaps *bitmaps);

/* Close the origins also if this fails. */
int dirty_open(struct dirty_origins *origins, const struct opener *opener,
	       const struct nbd_bitmaps *bitmaps);
void dirty_close(struct dirty_origins *origins);

#endif
