/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An array's stores as an operator sees and changes them, under the rules of
 * array/array.h. Each @error must last until its callback.
 */
#ifndef ARRAY_STORES_H
#define ARRAY_STORES_H

#include "array/array.h"
#include "array/record.h"

/* It lasts until the thread next runs its events. */
struct store_view {
	const char *path;
	const char *absence; /* why it is missing, or NULL */
	bool leaving;
	struct store_stats stats; /* only the UUID, if it is missing */
};

/* All of them: the missing ones too, and one that leaves until it is closed. */
u64 array_stores(const struct array *array);
void array_view(struct array *array, u32 id, struct store_view *view);
/* Gives the id, or -ENOENT. */
int array_find(const struct array *array, const u8 uuid[16]);
/* How many trees have objects on any of @stores, which need not exist. */
u64 array_trees_on(const struct array *array, u64 stores);
/*
 * Whether a tree has objects on a store that is not there. If so, it sets
 * @missing_path as in a view, or to NULL for a store that was given up.
 */
bool array_lacks(struct array *array, u64 placement, const char **missing_path);

void array_grow(struct array *array, u32 id, u64 size, struct error *error,
		store_done_fn *done, void *arg);

/* Takes in the empty store at @path, or keeps one that is being removed. */
void array_add(struct array *array, const char *path, struct error *error,
	       store_done_fn *done, void *arg);

/*
 * Begins to move all objects off a store, unless that is under way. The work
 * goes on by itself, across restarts, and ends by closing the store.
 */
void array_remove(struct array *array, u32 id, struct error *error,
		  store_done_fn *done, void *arg);
/* Gives -EINPROGRESS and sets @percent, or else how the last removal ended. */
int array_removal(struct array *array, u32 *percent, struct error *error);

/* Goes on without @stores, which must be all the missing ones. */
void array_give_up(struct array *array, u64 stores, struct error *error,
		   store_done_fn *done, void *arg);

#endif
