/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The catalog: a store's pools and images, all held in memory. Only the I/O
 * thread may call, and callbacks never run from within the call that was given
 * them. Each @error must last until its callback; a @spec need not.
 */
#ifndef IMAGE_CATALOG_H
#define IMAGE_CATALOG_H

#include "array/array.h"
#include "image/image.h"

#define CATALOG_MAX_IMAGES 100000
#define CATALOG_MAX_POOLS 1000

/* Makes a store of @size bytes on @dev, with the default pool. Blocks. */
int catalog_format(struct dev *dev, u64 size, struct error *error);

/*
 * Loads the catalog of @array, which stays the caller's, and resumes the
 * shrinks, flattens and merges that were interrupted. Blocks.
 */
int catalog_open(struct array *array, struct sched *sched, struct catalog **out,
		 struct error *error);

/* From now on @clock, in seconds since 1970, dates reads and writes. */
void catalog_keep_times(struct catalog *catalog, u64 (*clock)(void));

/* Suspends flattening until the next open, so that the catalog becomes idle. */
void catalog_stop(struct catalog *catalog);
/* Whether no change is under way. Run the thread's events until it is so. */
bool catalog_idle(const struct catalog *catalog);
/*
 * Frees the catalog. Unless the store's callbacks will never run again, it must
 * be idle and have no image open.
 */
void catalog_close(struct catalog *catalog);

/*
 * About how much memory it takes, and for how many images, snapshots and notes.
 */
u64 catalog_bytes(const struct catalog *catalog, u64 *records);

/* Whether layers that nothing needs are still being dropped or merged. */
bool catalog_reaping(const struct catalog *catalog);

/* *@info lasts until the thread next runs its events. */
int catalog_find(struct catalog *catalog, const char *spec,
		 const struct image_info **info, struct error *error);

/*
 * Visits the images of @place, which is pool[/namespace], by name, from after
 * @after (or NULL) and for as long as @visit gives true.
 */
int catalog_list(struct catalog *catalog, const char *place, const char *after,
		 bool (*visit)(void *arg, const struct image_info *info),
		 void *arg, struct error *error);

/* The same for those in its trash, by id. */
int catalog_list_trash(struct catalog *catalog, const char *place,
		       const char *after,
		       bool (*visit)(void *arg, const struct image_info *info),
		       void *arg, struct error *error);

/* Visits the clients that have the image open. */
void image_for_each_opener(const struct image_info *info,
			   void (*visit)(void *arg, const struct opener *opener,
					 bool holds_lock),
			   void *arg);

struct image_options {
	u64 size;
	struct urbd_layout layout;
	u64 features; /* see image/features.h */
	u64 data_pool; /* whose stores hold its data, or 0 for its own */
	/* rbd's clone format 1: the parent is protected, and stays so. */
	bool guards_parent;
	/* 1 keeps room for all of it in the store; not for a clone. */
	u64 thick;
	/* The caller's, so that the catalog needs no clock or randomness. */
	u8 uuid[16];
	u64 created;
};

/*
 * These are durable when they call @done with 0. Changes to one image run in
 * the order in which they were asked for.
 */

/*
 * With a NULL @parent it is a new image. A clone has the size of that snapshot,
 * whatever @options say.
 */
void image_clone(struct catalog *catalog, const char *spec, const char *parent,
		 const struct image_options *options, struct error *error,
		 store_done_fn *done, void *arg);
/* Works while the image is open. Space that it gains reads as zeros. */
void image_resize(struct catalog *catalog, const char *spec, u64 size,
		  bool allow_shrink, struct error *error, store_done_fn *done,
		  void *arg);
/* Sets some feature bits and clears others, if the result is valid. */
void image_change_features(struct catalog *catalog, const char *spec, u64 set,
			   u64 clear, struct error *error, store_done_fn *done,
			   void *arg);
/* Gives up the room that is kept for a thick image. */
void image_make_thin(struct catalog *catalog, const char *spec,
		     struct error *error, store_done_fn *done, void *arg);
/* Gives -EBUSY while the image is open. */
void image_remove(struct catalog *catalog, const char *spec,
		  struct error *error, store_done_fn *done, void *arg);

/*
 * Begins to copy into a clone what it and its snapshots inherit, unless that is
 * under way. The work goes on by itself, across restarts, and ends by
 * detaching the clone.
 */
void image_flatten(struct catalog *catalog, const char *spec,
		   struct error *error, store_done_fn *done, void *arg);
/* Ends a flatten soon, with -ECANCELED. The clone stays as it was. */
void image_cancel_flatten(const struct image_info *info);
/* Gives -EINPROGRESS and sets @percent, or else how the last flatten ended. */
int image_flatten_state(const struct image_info *info, u32 *percent);

/* Does nothing if the pool exists. */
void pool_create(struct catalog *catalog, const char *name, struct error *error,
		 store_done_fn *done, void *arg);

#endif
