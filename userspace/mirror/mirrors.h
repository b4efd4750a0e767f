/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps mirrored images going: takes their scheduled snapshots, and sends
 * workers to their peers. All of it follows from the catalog, so nothing here
 * is saved. Only the I/O thread may call.
 */
#ifndef MIRROR_MIRRORS_H
#define MIRROR_MIRRORS_H

#include "base/json.h"
#include "base/loop.h"
#include "image/catalog.h"

#define MAX_MIRRORED_IMAGES 4096

/* One image and one peer. */
struct route {
	json_object *peer;
	/* Of the last visit that came to an end. */
	u64 visited; /* seconds since 1970; 0 before the first */
	int err;
	char *message;
	bool peer_is_primary;
	u64 succeeded; /* when the last that did so began */
	u64 bytes; /* sent or received, since the daemon started */
	bool copying;
	u32 percent;

	/* Private. */
	struct list link, running;
	struct mirrored *image;
	struct worker *worker;
	json_object *verdict;
	u64 due, pause;
	u64 serial, answered; /* of the last visit to begin, and to end */
	u64 began, bytes_before;
	bool snapshot, retired, stale;
};

struct mirrored {
	struct list link;
	char *spec; /* which cannot change while it is mirrored */
	struct list routes;
	u64 tick; /* of its next scheduled snapshot, or 0 */
	int snapshot_err; /* why the last of those failed */
	struct error error;

	/* Private. */
	struct mirrors *mirrors;
	bool mirrored, replica, resync, snapping;
	u64 last_snap, last_tick;
	u64 serial; /* of the last visit before that snapshot */
	u32 watchers;
	struct error pending;
};

struct mirrors;

/* @run_dir must last. */
struct mirrors *mirrors_start(struct catalog *catalog, struct loop *loop,
			      const char *run_dir);
/* Ends its workers, and starts no more. */
void mirrors_halt(struct mirrors *mirrors);
/* Run the loop until it gives true, by when it is freed. */
bool mirrors_stop(struct mirrors *mirrors);

/* For when an image's state may have changed. With NULL, that of all. */
void mirrors_follow(struct mirrors *mirrors, const char *spec);
/* Whether one more image may be mirrored. */
int mirrors_check_room(const struct mirrors *mirrors, struct error *error);

/* These last until the thread next runs its events. */
struct mirrored *mirrors_find(struct mirrors *mirrors, const char *spec);
struct mirrored *mirrors_next(struct mirrors *mirrors,
			      const struct mirrored *image);

/* A wait for a new visit to each of an image's peers. */
struct mirror_watch {
	struct mirrored *image;
	u64 serial;
	bool fetches;
};

/*
 * An image that does not exist is fetched from a peer that has it. With @joins,
 * any visit counts that began after the image's last snapshot.
 */
void mirror_watch_begin(struct mirrors *mirrors, const char *spec, bool joins,
			struct mirror_watch *watch);
/* Gives -EINPROGRESS and sets @percent, or else how the visits ended. */
int mirror_watch_state(const struct mirror_watch *watch, u32 *percent,
		       struct error *error);
void mirror_watch_end(struct mirror_watch *watch);

#endif
