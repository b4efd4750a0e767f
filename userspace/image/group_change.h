/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changes to a group. One first claims all the group names that it needs, at
 * once, and then takes the turns of images in the order of their ids. Nothing
 * that has an image's turn waits for a name, so there is no deadlock.
 */
#ifndef IMAGE_GROUP_CHANGE_H
#define IMAGE_GROUP_CHANGE_H

#include "image/group_notes.h"
#include "image/head.h"

/* An image's turn, held for a change to a group. */
struct member {
	struct head_change hc;
	struct group_change *gc;
	struct list link;
	bool paused; /* its head change runs */
};

struct group_change {
	struct change change;
	struct name_claim name; /* its spec has the snapshot too */
	struct name_claim other; /* a second name, if it has a pool */
	char text[sizeof(struct spec) + 1]; /* the command's argument */
	u64 created;

	/* Set for begin(). The ids are 0 if there is none of that name. */
	const struct pool *pool;
	u64 id, snap;

	struct list members;
	size_t nr_members;
	size_t unready; /* of those that are paused */
	int err;

	/* Private. */
	void (*begin)(struct group_change *gc);
	void (*gathered)(struct group_change *gc);
	bool all; /* it gathers the whole group */
	bool ending;
};

/*
 * @begin is called once the names are claimed, and must lead to
 * group_finish(). It refuses a @spec with, or without, a snapshot.
 */
struct group_change *group_change_new(const char *spec, bool snap,
				      void (*begin)(struct group_change *gc),
				      struct error *error, store_done_fn *done,
				      void *arg);
/* Gives false if @err is 0, and else finishes the change. */
bool group_refused(struct group_change *gc, int err);
/* Gives -ENOENT unless the group exists, and the snapshot if @snap. */
int group_check(const struct group_change *gc, bool snap);

/* Takes the turns of the images that are in the group or have its snapshots. */
void group_gather(struct group_change *gc,
		  void (*gathered)(struct group_change *gc));
/* Takes the turn of one. It may be gone by then. */
void group_gather_one(struct group_change *gc, struct image *image,
		      void (*gathered)(struct group_change *gc));

/* Calls gathered() again once an opener of @image has gone. */
void group_await(struct group_change *gc, struct image *image);

/* Sets, or with NULL removes, the catalog's note about a part of the group. */
void group_set_part(struct group_change *gc, struct txn *txn,
		    enum note_kind kind, u64 id, const char *value);

/* Ends the members' changes, and then this one. It suits change_commit(). */
void group_finish(struct change *change, int err);

/* group_snap.c */

/* The image's part of the group's snapshot @snap, or with 0 of any; or NULL. */
struct face *group_face(const struct group_change *gc,
			const struct image *image, u64 snap);
/* Gives -EBUSY if a part of gc->snap, or with 0 of any snapshot, is open. */
int group_check_closed(const struct group_change *gc);
/* Commits @txn, which removes the notes of those snapshots. */
void group_commit_removal(struct group_change *gc, struct txn *txn);

#endif
